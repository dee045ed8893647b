"""X in chunks, and the statistics of a clustering of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from clusterval.distributed import moments as passes
from clusterval.distributed.chunks import Chunks, as_source, cut_like
from clusterval.distributed.labels import ChunkedPartition
from clusterval.distributed.moments import Codes, Floats, Model
from clusterval.distributed.pairing import pair_rows
from clusterval.distributed.tasks import (
    Scheduler,
    Task,
    merged,
    on_rows,
    one_thread,
    shared,
    task,
)
from clusterval.inputs.alignment import row_index
from clusterval.inputs.clustering import Clustering
from clusterval.inputs.lazy import is_dask, unsupported
from clusterval.inputs.metrics import Metric, check_metric
from clusterval.inputs.noise import Noise
from clusterval.inputs.points import as_matrix, check_points
from clusterval.inputs.space import Space
from clusterval.inputs.sparse import is_sparse
from clusterval.runtime.runner import Runner
from clusterval.statistics.distances.centroids import nearest_centroids
from clusterval.statistics.distances.nearness import Nearness
from clusterval.statistics.geometry import Geometry, refuse_underflow
from clusterval.statistics.moments import Moments

METRICS = "euclidean", "sqeuclidean", "cosine"


@dataclass(frozen=True, eq=False)
class ChunkedSpace(Space):
    """Rows whose shape is known. Their values are checked by the first pass over them."""

    data: Chunks  # type: ignore[assignment]
    d: int = 1

    @classmethod
    def of(cls, X: Any, runner: Runner, metric: Metric = "euclidean", **options: Any) -> Self:
        """Check the metric and the shape of X, which may also be in memory."""
        name, options = check_metric(metric, options)
        if name not in METRICS:
            raise unsupported(f"metric={metric!r}", f"use one of {', '.join(METRICS)}")
        if options:
            raise unsupported(f"the option {next(iter(options))}=", "scale the features instead")
        if is_sparse(X):
            raise unsupported("a sparse X", "pass labels that are in memory too")
        if not is_dask(X):
            points = check_points(X, runner)
            X = da.from_array(points.values, ("auto", -1), name=False).astype(points.precision)
        X = as_source(X, "X")
        if X.ndim == 0 or X.ndim > 2 or X.shape[1:] == (0,):
            as_matrix(np.empty([min(1, side) for side in X.shape]))  # Says what is wrong.
        chunks = Chunks.of(X, Scheduler(runner.n_jobs))
        if not chunks.pieces:
            as_matrix([])
        return cls(chunks, name, d=X.shape[1] if X.ndim == 2 else 1)

    @property
    def n(self) -> int:
        """The number of rows."""
        return sum(self.data.lengths)

    def take(self, rows: NDArray[np.int64], scheduler: Scheduler) -> NDArray[Any]:
        """A few rows, given in rising order."""
        starts, pieces = self.data.starts, self.data.pieces
        wanted = zip(starts, pieces, np.split(rows, rows.searchsorted(starts[1:])), strict=True)
        taken = [on_rows(_take, start, piece, here - start) for start, piece, here in wanted]
        return np.concatenate(scheduler.gather(taken))


class ChunkedGeometry(Geometry):
    """A `Geometry` whose statistics each take a pass over the chunks."""

    def __init__(self, clustering: Clustering, runner: Runner) -> None:
        space, partition = clustering.space, clustering.partition
        assert isinstance(space, ChunkedSpace)
        assert isinstance(partition, ChunkedPartition)
        self.clustering, self.runner, self.scheduler = clustering, runner, Scheduler(runner.n_jobs)
        self.space, self.partition, self.chunks = space, partition, space.data
        self.codes = cut_like(partition.codes, self.chunks.lengths)

    def each(self, function: Callable[..., Any], *constants: Any) -> list[Task]:
        """The tasks `function(chunk, codes, *constants)`."""
        constants = tuple(map(shared, constants))
        chunks = zip(self.chunks.pieces, self.codes, strict=True)
        return [task(function, *chunk, *constants) for chunk in chunks]

    def total(
        self, merge: Callable[[list[Any]], Any], function: Callable[..., Any], *constants: Any
    ) -> Any:
        """Compute the same and merge their results, or raise the first error in the rows."""
        constants = tuple(map(shared, constants))
        chunks = zip(self.chunks.starts, self.chunks.pieces, self.codes, strict=True)
        parts = [on_rows(function, *chunk, *constants) for chunk in chunks]
        return self.scheduler.compute(merged(merge, parts))

    @cached_property
    def model(self) -> Model:
        """Centroids and spreads, from the first pass."""
        found = self.total(passes.merge_surveys, partial(passes.survey, is_angular=False))
        model: Model = found.model()
        if found.may_underflow:
            self.total(len, _check_underflow, model)
        return model

    @cached_property
    def full_model(self) -> Model:
        """All the moments, from a second pass."""
        return passes.with_radii(self.model, self.total(sum, passes.sum_radii, self.model))

    @cached_property
    def angular_model(self) -> Model:
        """Centroids and spreads of the rows at unit length."""
        return self.total(passes.merge_surveys, partial(passes.survey, is_angular=True)).model()

    def moments(self, *, skews: bool = False) -> Moments:
        """See `Geometry`. Without `skews`, the radii and fourth moments are NaN."""
        return (self.full_model if skews else self.model).moments

    def _mean_radii(self) -> Floats:
        return self.full_model.moments.radius

    def _power_mean_radii(self, q: float) -> Floats:
        return self.total(partial(passes.merge_norms, q), passes.radius_norms, self.model, q)[1]


def chunked_geometry(
    X: Any,
    labels: Any,
    runner: Runner,
    noise: Noise,
    sample_weight: Any,
    metric: Metric,
    options: Mapping[str, Any],
) -> ChunkedGeometry:
    """See `check_geometry`."""
    refuse_weights(sample_weight)
    X, labels = pair_rows(runner.n_jobs, X=X, labels=labels)
    space = ChunkedSpace.of(X, runner, metric, **options)
    partition = noise.marked(ChunkedPartition.of(labels, "labels", runner))
    clustering = Clustering(space, noise.for_single_index(partition), index=row_index(X, labels))
    return ChunkedGeometry(clustering, runner)


def refuse_weights(sample_weight: Any) -> None:
    """Weights have no chunked form."""
    if sample_weight is not None:
        raise unsupported("sample_weight", "repeat the rows, or pass data that is in memory")


def mean_squares(chunk: Any, codes: Codes, model: Model) -> Nearness:
    """Nearness under the squared distance, for a chunk's rows."""
    moments, points, rows = model.moments, model.points(chunk, codes), np.flatnonzero(codes >= 0)
    scales = (moments.scale,) * 2
    return nearest_centroids(points, codes, rows, moments, moments.spread, one_thread(), scales)


def _check_underflow(chunk: Any, codes: Codes, model: Model) -> None:
    refuse_underflow(mean_squares(chunk, codes, model))


def _take(chunk: Any, rows: NDArray[np.int64]) -> NDArray[Any]:
    return check_points(chunk, one_thread()).values[rows]
