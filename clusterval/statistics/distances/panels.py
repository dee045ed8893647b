"""Measures blocks with the panel kernel (see src/metrics/panel.pxi)."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.clustering import Clustering
from clusterval.runtime.dispatch import kernels
from clusterval.runtime.runner import Runner
from clusterval.statistics.distances.nearness import Nearness
from clusterval.statistics.groups import Groups
from clusterval.statistics.ranges import cut_ranges
from clusterval.statistics.split import Floats, SplitRows

Indices = NDArray[np.int64]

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
# Nanoseconds a feature, for the forms that need more than an addition or two.
FEATURE_COST = {"canberra": 0.2, "minkowski": 0.5, "haversine": 0.7}

WHY_UNDEFINED = {
    "braycurtis": "their sum is 0 in every feature",
    "dice": "both are all zero",
    "sokalsneath": "both are all zero",
    "nan_euclidean": "no feature is present in both",
}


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
        self.pair_cost = float(0.4 + d * FEATURE_COST.get(form, 0.05) + shared)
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

    def add_sums(self, listed: Indices, blocks: Indices, sums: Floats) -> None:
        """See `Measurer`."""
        heights, widths = blocks[:, 1] - blocks[:, 0], blocks[:, 3] - blocks[:, 2]
        side = math.sqrt((heights * widths.astype(np.float64)).sum())
        pieces = _pieces(blocks, self.height_for(2 * side))
        slots = (pieces[:, 1] - pieces[:, 0] + (pieces[:, 3] - pieces[:, 2])).cumsum()
        for wave in np.split(pieces, np.flatnonzero(np.diff(slots // WAVE_SLOTS)) + 1):
            if len(wave):
                self._run(self._kernels.PieceSums(self, listed, wave)).collect(sums)

    def update(
        self,
        found: Nearness,
        rows: Indices,
        codes: NDArray[np.int32],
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
            None if extras is None else extras[first:stop], found,
        )  # fmt: skip
        self._run(job)

    def table(self, queries: Indices, targets: Indices) -> Floats:
        """The distances themselves, with a line for each target."""
        return self._run(self._kernels.Fill(self, queries, targets)).found

    def _run(self, job: Any) -> Any:
        undefined = self._runner.run(job).undefined
        if undefined.max(initial=-1) >= 0:
            first, second = undefined[(undefined[:, 0] >= 0).argmax()]
            why = WHY_UNDEFINED.get(self.form, "it is not finite")
            raise undefined_distance(first, second, self.form, why)
        return job


class PanelMeasurer:
    """A `Measurer` for the distances named in src/metrics/forms.pxi."""

    precision = "float64"

    def __init__(
        self,
        rows: SplitRows,
        clustering: Clustering,
        runner: Runner,
        scales: tuple[float, ...],
        form: str,
        p: float = 0,
        factors: Floats | None = None,
    ) -> None:
        self._pairs = Pairs(rows, rows, runner, form, p, clustering.weights, factors)
        self._clustering = clustering
        self.scales = scales
        self.pair_cost = self._pairs.pair_cost
        self.row_cost = 512 if rows.rare.n_features else 128

    def add_sums(self, listed: Indices, blocks: Indices, sums: Floats) -> None:
        """See `Measurer`."""
        self._pairs.add_sums(listed, blocks, sums)

    def sweep(self, rows: Indices, members: Groups, clusters: range, found: Nearness) -> None:
        """See `Measurer`."""
        codes, counts = self._clustering.partition.codes, self._clustering.counts
        self._pairs.update(found, rows, codes, members, clusters, counts)


def _pieces(blocks: Indices, height: int) -> Indices:
    """Cut blocks to size. A triangle becomes unshared squares on its diagonal, and the rest."""
    is_triangle = (blocks[:, 4] != 0) & (blocks[:, 0] == blocks[:, 2])
    strips = cut_ranges(blocks[is_triangle], 0, height)
    squares = strips.copy()
    squares[:, 2:4], squares[:, 4], strips[:, 2] = strips[:, :2], 0, strips[:, 1]
    strips = np.concatenate([cut_ranges(blocks[~is_triangle], 0, height), strips, squares])
    return cut_ranges(strips, 2, PIECE_WIDTH)
