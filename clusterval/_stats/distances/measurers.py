"""Measurers turn blocks of pairs into sums of distances. `measurer_for` is where all are made.

The CPU has two kernels with the same interface: the dense one (src/dense/), and the general one
for sparse rows and the rarer distances (src/general/).
"""

from typing import Any

import numpy as np

from clusterval._inputs.metrics import DISTANCES
from clusterval._inputs.points import Points
from clusterval._kernels.arguments import Groups, Pairs, Structs, TargetClusters
from clusterval._runtime.machine import dense_kernels, kernels
from clusterval._runtime.threads import Runner
from clusterval._stats.distances.far_field import FarFieldMeasurer, far_field_repays
from clusterval._stats.distances.means import MeanDistances
from clusterval._stats.distances.planner import Grouping, Measurer
from clusterval._stats.distances.sketch import Sketch
from clusterval._stats.sparse_rows import SplitRows
from clusterval.typing import Floats, Integers

# Planning has a fixed cost of about this many nanoseconds; smaller jobs measure every pair.
PLANNING_COST = 400_000
# Bringing a dense row into a block costs as much as this many distances, and this much besides.
ROW_PAIRS, ROW_NANOSECONDS = 48, 30
# The same in the general kernel, in distances, without and with rare features.
GENERAL_ROW_PAIRS, SPARSE_ROW_PAIRS = 128, 512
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
    sketch: Sketch | None = None,
) -> Measurer:
    """The measurer of the distance named `form` between these rows, on the CPU.

    Its results are divided by each of `scales` to give the user's units. `p` and `factors` are the
    order of a Minkowski distance and the weights of its terms. A `sketch` takes the place of the
    clusters' members.
    """
    weights, cost = clustering.weights, DISTANCES[form].feature_cost
    pairs = Pairs(rows, rows, form, p, weights=weights, factors=factors, feature_cost=cost)
    if sketch is not None:
        pairs = pairs._replace(
            targets=sketch.points or rows, weights=sketch.weights, lifts=sketch.lifts
        )
    direct = CpuMeasurer(pairs, clustering, runner, scales)
    is_plain = sketch is None and form == "euclidean"
    if is_plain and isinstance(rows, Points) and far_field_repays(rows, clustering.partition.sizes):
        return FarFieldMeasurer(direct, rows, weights, runner)
    return direct


class CpuMeasurer:
    """A `Measurer` that runs the dense kernel on `Points`, and the general one on `SplitRows`."""

    shares_pairs = True

    def __init__(
        self, pairs: Pairs[Any], clustering: Grouping, runner: Runner, scales: tuple[float, ...]
    ) -> None:
        self._pairs, self._clustering, self._runner = pairs, clustering, runner
        self._is_dense = isinstance(pairs.queries, Points)
        self.precision = pairs.queries.precision if self._is_dense else "float64"
        self._kernel = dense_kernels(self.precision) if self._is_dense else kernels("general")
        self.scales, self.planning_cost = scales, PLANNING_COST
        self.pair_cost = self._kernel.nanoseconds_per_pair(pairs)
        if self._is_dense:
            self.row_cost = ROW_PAIRS + int(ROW_NANOSECONDS / self.pair_cost)
        else:
            self.row_cost = SPARSE_ROW_PAIRS if pairs.queries.rare.n_features else GENERAL_ROW_PAIRS

    def add_sums(self, row_ids: Integers, blocks: Structs, sums: Floats) -> None:
        job = self._kernel.BlockSums(self._pairs, row_ids=row_ids, blocks=blocks, sums=sums)
        while job.next_wave():
            self._refuse(self._runner.run(job).undefined)

    def measure_all(
        self, rows: Integers, members: Groups, clusters: range, means: MeanDistances
    ) -> None:
        codes, counts = self._clustering.partition.codes, self._clustering.counts
        first, stop, n = clusters.start, clusters.stop, len(members.rows)
        stops = members.starts[first + 1 : stop + 1] - members.starts[first]
        targets = TargetClusters(members.of(clusters), stops, counts[first:stop], first=first)
        if (
            self._is_dense
            and self._pairs.targets is self._pairs.queries
            and self.pair_cost > SHARED_PAIR_COST
            and len(rows) == len(targets.rows) == n > 2 * MIN_GROUP
            and members.sizes.max() <= MAX_GROUP
        ):
            cuts = np.append(np.arange(0, n, min(max(n // GROUPS, MIN_GROUP), MAX_GROUP)), n)
            firsts = np.unique(members.starts.searchsorted(cuts)).astype(np.int64)
            mutual = dense_kernels(self.precision).MutualNearest(
                self._pairs, codes=codes, clusters=targets, firsts=firsts, means=means
            )
            self._runner.progress.expect(mutual.cost * (len(firsts) - 1))
            while mutual.next_round():
                self._runner.run(mutual)
        else:
            job = self._kernel.Nearest(
                self._pairs, queries=rows, codes=codes, clusters=targets, means=means
            )
            self._refuse(self._runner.run(job).undefined)

    def _refuse(self, undefined: tuple[int, int] | None) -> None:
        if undefined:
            form = self._pairs.form
            raise undefined_distance(*undefined, form, DISTANCES[form].undefined_when)


def undefined_distance(first: int, second: int, metric: str, why: str) -> ValueError:
    """The error for a pair of rows that has no distance."""
    pair = f"row {min(first, second)} and row {max(first, second)}"
    if first == second:
        pair = f"row {first} and its repeats"
    return ValueError(f"the {metric} distance between {pair} of X is undefined: {why}")
