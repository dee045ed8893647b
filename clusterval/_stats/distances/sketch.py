"""A sketch stands in for the clusters' members, so that each row is measured against only a few.

Each cluster is cut into cells, and one random member of each cell gets the cell's whole weight.
That gives an unbiased mean distance under any metric.

Under the Euclidean distance, sqrt(|x - centroid|^2 + mean radius^2) is already close to the mean
distance. So the sketch adds that of the whole cluster, and takes off that of the members drawn,
which cancels most of their error. Both are targets like the others: a centroid, lifted by the
radius into a further dimension. With no members drawn, the first is the whole sketch.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.partition import Partition
from clusterval._inputs.points import Points
from clusterval._kernels.arguments import CELL, Groups, structs
from clusterval._runtime.machine import kernels
from clusterval._runtime.threads import Runner
from clusterval._stats.distances.pruning import Bounds
from clusterval._stats.groups import group_rows
from clusterval._stats.moments import Moments, cluster_moments
from clusterval.typing import Floats, Integers

# A round halves the cells whose weight times radius is within this factor of their cluster's top.
ROUND_FACTOR = 3


class Cutter:
    """Cuts each cluster into compact cells, always halving those of most weight times radius."""

    def __init__(
        self, points: Points | None, members: Groups, weights: Floats | None, runner: Runner
    ) -> None:
        """Without `points` to say which rows are near, cells are equal runs of the members."""
        self._points, self._members, self._weights, self._runner = points, members, weights, runner
        self._row_ids, starts = members.rows.copy(), members.starts
        first_rows = self._row_ids.take(starts[:-1], mode="clip")
        self._cells = structs(
            CELL, start=starts[:-1], stop=starts[1:], outermost=first_rows, weight=1, scatter=1
        )

    def draw(self, m: int, rng: np.random.Generator) -> tuple[Groups, Floats]:
        """At most m rows of each cluster, and the weight that each stands for.

        A cluster of m rows or fewer gives them all. Cells are kept for a later, larger m.
        """
        starts, sizes = self._members.starts, self._members.sizes
        opens = np.append((sizes <= m).repeat(sizes), True)
        if self._points is None:
            large = np.flatnonzero(sizes > m)[:, None]
            opens[starts[large] + sizes[large] * np.arange(m) // m] = True
        else:
            opens[self._cut(self._points, m)] = True
        edges = np.flatnonzero(opens)
        totals: NDArray[Any] = edges
        if self._weights is not None:
            cumulative = self._weights[self._row_ids].cumsum()
            totals = np.append(0, cumulative)[edges].astype(np.int64)
        drawn = rng.integers(totals[:-1], totals[1:])
        if self._weights is not None:
            drawn = cumulative.searchsorted(drawn, "right")
        members = Groups(self._row_ids[drawn], edges.searchsorted(starts))
        return members, np.diff(totals).astype(float)

    def _cut(self, points: Points, m: int) -> Integers:
        """Halve cells until each cluster of over m rows has m. Return where they start."""
        starts, sizes = self._members.starts, self._members.sizes
        cells = self._cells[self._cells["stop"] > self._cells["start"]]
        cells = cells[sizes[starts.searchsorted(cells["start"], "right") - 1] > m]
        while True:
            clusters = starts.searchsorted(cells["start"], "right") - 1
            needs = np.sqrt(cells["weight"]) * np.sqrt(cells["scatter"])
            needs[cells["stop"] - cells["start"] == 1] = -1
            order = np.lexsort((-needs, clusters))
            clusters, needs = clusters[order], needs[order]
            firsts = clusters.searchsorted(clusters)
            wanted = m - np.bincount(clusters)[clusters]
            is_chosen = np.arange(len(order)) - firsts < wanted
            is_chosen &= ROUND_FACTOR * needs >= needs[firsts]
            if not len(chosen := order[is_chosen]):
                self._cells = cells
                return cells["start"]
            job = kernels("moments").Halve(
                points, weights=self._weights, row_ids=self._row_ids, cells=cells[chosen]
            )
            cells = np.append(np.delete(cells, chosen), self._runner.run(job).halves)


@dataclass(frozen=True, eq=False)
class Sketch:
    """Weighted targets for each cluster."""

    members: Groups
    """Each cluster's targets, as rows of `points`."""
    weights: Floats
    """A weight for each of those rows. Some may be negative."""
    points: Points | None = None
    """None if the targets are rows of X itself."""
    lifts: Floats | None = None
    """Each row's distance out of the space of X, in the kernels' scaled units."""

    @classmethod
    def of_rows(cls, points: Points, drawn: Groups, weights: Floats) -> "Sketch":
        """Some rows of a dense X, copied together."""
        copied = replace(points, stored=points.take(drawn.rows))
        return cls(Groups(np.arange(len(weights)), drawn.starts), weights, copied)

    def corrected(self, moments: Moments, sizes: Integers, runner: Runner) -> "Sketch":
        """Add the lifted centroids, for clusters that have not had all their `sizes` rows drawn."""
        assert self.points is not None
        n_drawn, clusters = self.members.sizes, np.arange(len(sizes), dtype=np.int32)
        codes, partial = clusters.repeat(n_drawn), clusters[n_drawn < sizes]
        parts = [(self.points.values, codes, self.weights, np.zeros(len(codes)))]
        signs = [(moments, 1)]
        if len(codes):
            drawn = Partition(codes, clusters, n_drawn)
            signs.append((cluster_moments(self.points, drawn, runner, self.weights), -1))
        for each, sign in signs:
            weights = sign * moments.counts[partial]
            parts.append((each.centroids[partial], partial, weights, each.mean_radius[partial]))
        values, codes, weights, lifts = map(np.concatenate, zip(*parts, strict=True))
        members = group_rows(Partition(codes, clusters, np.bincount(codes)), runner)
        points = replace(self.points, stored=values.astype(self.points.precision))
        return Sketch(members, weights, points, lifts)


def largest_rough_error(bounds: Bounds, precision: str) -> float:
    """How far a silhouette can be from the one that the lifted centroids alone give.

    Both the true and that rough mean distance lie a known share below the root mean square, and a
    silhouette moves by no more than log(b / a) does. Rounding moves the centroids a little too.
    """
    moments = bounds.moments
    rms, radii = np.sqrt(moments.mean_sq_radius), moments.mean_radius
    rough_shares = np.divide(radii, rms, out=np.ones_like(rms), where=rms > 0)
    shifts = np.finfo(precision).eps * np.abs(moments.centroid_hi_lo[:, 0]).sum(axis=1)
    rounding = np.divide(shifts, radii, out=np.zeros_like(rms), where=radii > 0).max()
    with np.errstate(divide="ignore"):
        return float(2 * rounding - np.log(rough_shares.min() * bounds.least_shares().min()))
