"""Measures blocks with the vectorised tile kernel."""

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.points import Points
from clusterval.runtime.dispatch import pair_kernels
from clusterval.runtime.runner import Runner
from clusterval.statistics.distances.nearness import Nearness
from clusterval.statistics.distances.planner import Grouping
from clusterval.statistics.groups import Groups

# Bringing a row into a block costs as much as this many distances, and this much besides.
ROW_PAIRS, ROW_NANOSECONDS = 48, 30
# A sweep shares its pairs if each takes this many nanoseconds; sharing one costs about a third.
SHARED_PAIR_COST = 0.9
# The groups of a shared sweep: how many are wanted, and the limits on their rows.
GROUPS, MIN_GROUP, MAX_GROUP = 32, 256, 2048


class TileMeasurer:
    """A `Measurer` for the distances named in src/geometry/tile.pxi."""

    def __init__(
        self, points: Points, clustering: Grouping, runner: Runner, form: str, p: float = 0
    ) -> None:
        self._points = points
        self._clustering = clustering
        self._runner = runner
        self._form = form, p
        self._pairs = pair_kernels(points.precision)
        self.precision = points.precision
        self.scales: tuple[float, ...] = (points.scale,)
        self.pair_cost: float = self._pairs.nanoseconds_per_pair(form, points.values.shape[1])
        self.row_cost = ROW_PAIRS + int(ROW_NANOSECONDS / self.pair_cost)

    def add_sums(
        self, listed: NDArray[np.int64], blocks: NDArray[np.int64], sums: NDArray[np.float64]
    ) -> None:
        """See `Measurer`."""
        weights = self._clustering.weights
        job = self._pairs.BlockSums(self._points, weights, *self._form, listed, blocks, sums)
        while job.next_wave():
            self._runner.run(job)

    def sweep(
        self, rows: NDArray[np.int64], members: Groups, clusters: range, found: Nearness
    ) -> None:
        """See `Measurer`."""
        clustering, first, stop = self._clustering, clusters.start, clusters.stop
        if self._can_share(rows, members, clusters):
            self._sweep_mutually(members, found)
            return
        job = self._pairs.Nearest(
            self._points, rows, clustering.partition.codes,
            self._points, members.of(clusters), clustering.weights, *self._form,
            first, members.starts[first + 1 : stop + 1] - members.starts[first],
            clustering.counts[first:stop], None, found,
        )  # fmt: skip
        self._runner.run(job)

    def _can_share(self, rows: NDArray[np.int64], members: Groups, clusters: range) -> bool:
        return (
            self.pair_cost > SHARED_PAIR_COST
            and len(rows) == len(members.of(clusters)) == len(members.rows) > 2 * MIN_GROUP
            and members.sizes.max() <= MAX_GROUP
        )

    def _sweep_mutually(self, members: Groups, found: Nearness) -> None:
        clustering, n = self._clustering, len(members.rows)
        cuts = np.append(np.arange(0, n, min(max(n // GROUPS, MIN_GROUP), MAX_GROUP)), n)
        firsts = np.unique(members.starts.searchsorted(cuts)).astype(np.int64)
        job = self._pairs.MutualNearest(
            self._points, members, clustering.partition.codes, clustering.weights, *self._form,
            clustering.counts, firsts, found,
        )  # fmt: skip
        self._runner.progress.expect(job.cost * (len(firsts) - 1))
        while job.next_round():
            self._runner.run(job)
