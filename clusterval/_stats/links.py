"""From the p-values of valleys between pairs of clusters to the groups that those valleys part."""

from dataclasses import dataclass

import numpy as np

from clusterval.typing import Floats, Integers, Mask

# The share of the pairs called apart that may be so by chance.
LEVEL = 0.05
# A dip this deep that could still be chance shows too few rows, not one cloud. Such a pair is
# joined only if it is a closest link, or a small cluster would join all those around it.
UNSETTLED = 0.5
# A cluster is tiny beside another if it has fewer rows than this, and at most this share of its.
TINY, TAIL = 20, 1 / 3


@dataclass(frozen=True, eq=False)
class Links:
    """The pairs that join two of k clusters unless a valley parts them, and their p-values."""

    k: int
    pairs: Integers
    pvalues: Floats

    def groups(self, level: float) -> Integers:
        """Shape (k,): each cluster's group, if p-values up to `level` show a valley."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        joined = self.pairs[self.pvalues > level].astype(np.int32)
        graph = coo_array((np.ones(len(joined)), tuple(joined.T)), shape=(self.k, self.k))
        return connected_components(graph, directed=False)[1]

    def firm(self, depths: Floats, sizes: Integers) -> Mask:
        """Which links show one cloud, and are not merely too short of rows to show a valley.

        A tiny cluster beside large ones shows few valleys, and would join them all. So only its
        link to the one that is least apart is firm.
        """
        pairs = np.take_along_axis(self.pairs, sizes[self.pairs].argsort(kind="stable"), axis=1)
        small, large = sizes[pairs].T
        is_tiny, is_open = (small < TINY) & (small <= TAIL * large), self.pvalues > LEVEL
        firm = is_open & (depths < UNSETTLED) & ~is_tiny
        order = np.lexsort((depths, -self.pvalues))
        order = order[(is_open & is_tiny)[order]]
        firm[order[np.unique(pairs[order, 0], return_index=True)[1]]] = True
        return firm

    def pvalue(self) -> float:
        """The lowest level at which there are several groups."""
        from bisect import bisect_left

        levels = np.unique(np.append(self.pvalues, 1.0))
        first = bisect_left(levels[:-1], True, key=lambda level: bool(self.groups(level).any()))
        return float(levels[first])


def adjusted_pvalues(pvalues: Floats) -> Floats:
    """Benjamini and Hochberg's adjustment, which bounds the expected share of false findings."""
    order = np.argsort(-pvalues)
    adjusted, ranks = np.empty(len(order)), np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum.accumulate(pvalues[order] * len(order) / ranks)
    return adjusted
