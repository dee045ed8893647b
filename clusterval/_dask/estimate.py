"""The estimate's population, in chunks. Sampled rows go to the data, so nothing is shuffled."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clusterval._dask.moments import GlobalMoments
from clusterval._dask.tasks import TaskPayload, shared, task
from clusterval._inputs.partition import Partition
from clusterval._inputs.points import Points
from clusterval._kernels.arguments import CandidateMask, Groups
from clusterval._kernels.plan import Plan
from clusterval._runtime.threads import one_thread
from clusterval._stats.distances.means import TIE, Formula, MeanDistances
from clusterval._stats.distances.measurers import measurer_for
from clusterval._stats.distances.planner import ClusteringSlice
from clusterval._stats.distances.pruning import Bounds
from clusterval._stats.groups import group_rows
from clusterval._stats.sampling import CELLS, Strata, cells_of, largest_error, rough_means
from clusterval.typing import Codes, Floats, Integers, Mask

if TYPE_CHECKING:
    from clusterval._dask.statistics import ChunkedStatistics

# Sampled rows that are fetched at once, in bytes, and measured at once, in rows times clusters.
# Larger samples take more passes.
SAMPLE_BYTES = 1 << 23
SAMPLE_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class Queries(TaskPayload):
    """Sampled rows, and a table of which of them need each cluster."""

    values: NDArray[Any]
    candidates: Mask


class ChunkedRows:
    """A `Population`. Its rows are numbered as they would be in memory."""

    def __init__(self, statistics: ChunkedStatistics, formula: Formula) -> None:
        self._statistics, self._formula = statistics, formula
        self.is_single = statistics.metric_model.storage.itemsize <= 4
        self.max_draws = math.inf if statistics.needs_pairs else 0
        self.largest_error = math.inf
        self.n_scored = 0

    def stratify(self, n_draws: int) -> tuple[Integers, float]:
        """See `Population`."""
        statistics, model = self._statistics, self._statistics.full_model
        self.largest_error = largest_error(Bounds(model.moments))
        totals = statistics.total(sum, partial(_tally_rough, self._formula), model)
        self._strata = Strata(model.moments.counts, totals[:-1].astype(np.int64))
        counts = statistics.scheduler.gather(
            statistics.each(partial(_count_strata, self._formula), model, self._strata)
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

    def _fetch(self, ranks: Integers) -> list[NDArray[Any]]:
        """The rows with these numbers, their codes, and their rough silhouettes."""
        statistics, counts = self._statistics, self._counts
        stops = counts.T.cumsum()
        runs = stops.searchsorted(ranks, side="right")
        strata, owners = np.divmod(runs, len(counts))
        # A chunk numbers its own rows stratum by stratum too.
        local = counts.cumsum(axis=1)[owners, strata] - (stops[runs] - ranks)
        constants = shared(statistics.full_model), shared(self._strata)
        picks = [
            task(
                partial(_pick, self._formula),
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


def _rough(
    formula: Formula, chunk: Any, codes: Codes, model: GlobalMoments
) -> tuple[Floats, Integers]:
    points, moments = model.points(chunk, codes), model.moments
    means = rough_means(points, codes, moments, one_thread())
    return formula(means, codes, moments.counts), means.neighbor


def _tally_rough(formula: Formula, chunk: Any, codes: Codes, model: GlobalMoments) -> Floats:
    """The rows in each cell, and then the sum of their rough silhouettes."""
    rough = _rough(formula, chunk, codes, model)[0][codes >= 0]
    return np.append(np.bincount(cells_of(rough), minlength=CELLS + 1), rough.sum())


def _stratify(
    formula: Formula, chunk: Any, codes: Codes, model: GlobalMoments, strata: Strata
) -> tuple[Partition, Floats]:
    rough, neighbors = _rough(formula, chunk, codes, model)
    return _numbered(strata.of(codes, neighbors, cells_of(rough)), strata.count), rough


def _numbered(codes: Codes, k: int) -> Partition:
    return Partition(codes, np.arange(k), np.bincount(codes + 1, minlength=k + 1)[1:])


def _count_strata(
    formula: Formula, chunk: Any, codes: Codes, model: GlobalMoments, strata: Strata
) -> Integers:
    return _stratify(formula, chunk, codes, model, strata)[0].sizes


def _pick(
    formula: Formula,
    chunk: Any,
    codes: Codes,
    model: GlobalMoments,
    strata: Strata,
    ranks: Integers,
) -> tuple[NDArray[Any], Codes, Floats]:
    partition, rough = _stratify(formula, chunk, codes, model, strata)
    rows = group_rows(partition, one_thread()).rows[ranks]
    return model.points(chunk, codes).values[rows], codes[rows], rough[rows]


def _sum_distances(chunk: Any, codes: Codes, model: GlobalMoments, queries: Queries) -> Floats:
    """For each true cell of `candidates`, in order, the sum over the cluster's rows here."""
    runner, (k, n_queries) = one_thread(), queries.candidates.shape
    points, partition = model.points(chunk, codes), _numbered(codes, k)
    points = replace(points, values=np.concatenate([points.values, queries.values]))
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
