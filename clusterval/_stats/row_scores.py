"""A score for every row, from its mean distances, and the summary of each cluster."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.partition import Clustering, Partition, cluster_counts
from clusterval._runtime.messages import require
from clusterval._runtime.threads import one_thread
from clusterval._stats.distances.means import Formula, MeanDistances
from clusterval._stats.groups import group_rows
from clusterval.typing import Codes, Floats, Integers


class RowScores(Protocol):
    """Per-row arrays of shape (n,), in memory or in chunks, with NaN for rows that are left out."""

    mean: float
    values: Any
    a: Any
    """The mean distance to the other rows of the same cluster, in the units of X."""
    b: Any
    """The mean distance to the nearest other cluster."""
    neighbor_codes: Any
    """Which cluster that is."""
    codes: Any
    """The row's own cluster."""

    def check_joinable(self, what: str) -> None:
        """Refuse to give out arrays if the user could not tell which row each value belongs to."""

    def neighbor(self) -> Any:
        """The label of that nearest cluster."""

    def cluster_means(self) -> Floats:
        """Shape (k,): each cluster's mean value."""

    def summary(self) -> list[NDArray[Any]]:
        """See `summarise`."""

    def frame(self, columns: dict[str, Any]) -> Any:
        """Per-row arrays as a data frame, under the index of the input."""

    def for_plot(self) -> tuple[Codes, Floats]:
        """The clusters and the values of the rows that were scored, in memory."""


class RowScoresInMemory:
    """The `RowScores` of a clustering in memory. It overwrites the arrays of `means`."""

    def __init__(
        self, clustering: Clustering[Partition], means: MeanDistances, formula: Formula
    ) -> None:
        partition, sizes, weights = clustering.partition, clustering.sizes, clustering.weights
        codes, scored = partition.codes, partition.scored
        self.values = np.full(len(codes), np.nan)
        self.values[scored] = scores = formula(means.at(scored), codes[scored], sizes)
        self.mean = weighted_mean(clustering, scores)
        self.a, self.b = a_and_b(means, codes, sizes)
        repeats = clustering.counts / sizes
        if clustering.k > len(repeats):  # A repeated noise singleton is nearest to its own twin.
            twinned = (repeats > 1).take(codes) & (codes >= 0)
            self.b[twinned], means.neighbor[twinned] = 0, codes[twinned]
        self._partition, self.neighbor_codes, self._index = (
            partition,
            means.neighbor,
            clustering.index,
        )
        self.codes = codes
        self._weights = None if weights is None else weights.copy()

    def check_joinable(self, what: str) -> None:
        """Rows in memory have one order."""

    def neighbor(self) -> NDArray[Any]:
        names, left_out = self._partition.names, self._partition.codes < 0
        if not left_out.any():
            return names[self.neighbor_codes]
        return names_or_nan(names)[np.where(left_out, -1, self.neighbor_codes)]

    def cluster_means(self) -> Floats:
        return _cluster_means(self.values, self._partition, self._weights)

    def summary(self) -> list[NDArray[Any]]:
        return summarise(self.values, self._partition, self._weights)

    def frame(self, columns: dict[str, Any]) -> Any:
        return require("pandas", "frames").DataFrame(columns, index=self._index)

    def for_plot(self) -> tuple[Codes, Floats]:
        return self._partition.codes[self._partition.scored], self.values[self._partition.scored]


def without_self(sizes: Floats) -> Floats:
    """Shape (k,): the factor from a row's mean distance to its whole cluster to a, without it."""
    return sizes / np.maximum(sizes - 1, 1)


def a_and_b(means: MeanDistances, codes: Codes, sizes: Floats) -> tuple[Floats, Floats]:
    """a and b, each (n,), in the units of X, with NaN for rows left out. Overwrites `means`."""
    a, b = means.own * without_self(sizes).take(codes), means.nearest
    for distances in a, b:
        distances[codes < 0] = np.nan
        for scale in means.scales:
            with np.errstate(over="ignore", under="ignore"):
                distances /= scale
    return a, b


def weighted_mean(clustering: Clustering[Partition], values: Floats) -> float:
    """The mean over points, given a value for each row that is not left out."""
    if clustering.weights is not None:
        values = values * clustering.weights[clustering.partition.scored]
    return float(values.sum()) / clustering.total


def names_or_nan(names: NDArray[Any]) -> NDArray[Any]:
    """The names with NaN after them, in a type that holds both."""
    fits_a_float = names.dtype.kind in "iuf" and np.abs(names.astype(float)).max() < 2**53
    return np.append(names.astype(float if fits_a_float else object), np.nan)


def summarise(values: Floats, partition: Partition, weights: Floats | None) -> list[NDArray[Any]]:
    """Each cluster's size, mean, three quartiles and share of negative values, each (k,)."""
    counts = cluster_counts(partition, weights).astype(np.int64)
    lower, median, upper = _quartiles(values, partition, weights, counts)
    mean, negative = (_cluster_means(of, partition, weights) for of in (values, values < 0))
    return [counts, mean, lower, median, upper, negative]


def _cluster_means(values: NDArray[Any], partition: Partition, weights: Floats | None) -> Floats:
    weighted = values if weights is None else values * weights
    return np.bincount(partition.codes + 1, weighted)[1:] / cluster_counts(partition, weights)


def _quartiles(
    values: Floats, partition: Partition, weights: Floats | None, counts: Integers
) -> Floats:
    """Interpolated as `numpy.quantile` does, as if each row were repeated by its weight."""
    by_value = np.argsort(values)[: partition.sizes.sum()].astype(np.int64)
    with one_thread() as runner:
        rows = group_rows(partition, runner, by_value).rows
    whole, quarters = np.divmod((counts - 1) * np.arange(1, 4)[:, None], 4)
    ranks = counts.cumsum() - counts + np.stack([whole, whole + (quarters > 0)])
    if weights is not None:
        ranks = weights[rows].cumsum().searchsorted(ranks, side="right")
    below, above = values[rows[ranks]]
    return below + (above - below) * (quarters / 4)
