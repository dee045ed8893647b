"""Measurers turn blocks of pairs into sums of distances. `measurer_for` is where all are made.

The dense one runs the register tile (src/geometry/tile.pxi), and the general one the kernel for
sparse rows and the rarer distances (src/metrics/panel.pxi).
"""

import math
from typing import Any

import numpy as np

from clusterval._inputs.metrics import DISTANCES
from clusterval._inputs.points import Points
from clusterval._runtime.machine import kernels, pair_kernels
from clusterval._runtime.threads import Runner
from clusterval._stats.distances.means import MeanDistances
from clusterval._stats.distances.planner import Grouping, Measurer
from clusterval._stats.groups import Groups, cut_ranges
from clusterval._stats.sparse_rows import SplitRows
from clusterval.typing import Codes, Floats, Integers

# Planning has a fixed cost of about this many nanoseconds; smaller jobs measure every pair.
PLANNING_COST = 400_000
# Bringing a row into a block costs as much as this many distances, and this much besides.
ROW_PAIRS, ROW_NANOSECONDS = 48, 30
# `measure_all` shares pairs that each take this many nanoseconds. Sharing costs a third of that.
SHARED_PAIR_COST = 0.9
# The groups in which they are shared: how many are wanted, and the limits on their rows.
GROUPS, MIN_GROUP, MAX_GROUP = 32, 256, 2048


def measurer_for(
    rows: Points | SplitRows,
    clustering: Grouping,
    runner: Runner,
    form: str,
    scales: tuple[float, ...],
    p: float = 0,
    factors: Floats | None = None,
) -> Measurer:
    """The measurer of the distance named `form` between these rows, on the CPU.

    Its results are divided by each of `scales` to give the user's units. `p` and `factors` are the
    order of a Minkowski distance and the weights of its terms.
    """
    if isinstance(rows, Points):
        return DenseMeasurer(rows, clustering, runner, form, scales, p)
    return GeneralMeasurer(
        Pairs(rows, rows, runner, form, p, clustering.weights, factors), clustering, scales
    )


class DenseMeasurer:
    """A `Measurer` for the distances named in src/geometry/tile.pxi."""

    def __init__(
        self,
        points: Points,
        clustering: Grouping,
        runner: Runner,
        form: str,
        scales: tuple[float, ...],
        p: float,
    ) -> None:
        self._points = points
        self._clustering = clustering
        self._runner = runner
        self._form = form, p
        self._pairs = pair_kernels(points.precision)
        self.precision = points.precision
        self.scales, self.planning_cost = scales, PLANNING_COST
        self.pair_cost: float = self._pairs.nanoseconds_per_pair(form, points.values.shape[1])
        self.row_cost = ROW_PAIRS + int(ROW_NANOSECONDS / self.pair_cost)

    def add_sums(self, row_ids: Integers, blocks: Integers, sums: Floats) -> None:
        """See `Measurer`."""
        weights = self._clustering.weights
        job = self._pairs.BlockSums(self._points, weights, *self._form, row_ids, blocks, sums)
        while job.next_wave():
            self._runner.run(job)

    def measure_all(
        self, rows: Integers, members: Groups, clusters: range, means: MeanDistances
    ) -> None:
        """See `Measurer`."""
        clustering, first, stop = self._clustering, clusters.start, clusters.stop
        if self._can_share(rows, members, clusters):
            self._measure_mutually(members, means)
            return
        job = self._pairs.Nearest(
            self._points, rows, clustering.partition.codes,
            self._points, members.of(clusters), clustering.weights, *self._form,
            first, members.starts[first + 1 : stop + 1] - members.starts[first],
            clustering.counts[first:stop], None, means,
        )  # fmt: skip
        self._runner.run(job)

    def _can_share(self, rows: Integers, members: Groups, clusters: range) -> bool:
        return (
            self.pair_cost > SHARED_PAIR_COST
            and len(rows) == len(members.of(clusters)) == len(members.rows) > 2 * MIN_GROUP
            and members.sizes.max() <= MAX_GROUP
        )

    def _measure_mutually(self, members: Groups, means: MeanDistances) -> None:
        clustering, n = self._clustering, len(members.rows)
        cuts = np.append(np.arange(0, n, min(max(n // GROUPS, MIN_GROUP), MAX_GROUP)), n)
        firsts = np.unique(members.starts.searchsorted(cuts)).astype(np.int64)
        job = self._pairs.MutualNearest(
            self._points, members, clustering.partition.codes, clustering.weights, *self._form,
            clustering.counts, firsts, means,
        )  # fmt: skip
        self._runner.progress.expect(job.cost * (len(firsts) - 1))
        while job.next_round():
            self._runner.run(job)


# Common values in a panel, which should stay in the second-level cache.
PANEL_VALUES = 1 << 16
# The least and most queries in a panel, in whole chunks. Looking up a target's rare features
# takes as long for any number of queries, so sparse panels are taller.
CHUNK = 32
HEIGHTS = {"dense": (64, 512), "sparse": (256, 2048)}
# Tasks wanted, so that threads finish together.
MIN_TASKS = 16
# Targets in a piece, and sums that the pieces of one job may hold.
PIECE_WIDTH = 1 << 13
WAVE_SLOTS = 1 << 20


def undefined_distance(first: int, second: int, metric: str, why: str) -> ValueError:
    """The error for a pair of rows that has no distance."""
    pair = f"row {min(first, second)} and row {max(first, second)}"
    if first == second:
        pair = f"row {first} and its repeats"
    return ValueError(f"the {metric} distance between {pair} of X is undefined: {why}")


class Pairs:
    """The distances from some rows to others, or to centroids.

    Under minkowski, `factors` weight each feature's term. They are in the order of the split rows.
    """

    def __init__(
        self,
        queries: SplitRows,
        targets: SplitRows,
        runner: Runner,
        form: str,
        p: float = 0,
        weights: Floats | None = None,
        factors: Floats | None = None,
    ) -> None:
        self.queries, self.targets, self.weights = queries, targets, weights
        self.form, self.p, self.factors = form, p, factors
        self._runner, self._kernels = runner, kernels("panels")
        (n, d), m = queries.common.values.shape, len(targets.common.values)
        shared = (queries.rare.frequencies / n * targets.rare.frequencies).sum() / m
        self._query_cost = 20 + 2 * d + 10 * len(queries.rare.values) / n
        self._target_cost = 20 + d + 4 * len(targets.rare.values) / m
        if form == "chebyshev":
            shared = min(shared, 1) * self._target_cost
        self.pair_cost = float(0.4 + d * DISTANCES[form].feature_cost + shared)
        least, most = HEIGHTS["sparse" if queries.rare.n_features else "dense"]
        self._most = min(most, max(PANEL_VALUES // d // CHUNK, 1) * CHUNK)
        self._least = min(least, self._most)

    def cost(self, heights: Any, widths: Any) -> Any:
        """Roughly, the nanoseconds for so many queries by so many targets."""
        return heights * (self._query_cost + self.pair_cost * widths) + self._target_cost * widths

    def height_for(self, n_queries: float) -> int:
        """The size of the panels that so many queries are cut into."""
        height = math.ceil(n_queries / (MIN_TASKS * CHUNK)) * CHUNK
        return min(max(height, self._least), self._most)

    def add_sums(self, row_ids: Integers, blocks: Integers, sums: Floats) -> None:
        """See `Measurer`."""
        heights, widths = blocks[:, 1] - blocks[:, 0], blocks[:, 3] - blocks[:, 2]
        side = math.sqrt((heights * widths.astype(np.float64)).sum())
        pieces = _pieces(blocks, self.height_for(2 * side))
        slots = (pieces[:, 1] - pieces[:, 0] + (pieces[:, 3] - pieces[:, 2])).cumsum()
        for wave in np.split(pieces, np.flatnonzero(np.diff(slots // WAVE_SLOTS)) + 1):
            if len(wave):
                self._run(self._kernels.PieceSums(self, row_ids, wave)).collect(sums)

    def update(
        self,
        means: MeanDistances,
        rows: Integers,
        codes: Codes,
        members: Groups,
        clusters: range,
        counts: Floats,
        extras: Floats | None = None,
    ) -> None:
        """Measure rows against clusters of targets, whose mean distances also gain `extras`."""
        first, stop = clusters.start, clusters.stop
        job = self._kernels.Nearest(
            self, rows, codes, members.of(clusters), first,
            members.starts[first + 1 : stop + 1] - members.starts[first], counts[first:stop],
            None if extras is None else extras[first:stop], means,
        )  # fmt: skip
        self._run(job)

    def table(self, queries: Integers, targets: Integers) -> Floats:
        """The distances themselves, with a line for each target."""
        return self._run(self._kernels.Fill(self, queries, targets)).found

    def _run(self, job: Any) -> Any:
        undefined = self._runner.run(job).undefined
        if undefined.max(initial=-1) >= 0:
            first, second = undefined[(undefined[:, 0] >= 0).argmax()]
            why = DISTANCES[self.form].undefined_when
            raise undefined_distance(first, second, self.form, why)
        return job


class GeneralMeasurer:
    """A `Measurer` for the distances named in src/metrics/forms.pxi."""

    precision = "float64"

    def __init__(self, pairs: Pairs, clustering: Grouping, scales: tuple[float, ...]) -> None:
        self._pairs, self._clustering = pairs, clustering
        self.scales, self.planning_cost = scales, PLANNING_COST
        self.pair_cost = pairs.pair_cost
        self.row_cost = 512 if pairs.queries.rare.n_features else 128

    def add_sums(self, row_ids: Integers, blocks: Integers, sums: Floats) -> None:
        """See `Measurer`."""
        self._pairs.add_sums(row_ids, blocks, sums)

    def measure_all(
        self, rows: Integers, members: Groups, clusters: range, means: MeanDistances
    ) -> None:
        """See `Measurer`."""
        codes, counts = self._clustering.partition.codes, self._clustering.counts
        self._pairs.update(means, rows, codes, members, clusters, counts)


def _pieces(blocks: Integers, height: int) -> Integers:
    """Cut blocks to size. A triangle becomes unshared squares on its diagonal, and the rest."""
    is_triangle = (blocks[:, 4] != 0) & (blocks[:, 0] == blocks[:, 2])
    strips = cut_ranges(blocks[is_triangle], 0, height)
    squares = strips.copy()
    squares[:, 2:4], squares[:, 4], strips[:, 2] = strips[:, :2], 0, strips[:, 1]
    strips = np.concatenate([cut_ranges(blocks[~is_triangle], 0, height), strips, squares])
    return cut_ranges(strips, 2, PIECE_WIDTH)
