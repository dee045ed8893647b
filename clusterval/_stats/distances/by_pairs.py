"""The method for distances that are measured pair by pair, and its ways to measure fewer.

Repeated rows are measured once. Several labelings of one X share a pass. And with a `Sketch`, each
row is measured against a few stand-ins for each cluster, which is not exact.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.mixed import MixedPoints
from clusterval._inputs.partition import Partition
from clusterval._inputs.points import Points, is_sparse
from clusterval._kernels.arguments import Groups, Pairs, Rows
from clusterval._kernels.hashing import NumberBytes
from clusterval._runtime.machine import dense_kernels
from clusterval._runtime.threads import Runner
from clusterval._stats.distances.means import MeanDistances
from clusterval._stats.distances.planner import (
    CELLS_PER_ROW,
    ClusteringSlice,
    Grouping,
    Measurer,
    NoPruning,
    Planner,
    Pruner,
)
from clusterval._stats.distances.pruning import MomentPruner
from clusterval._stats.distances.sketch import Cutter, Sketch
from clusterval._stats.gower import ranked_points
from clusterval._stats.groups import group_rows
from clusterval._stats.sparse_rows import SplitRows
from clusterval.typing import Codes, Floats, Integers, Mask

if TYPE_CHECKING:
    from clusterval._stats.clusters import ClusterStatistics

# Nanoseconds of pairs below which looking for repeats, or for labelings that agree, does not repay.
LEAST_COST = 2e7
# Repeats are looked for in this many times sqrt(n) rows. If a sixth of all rows are repeats, about
# ten of those will be; with this many, all rows are compared.
PROBED_ROWS, PROBED_REPEATS = 8, 3
# Of wider rows, only so many features are probed. Rows that differ elsewhere cost one more pass.
PROBED_FEATURES = 512
# Rows that do not lie side by side are copied and hashed in parts, of so many values or features.
HASHED_VALUES, HASHED_FEATURES = 1 << 21, 4
# Closing an atom costs as much as this many more targets, and this many for each labeling.
ATOM_TARGETS, LABELING_TARGETS = 3, 0.2
# The share of the pairs that one labeling needs which it has to measure, since it shares some.
UNSHARED = 0.65
# The most clusters in the labelings of one pass, and the totals that a thread holds for them.
MAX_COLUMNS, TASK_TOTALS = 2048, 1 << 20


@dataclass(eq=False)
class ByPairs:
    """A `Method` that runs the `Planner` on these rows."""

    statistics: ClusterStatistics
    rows: Points | SplitRows
    form: str
    scales: tuple[float, ...]
    """See `measurer_for`, also for `factors`."""
    factors: Floats | None = None
    known: MeanDistances | None = None
    """The result, if `measure_together` has found it."""
    needs_pairs = True

    @property
    def by_pairs(self) -> ByPairs:
        return self

    @property
    def has_moments(self) -> bool:
        """Whether the clusters' moments bound and approximate this distance."""
        return self.form == "euclidean" and isinstance(self.rows, Points)

    @cached_property
    def measurer(self) -> Measurer:
        return self._measurer(self.statistics.clustering)

    def __call__(self, rows: Integers | None = None) -> MeanDistances:
        statistics, pruner = self.statistics, self.pruner()
        clustering, runner = statistics.clustering, statistics.runner
        if rows is None and self.known is not None:
            means, self.known = self.known, None
            return means
        if rows is not None or (originals := self.originals) is None:
            return Planner(clustering, statistics.members, self.measurer, runner, pruner)(rows)
        n = len(originals)
        partition = clustering.partition.without_rows(originals != np.arange(n))
        weights = np.bincount(originals, clustering.weights, n).astype(float, copy=False)
        distinct = ClusteringSlice(partition, clustering.counts, clustering.k, weights)
        members = group_rows(partition, runner)
        return Planner(distinct, members, self._measurer(distinct), runner, pruner)().at(originals)

    def pruner(self, share: float = 1) -> Pruner | None:
        """A pruner, for a pass in which each row meets this share of a cluster's members."""
        if not isinstance(self.rows, Points) or not self.has_moments:
            return None
        statistics = self.statistics
        return MomentPruner(
            self.rows,
            statistics.clustering.partition.codes,
            lambda n_queries: statistics.bounds(int(share * n_queries)),
            statistics.runner,
        )

    @cached_property
    def originals(self) -> Integers | None:
        """Shape (n,): the first row with the same values and cluster. None if few rows repeat."""
        statistics = self.statistics
        data, codes = statistics.data, statistics.clustering.partition.codes
        if (n := len(codes)) ** 2 * self.measurer.pair_cost < LEAST_COST:
            return None
        n_probed = min(PROBED_ROWS * math.isqrt(n), n)
        probed = np.random.default_rng(0).choice(n, n_probed, replace=False)
        if isinstance(data.rows, Points):
            values = data.rows.stored
            some = data.rows.view(probed, slice(None, None, data.d // PROBED_FEATURES + 1))
        else:
            values, some = data.values, data.take(probed)
        firsts = _first_equal_rows(some, codes[probed], statistics.runner)
        if np.count_nonzero(firsts < np.arange(n_probed)) < PROBED_REPEATS:
            return None
        return _first_equal_rows(values, codes, statistics.runner)

    def sketch(self, m: int, rng: np.random.Generator) -> Sketch:
        """Draw at most m members of each cluster. With `has_moments`, m may be 0."""
        statistics, k = self.statistics, len(self.statistics.clustering.counts)
        drawn, weights = Groups(np.empty(0, np.int64), np.zeros(k + 1, np.int64)), np.empty(0)
        if m:
            drawn, weights = self._cutter.draw(m, rng)
        if not isinstance(self.rows, Points):
            return Sketch(drawn, np.bincount(drawn.rows, weights, statistics.data.n).astype(float))
        sketch = Sketch.of_rows(self.rows, drawn, weights)
        if not self.has_moments:
            return sketch
        moments = statistics.moments(skews=True)  # The bounds will ask for the skews.
        return sketch.corrected(moments, statistics.clustering.partition.sizes, statistics.runner)

    def against(self, sketch: Sketch, rows: Integers | None = None) -> MeanDistances:
        """The mean distances of some rows, by default all, as the sketch gives them."""
        statistics = self.statistics
        clustering, runner = statistics.clustering, statistics.runner
        queries = (
            statistics.members if rows is None else group_rows(clustering.partition, runner, rows)
        )
        pruner = self.pruner(len(sketch.members.rows) / len(statistics.members.rows))
        planner = Planner(
            clustering, sketch.members, self._measurer(clustering, sketch), runner, pruner
        )
        return planner.measure(queries).not_negative()

    @cached_property
    def _cutter(self) -> Cutter:
        rows, statistics = self.rows, self.statistics
        points = rows if isinstance(rows, Points) else None
        if isinstance(rows, SplitRows) and isinstance(statistics.data.rows, Points):
            points = statistics.row_major()
        elif isinstance(statistics.data.rows, MixedPoints):
            points = Points(ranked_points(statistics.data.rows))
        return Cutter(points, statistics.members, statistics.clustering.weights, statistics.runner)

    def _measurer(self, clustering: Grouping, sketch: Sketch | None = None) -> Measurer:
        runner, p = self.statistics.runner, self.statistics.data.options.get("p", 0)
        return self.statistics.measurer_for(
            self.rows, clustering, runner, self.form, self.scales, p, self.factors, sketch
        )


def _first_equal_rows(values: Any, codes: Codes, runner: Runner) -> Integers:
    """For each row, `Stored` or in a CSR array, the first with the same bytes and the same code."""

    def numbered(array: NDArray[Any], starts: NDArray[Any] | None = None) -> tuple[Codes, Integers]:
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        if starts is None:
            return runner.run(NumberBytes(data, width=len(data) // len(array))).arrays()
        offsets = array.itemsize * starts.astype(np.int64)
        return runner.run(NumberBytes(data, offsets=offsets)).arrays()

    if is_sparse(values):
        keys = [numbered(part, values.indptr)[0] for part in (values.data, values.indices)]
    elif isinstance(values, np.ndarray) and values.flags.c_contiguous:
        keys = [numbered(values)[0]]
    else:
        rows, keys = Rows(values), []
        step = max(HASHED_VALUES // len(codes), HASHED_FEATURES)
        for first in range(0, rows.shape[1], step):
            part = numbered(rows.view(slice(None), slice(first, first + step)))[0]
            keys = [numbered(np.column_stack([*keys, part]))[0]]
    numbers, firsts = numbered(np.column_stack([*keys, codes]))
    return firsts[numbers]


def measure_together(methods: Sequence[ByPairs]) -> None:
    """Set `known` for those labelings of one dense X that are quicker to measure in one pass.

    Labelings that agree form few atoms. Unrelated ones would shatter them, so they go apart.
    """
    if len(methods) < 2 or not isinstance(points := methods[0].rows, Points):
        return
    n = points.shape[0]
    if n * n * methods[0].measurer.pair_cost < LEAST_COST:
        return
    groups: list[tuple[list[ByPairs], Integers]] = []
    for method in sorted(methods, key=lambda each: len(each.statistics.clustering.counts)):
        is_direct = method.measurer.shares_pairs and method.originals is None
        if method.rows is not points or not is_direct:
            continue
        partition = method.statistics.clustering.partition
        for group, atoms in groups[-2:]:
            n_columns = sum(len(each.statistics.clustering.counts) for each in [*group, method])
            keys = atoms * (len(partition.sizes) + 1) + partition.codes
            finer = np.unique(keys, return_inverse=True)[1]
            if n_columns <= MAX_COLUMNS and finer.max() * _atom_cost(len(group) + 1) < n / 2:
                group.append(method)
                atoms[:] = finer
                break
        else:
            groups.append(([method], partition.codes.astype(np.int64) + 1))
    for group, atoms in groups:
        if len(group) > 1:
            _measure_atoms(group, points, atoms)


def _atom_cost(n_labelings: int) -> float:
    return ATOM_TARGETS + LABELING_TARGETS * n_labelings


def _measure_atoms(methods: list[ByPairs], points: Points, atom_of: Integers) -> None:
    """One pass for all, unless each would skip so many pairs that it is quicker alone."""
    first, clusterings = methods[0], [method.statistics.clustering for method in methods]
    runner, sizes = first.statistics.runner, np.bincount(atom_of)
    atoms = group_rows(Partition(atom_of.astype(np.int32), sizes, sizes), runner)
    firsts = np.cumsum([0, *(len(each.counts) for each in clusterings)], dtype=np.int64)
    first_rows = atoms.rows[atoms.starts[:-1]]
    codes = np.column_stack([each.partition.codes[first_rows] for each in clusterings])
    columns = np.where(codes < 0, -1, codes + firsts[:-1]).astype(np.int32)
    height = 64 * int(np.clip(min(TASK_TOTALS // firsts[-1], len(atom_of) // 32) // 64, 4, 64))
    # Tasks by columns, and one more that is never needed, for the rows that are left out.
    needs = np.zeros((-(-len(atom_of) // height), firsts[-1] + 1), bool)
    work, alone = height * (sizes + _atom_cost(len(methods))), 0.0
    for method, (start, stop) in zip(methods, pairwise(firsts), strict=True):
        if alone > len(needs) * work.sum() and needs[:, : firsts[1]].all():
            needs[:, start:-1] = True  # Bounds would neither save a pair nor change the choice.
            break
        needs[:, start:stop], n_pairs = _needs(method, atoms.rows, height)
        alone += UNSHARED * n_pairs
    if (together := sum(work @ row[columns].any(axis=1) for row in needs)) > alone:
        return
    means = MeanDistances.unknown((len(methods), len(atom_of)), points.precision, first.scales)
    p = first.statistics.data.options.get("p", 0)
    job = dense_kernels(points.precision).AtomMeans(
        Pairs(points, points, first.form, p, clusterings[0].weights),
        atoms=atoms,
        columns=columns,
        firsts=firsts,
        counts=np.concatenate([each.counts for each in clusterings]),
        needs=needs[:, :-1].copy(),
        height=height,
        means=means,
        cost=together * first.measurer.pair_cost,
    )
    runner.run(job)
    for i, method in enumerate(methods):
        method.known = means.at(i)


def _needs(method: ByPairs, rows: Integers, height: int) -> tuple[Mask, float]:
    """Which clusters each run of `height` rows needs, and how many pairs the rows need in all."""
    partition = method.statistics.clustering.partition
    codes, k = partition.codes[rows], len(partition.sizes)
    pruner = (method.pruner() if k > 2 else None) or NoPruning(partition.codes)
    pruner.prepare(rows)
    needs, n_pairs = np.zeros((-(-len(rows) // height), k), bool), 0.0
    runs, sizes = np.arange(0, len(rows), height), partition.sizes.astype(float)
    for start in range(0, k, CELLS_PER_ROW):
        clusters = range(start, min(start + CELLS_PER_ROW, k))
        mask = pruner.candidates(rows, clusters) & (codes >= 0)
        mask |= np.array(clusters, np.int32)[:, None] == codes
        needs[:, start : clusters.stop] = np.logical_or.reduceat(mask, runs, axis=1).T
        n_pairs += np.count_nonzero(mask, axis=1) @ sizes[start : clusters.stop]
    return needs, n_pairs
