"""The estimate's population, in chunks. Sampled rows go to the data, so nothing is shuffled."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._kernels.plan import Plan
from clusterval.distributed.blocks import Excerpt
from clusterval.distributed.geometry import ChunkedGeometry
from clusterval.distributed.layout import Integers
from clusterval.distributed.moments import Codes, Floats, Model
from clusterval.distributed.silhouette import chunked_mean
from clusterval.distributed.tasks import Parcel, one_thread, shared, task
from clusterval.indices.internal.estimate import population_of
from clusterval.indices.internal.rough import CELLS, Strata, cells_of, largest_error, rough_widths
from clusterval.indices.internal.widths import widths
from clusterval.inputs.partition import Partition
from clusterval.inputs.points import Points
from clusterval.statistics.distances.bounds import Bounds
from clusterval.statistics.distances.nearness import TIE
from clusterval.statistics.distances.tiles import TileMeasurer
from clusterval.statistics.groups import Groups, group_rows

# Sampled rows that are fetched at once, in bytes, and measured at once, in rows times clusters.
# Larger samples take more passes.
SAMPLE_BYTES = 1 << 23
SAMPLE_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class Queries(Parcel):
    """Sampled rows, and a table of which of them need each cluster."""

    values: NDArray[Any]
    demand: NDArray[np.bool_]


class ChunkedRows:
    """A `Population`. Its rows are numbered as they would be in memory."""

    def __init__(self, geometry: ChunkedGeometry) -> None:
        metric = geometry.space.metric
        model = geometry.angular_model if metric == "cosine" else geometry.model
        self._geometry = geometry
        self.is_single = model.storage.itemsize <= 4
        self.max_draws = math.inf if metric == "euclidean" else 0
        self.largest_error = math.inf
        self.n_scored = 0

    def exact_mean(self) -> float:
        """See `Population`."""
        return chunked_mean(self._geometry)

    def stratify(self, n_draws: int) -> tuple[Integers, float]:
        """See `Population`."""
        geometry, model = self._geometry, self._geometry.full_model
        self.largest_error = largest_error(Bounds(model.moments))
        totals = geometry.total(sum, _tally_rough, model)
        self._strata = Strata(model.moments.counts, totals[:-1].astype(np.int64))
        counts = geometry.scheduler.gather(geometry.each(_count_strata, model, self._strata))
        self._counts = np.array(counts)
        return self._counts.sum(axis=0), float(totals[-1]) / geometry.clustering.total

    def errors_at(self, ranks: Integers) -> Floats:
        """See `Population`."""
        self.n_scored += len(ranks)
        model, errors = self._geometry.full_model, []
        row_bytes = self._geometry.space.d * model.storage.itemsize
        for fetched in _batches(len(ranks), SAMPLE_BYTES // row_bytes):
            values, codes, rough = self._fetch(ranks[fetched])
            for rows in _batches(len(codes), SAMPLE_CELLS // len(model.moments.counts)):
                errors.append(self._score(values[rows], codes[rows]) - rough[rows])
        return np.concatenate(errors)

    def _fetch(self, ranks: Integers) -> list[NDArray[Any]]:
        """The rows with these numbers, their codes, and their rough silhouettes."""
        geometry, counts = self._geometry, self._counts
        stops = counts.T.cumsum()
        runs = stops.searchsorted(ranks, side="right")
        strata, owners = np.divmod(runs, len(counts))
        # A chunk numbers its own rows stratum by stratum too.
        local = counts.cumsum(axis=1)[owners, strata] - (stops[runs] - ranks)
        constants = shared(geometry.full_model), shared(self._strata)
        picks = [
            task(
                _pick, geometry.chunks.pieces[i], geometry.codes[i], *constants, local[owners == i]
            )
            for i in np.unique(owners)
        ]
        back = owners.argsort(kind="stable").argsort()
        columns = zip(*geometry.scheduler.gather(picks), strict=True)
        return [np.concatenate(column)[back] for column in columns]

    def _score(self, values: NDArray[Any], codes: Codes) -> Floats:
        """The exact silhouettes of a few rows, from one pass."""
        model, runner = self._geometry.full_model, self._geometry.runner
        points, sizes = Points(values, model.moments.scale, model.precision), model.moments.counts
        rows, bounds = np.arange(len(codes)), Bounds(model.moments)
        ceilings = bounds.ceilings(points, codes, rows, runner)
        demand = bounds.demand(points, codes, rows, range(len(sizes)), ceilings, runner)
        demand[codes, rows] = True
        means = np.full(demand.shape, np.inf)
        means[demand] = self._geometry.total(sum, _sum_distances, model, Queries(values, demand))
        means /= sizes[:, None]
        own = means[codes, rows]
        means[codes, rows] = np.inf
        return widths(own, means.min(axis=0), codes, sizes, TIE[model.precision])


population_of.register(ChunkedGeometry, ChunkedRows)


def _batches(n: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, n, size)]


def _rough(chunk: Any, codes: Codes, model: Model) -> tuple[Floats, Integers]:
    points, moments = model.points(chunk, codes), model.moments
    return rough_widths(points, codes, moments, moments.counts, one_thread())


def _tally_rough(chunk: Any, codes: Codes, model: Model) -> Floats:
    """The rows in each cell, and then the sum of their rough silhouettes."""
    rough = _rough(chunk, codes, model)[0][codes >= 0]
    return np.append(np.bincount(cells_of(rough), minlength=CELLS + 1), rough.sum())


def _stratify(chunk: Any, codes: Codes, model: Model, strata: Strata) -> tuple[Partition, Floats]:
    rough, neighbors = _rough(chunk, codes, model)
    return _numbered(strata.of(codes, neighbors, cells_of(rough)), strata.count), rough


def _numbered(codes: Codes, k: int) -> Partition:
    return Partition(codes, np.arange(k), np.bincount(codes + 1, minlength=k + 1)[1:])


def _count_strata(chunk: Any, codes: Codes, model: Model, strata: Strata) -> Integers:
    return _stratify(chunk, codes, model, strata)[0].sizes


def _pick(
    chunk: Any, codes: Codes, model: Model, strata: Strata, ranks: Integers
) -> tuple[NDArray[Any], Codes, Floats]:
    partition, rough = _stratify(chunk, codes, model, strata)
    rows = group_rows(partition, one_thread()).rows[ranks]
    return model.points(chunk, codes).values[rows], codes[rows], rough[rows]


def _sum_distances(chunk: Any, codes: Codes, model: Model, queries: Queries) -> Floats:
    """For each true cell of the demand, in order, the sum over the cluster's rows in this chunk."""
    runner, (k, n_queries) = one_thread(), queries.demand.shape
    points, partition = model.points(chunk, codes), _numbered(codes, k)
    points = replace(points, values=np.concatenate([points.values, queries.values]))
    members = group_rows(partition, runner)
    asking = Groups(len(codes) + np.arange(n_queries), np.array([0, n_queries]))
    n, n_needs = len(members.rows), int(np.count_nonzero(queries.demand))
    listed = np.append(members.rows, np.empty(n_needs + 1, np.int64))
    sides = [(queries.demand, range(k), range(1))]
    plan = runner.run(Plan(members, asking, sides, n_needs, False, listed))
    sums = np.zeros(plan.n_listed)
    measurer = TileMeasurer(
        points, Excerpt(partition, model.moments.counts, k), runner, "euclidean"
    )
    measurer.add_sums(listed, plan.blocks, sums)
    return sums[n:].copy()
