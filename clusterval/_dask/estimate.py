"""The `Population` of rows in chunks. Samples and sketches go to the data, with no shuffle."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clusterval._dask.chunks import cut_like
from clusterval._dask.moments import GlobalMoments
from clusterval._dask.row_scores import ChunkedRowScores, Scores, scores_of
from clusterval._dask.tasks import TaskPayload, shared, task
from clusterval._inputs.partition import Partition
from clusterval._inputs.points import Points, as_matrix
from clusterval._kernels.arguments import CandidateMask, Groups
from clusterval._kernels.plan import Plan
from clusterval._runtime.threads import one_thread
from clusterval._stats.distances.means import TIE, Formula, MeanDistances
from clusterval._stats.distances.measurers import measurer_for
from clusterval._stats.distances.planner import ClusteringSlice, Planner
from clusterval._stats.distances.pruning import Bounds, MomentPruner
from clusterval._stats.distances.sketch import Cutter, Sketch, largest_rough_error
from clusterval._stats.groups import group_rows
from clusterval._stats.row_scores import RowScores
from clusterval._stats.sampling import BINS, Strata, bins_of
from clusterval.typing import Codes, Floats, Integers, Mask

if TYPE_CHECKING:
    from clusterval._dask.statistics import ChunkedStatistics

# Sampled rows that are fetched at once, in bytes, and measured at once, in rows times clusters.
# Larger samples take more passes.
SAMPLE_BYTES = 1 << 23
SAMPLE_CELLS = 1 << 21
# The largest sketch, which every task is sent.
SKETCH_BYTES = 1 << 26
SEEDING_ROWS = 64


@dataclass(frozen=True, eq=False)
class Queries(TaskPayload):
    """Sampled rows, and a table of which of them need each cluster."""

    values: NDArray[Any]
    candidates: Mask


@dataclass(frozen=True, eq=False)
class Drawn(TaskPayload):
    """Some rows, their clusters, and how many rows each stands for."""

    values: NDArray[Any]
    codes: Codes
    weights: Floats


@dataclass(frozen=True, eq=False)
class Sketched(TaskPayload):
    """All that a task needs to score its chunk against a sketch."""

    model: GlobalMoments
    sketch: Sketch
    formula: Formula

    def scores(self, chunk: Any, codes: Codes) -> Scores:
        moments, points, runner = self.model.moments, self.model.points(chunk, codes), one_thread()
        k = len(moments.counts)
        rows = ClusteringSlice(_numbered(codes, k), moments.counts, k)
        measurer = measurer_for(
            points, rows, runner, "euclidean", (points.scale,), sketch=self.sketch
        )
        pruner = MomentPruner(points, codes, lambda _: Bounds(moments), runner)
        planner = Planner(rows, self.sketch.members, measurer, runner, pruner)
        means = planner.measure(group_rows(rows.partition, runner)).not_negative()
        means.nearest[codes < 0] = 0
        return scores_of(self.formula, means, codes, moments.counts)


class ChunkedRows:
    """A `Population`. Its rows are numbered as they would be in memory."""

    def __init__(self, statistics: ChunkedStatistics, formula: Formula) -> None:
        self._statistics, self._formula = statistics, formula
        self.is_single = statistics.metric_model.storage.itemsize <= 4
        self.max_draws = math.inf if statistics.needs_pairs else 0
        self.largest_error = math.inf
        row_bytes = statistics.data.d * statistics.metric_model.storage.itemsize
        self.max_sketch = SKETCH_BYTES // row_bytes if statistics.needs_pairs else 0.0
        self.n_scored = 0

    def stratify(self, n_draws: int, rng: np.random.Generator) -> tuple[Integers, float]:
        """See `Population`."""
        statistics, model = self._statistics, self._statistics.full_model
        self.largest_error = largest_rough_error(Bounds(model.moments), model.precision)
        self._rough = Sketched(model, self.sketch(0, rng), self._formula)
        totals = statistics.total(sum, _tally_rough, self._rough)
        self._strata = Strata(model.moments.counts, totals[:-1].astype(np.int64))
        counts = statistics.scheduler.gather(
            statistics.each(_count_strata, self._rough, self._strata)
        )
        self._counts = np.array(counts)
        return self._counts.sum(axis=0), float(totals[-1]) / statistics.clustering.total

    def errors_at(self, ranks: Integers) -> Floats:
        """See `Population`."""
        self.n_scored += len(ranks)
        model, errors = self._statistics.full_model, []
        row_bytes = self._statistics.data.d * model.storage.itemsize
        for fetched in _batches(len(ranks), SAMPLE_BYTES // row_bytes):
            values, codes, rough = self._fetch(ranks[fetched])
            for rows in _batches(len(codes), SAMPLE_CELLS // len(model.moments.counts)):
                errors.append(self._score(values[rows], codes[rows]) - rough[rows])
        return np.concatenate(errors)

    def sketch(self, m: int, rng: np.random.Generator) -> Sketch:
        """See `Population`. Each chunk draws m members of each cluster, and merging draws again."""
        statistics, model = self._statistics, self._statistics.full_model
        drawn = Drawn(
            np.empty((0, statistics.data.d), model.storage), np.empty(0, np.int32), np.empty(0)
        )
        if m:
            draw = partial(
                _draw, model.moments.scale, len(model.moments.counts), m, int(rng.integers(2**63))
            )
            drawn = statistics.total(
                partial(_merge_drawn, draw), partial(_draw_from_chunk, draw), model
            )
        members = group_rows(_numbered(drawn.codes, len(model.moments.counts)), statistics.runner)
        points = Points(drawn.values, model.moments.scale, model.precision)
        sketch = Sketch.of_rows(points, members, drawn.weights)
        return sketch.corrected(
            model.moments, statistics.clustering.partition.sizes, statistics.runner
        )

    def checker(self, ranks: Integers) -> Callable[[Sketch], Floats]:
        """See `Population`."""
        statistics, model = self._statistics, self._statistics.full_model
        ranks, repeats = np.unique(ranks, return_inverse=True)
        places = cut_like(statistics.clustering.partition.places(), statistics.chunks.lengths)
        chunks, wanted = (
            zip(statistics.chunks.pieces, statistics.codes, places, strict=True),
            shared(ranks),
        )
        found = statistics.scheduler.gather(
            [task(_pick_places, *chunk, wanted) for chunk in chunks]
        )
        values, codes, at = map(np.concatenate, zip(*found, strict=True))
        step, back = SAMPLE_CELLS // len(model.moments.counts), at.argsort()[repeats]
        exact = np.concatenate(
            [self._score(values[rows], codes[rows]) for rows in _batches(len(codes), step)]
        )
        return lambda sketch: (
            Sketched(model, sketch, self._formula).scores(values, codes)[0] - exact
        )[back]

    def score_rows(self, sketch: Sketch) -> RowScores:
        """See `Population`."""
        sketched = Sketched(self._statistics.full_model, sketch, self._formula)
        return ChunkedRowScores(
            self._statistics, self._statistics.each(_score_sketched, sketched), None
        )

    def _fetch(self, ranks: Integers) -> list[NDArray[Any]]:
        """The rows with these numbers, their codes, and their rough silhouettes."""
        statistics, counts = self._statistics, self._counts
        stops = counts.T.cumsum()
        runs = stops.searchsorted(ranks, side="right")
        strata, owners = np.divmod(runs, len(counts))
        # A chunk numbers its own rows stratum by stratum too.
        local = counts.cumsum(axis=1)[owners, strata] - (stops[runs] - ranks)
        constants = shared(self._rough), shared(self._strata)
        picks = [
            task(
                _pick,
                statistics.chunks.pieces[i],
                statistics.codes[i],
                *constants,
                local[owners == i],
            )
            for i in np.unique(owners)
        ]
        back = owners.argsort(kind="stable").argsort()
        columns = zip(*statistics.scheduler.gather(picks), strict=True)
        return [np.concatenate(column)[back] for column in columns]

    def _score(self, values: NDArray[Any], codes: Codes) -> Floats:
        """The exact silhouettes of a few rows, from one pass."""
        model, runner = self._statistics.full_model, self._statistics.runner
        points, sizes = Points(values, model.moments.scale, model.precision), model.moments.counts
        rows, bounds = np.arange(len(codes)), Bounds(model.moments)
        ceilings = bounds.ceilings(points, codes, rows, runner)
        candidates = bounds.candidates(points, codes, rows, range(len(sizes)), ceilings, runner)
        candidates[codes, rows] = True
        means = np.full(candidates.shape, np.inf)
        means[candidates] = self._statistics.total(
            sum, _sum_distances, model, Queries(values, candidates)
        )
        means /= sizes[:, None]
        own = means[codes, rows]
        means[codes, rows] = np.inf
        return self._formula(
            MeanDistances(own, means.min(axis=0), means.argmin(axis=0), TIE[model.precision]),
            codes,
            sizes,
        )


def _batches(n: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, n, size)]


def _score_sketched(chunk: Any, codes: Codes, sketched: Sketched) -> Scores:
    return sketched.scores(chunk, codes)


def _draw(scale: float, k: int, m: int, seed: int, rows: Drawn) -> Drawn:
    """At most m of these rows of each cluster. They seed the draw too, so chunks differ."""
    members, runner = group_rows(_numbered(rows.codes, k), one_thread()), one_thread()
    rng = np.random.default_rng([seed, zlib.crc32(rows.values[:SEEDING_ROWS].tobytes())])
    drawn, weights = Cutter(Points(rows.values, scale), members, rows.weights, runner).draw(m, rng)
    return Drawn(rows.values[drawn.rows], rows.codes[drawn.rows], weights)


def _draw_from_chunk(
    draw: Callable[[Drawn], Drawn], chunk: Any, codes: Codes, model: GlobalMoments
) -> Drawn:
    return draw(Drawn(model.points(chunk, codes).values, codes, np.ones(len(codes))))


def _merge_drawn(draw: Callable[[Drawn], Drawn], parts: list[Drawn]) -> Drawn:
    return draw(
        Drawn(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
    )


def _pick_places(
    chunk: Any, codes: Codes, places: Integers, wanted: Integers
) -> tuple[NDArray[Any], Codes, Integers]:
    rows = np.flatnonzero(np.isin(places, wanted))
    return as_matrix(chunk)[0][rows], codes[rows], places[rows]


def _tally_rough(chunk: Any, codes: Codes, sketched: Sketched) -> Floats:
    """The rows in each bin, and then the sum of their rough silhouettes."""
    rough = sketched.scores(chunk, codes)[0][codes >= 0]
    return np.append(np.bincount(bins_of(rough), minlength=BINS + 1), rough.sum())


def _stratify(
    chunk: Any, codes: Codes, sketched: Sketched, strata: Strata
) -> tuple[Partition, Floats]:
    rough, _, _, neighbors = sketched.scores(chunk, codes)
    return _numbered(
        strata.of(codes, neighbors, bins_of(np.nan_to_num(rough))), strata.count
    ), rough


def _numbered(codes: Codes, k: int) -> Partition:
    return Partition(codes, np.arange(k), np.bincount(codes + 1, minlength=k + 1)[1:])


def _count_strata(chunk: Any, codes: Codes, sketched: Sketched, strata: Strata) -> Integers:
    return _stratify(chunk, codes, sketched, strata)[0].sizes


def _pick(
    chunk: Any, codes: Codes, sketched: Sketched, strata: Strata, ranks: Integers
) -> tuple[NDArray[Any], Codes, Floats]:
    partition, rough = _stratify(chunk, codes, sketched, strata)
    rows = group_rows(partition, one_thread()).rows[ranks]
    return as_matrix(chunk)[0][rows], codes[rows], rough[rows]


def _sum_distances(chunk: Any, codes: Codes, model: GlobalMoments, queries: Queries) -> Floats:
    """For each true cell of `candidates`, in order, the sum over the cluster's rows here."""
    runner, (k, n_queries) = one_thread(), queries.candidates.shape
    points, partition = model.points(chunk, codes), _numbered(codes, k)
    points = replace(points, stored=np.concatenate([points.values, queries.values]))
    members = group_rows(partition, runner)
    asking = Groups(len(codes) + np.arange(n_queries), np.array([0, n_queries]))
    n, n_needs = len(members.rows), int(np.count_nonzero(queries.candidates))
    row_ids = np.append(members.rows, np.empty(n_needs + 1, np.int64))
    masks = [CandidateMask(queries.candidates, range(k), range(1))]
    plan = runner.run(Plan(masks, members=members, queries=asking, share=False, row_ids=row_ids))
    sums = np.zeros(plan.n_row_ids)
    measurer = measurer_for(
        points, ClusteringSlice(partition, model.moments.counts, k), runner, "euclidean", ()
    )
    measurer.add_sums(row_ids, plan.blocks, sums)
    return sums[n:].copy()
