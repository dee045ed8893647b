"""X in chunks, and the statistics of a clustering of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Self

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from clusterval._dask import moments as passes
from clusterval._dask.chunks import Chunks, as_source, cut_like
from clusterval._dask.estimate import ChunkedRows
from clusterval._dask.labels import ChunkedPartition
from clusterval._dask.moments import GlobalMoments, mean_squares
from clusterval._dask.row_scores import ChunkedRowScores, mean_of, scoring_tasks
from clusterval._dask.tasks import Scheduler, Task, merged, on_rows, shared, task
from clusterval._inputs.containers import is_dask, unsupported
from clusterval._inputs.metrics import DISTANCES, check_metric, distance_of
from clusterval._inputs.partition import Clustering
from clusterval._inputs.points import as_matrix, check_points, is_sparse
from clusterval._runtime.threads import Runner, one_thread
from clusterval._stats.clusters import refuse_underflow
from clusterval._stats.distances.means import Formula
from clusterval._stats.moments import Moments
from clusterval._stats.row_scores import RowScores
from clusterval._stats.sampling import Population
from clusterval.typing import Codes, Floats, Integers, Metric


@dataclass(frozen=True, eq=False)
class ChunkedData:
    """The `Data` of rows in chunks. Their values are checked by the first pass over them."""

    chunks: Chunks
    metric: Metric
    d: int
    scheduler: Scheduler
    options: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, X: Any, runner: Runner, metric: Metric = "euclidean", **options: Any) -> Self:
        """Check the metric and the shape of X, which may also be in memory."""
        name, options = check_metric(metric, options)
        if not distance_of(name).on_dask:
            usable = ", ".join(name for name, distance in DISTANCES.items() if distance.on_dask)
            raise unsupported(f"metric={metric!r}", f"use one of {usable}")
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
        chunks = Chunks.of(X, scheduler := Scheduler(runner.n_jobs))
        if not chunks.pieces:
            as_matrix([])
        return cls(chunks, name, X.shape[1] if X.ndim == 2 else 1, scheduler)

    @property
    def n(self) -> int:
        """The number of rows."""
        return sum(self.chunks.lengths)

    def take(self, rows: Integers) -> NDArray[Any]:
        """A few rows, given in rising order."""
        starts, pieces = self.chunks.starts, self.chunks.pieces
        wanted = zip(starts, pieces, np.split(rows, rows.searchsorted(starts[1:])), strict=True)
        taken = [on_rows(_take, start, piece, here - start) for start, piece, here in wanted]
        return np.concatenate(self.scheduler.gather(taken))

    def shared(self) -> Self:
        """Nothing is kept between labelings."""
        return self


class ChunkedStatistics:
    """The `Statistics` of a clustering in chunks. Each takes a pass over them."""

    def __init__(
        self, data: ChunkedData, clustering: Clustering[ChunkedPartition], runner: Runner
    ) -> None:
        self.data, self.clustering, self.runner = data, clustering, runner
        self.chunks, self.scheduler, partition = data.chunks, data.scheduler, clustering.partition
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
    def model(self) -> GlobalMoments:
        """Centroids and spreads, from the first pass."""
        found = self.total(passes.merge_moments, partial(passes.chunk_moments, is_angular=False))
        model: GlobalMoments = found.model()
        if found.may_underflow:
            self.total(len, _check_underflow, model)
        return model

    @cached_property
    def full_model(self) -> GlobalMoments:
        """All the moments, from a second pass."""
        return passes.with_radii(self.model, self.total(sum, passes.sum_radii, self.model))

    @cached_property
    def angular_model(self) -> GlobalMoments:
        """Centroids and spreads of the rows at unit length."""
        return self.total(
            passes.merge_moments, partial(passes.chunk_moments, is_angular=True)
        ).model()

    def moments(self, *, skews: bool = False, squares_only: bool = False) -> Moments:
        """See `Statistics`. Without `skews`, the radii and fourth moments are NaN."""
        return (self.full_model if skews else self.model).moments

    def scatters(self, q: float) -> Floats:
        """See `Statistics`."""
        if q in (1, 2):
            return (
                self.full_model.moments.mean_radius
                if q == 1
                else np.sqrt(self.moments().mean_sq_radius)
            )
        return self.total(partial(passes.merge_norms, q), passes.radius_norms, self.model, q)[1]

    @property
    def metric_model(self) -> GlobalMoments:
        """The moments of the rows as the distance reads them."""
        return (
            self.angular_model if distance_of(self.data.metric).measures == "angle" else self.model
        )

    @property
    def needs_pairs(self) -> bool:
        """Whether mean distances take more than the moments."""
        return distance_of(self.data.metric).extremes == "rooted"

    def score_rows(self, formula: Formula) -> RowScores:
        """See `Statistics`."""
        return ChunkedRowScores(self, *scoring_tasks(self, formula))

    def mean_score(self, formula: Formula, ranks: Integers | None = None) -> float:
        """See `Statistics`."""
        if ranks is not None:
            raise unsupported("sample_size", "use estimate_silhouette, which is more precise")
        return mean_of(self, scoring_tasks(self, formula)[0])

    def population(self, formula: Formula) -> Population:
        """See `Statistics`."""
        return ChunkedRows(self, formula)


def _check_underflow(chunk: Any, codes: Codes, model: GlobalMoments) -> None:
    refuse_underflow(mean_squares(chunk, codes, model))


def _take(chunk: Any, rows: Integers) -> NDArray[Any]:
    return check_points(chunk, one_thread()).take(rows)
