"""The statistics of one clustering, each computed once however many indices read it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.data import MetricData
from clusterval._inputs.partition import Clustering, Partition
from clusterval._inputs.points import TOP_EXPONENT, Points, SparsePoints, check_points
from clusterval._kernels.arguments import Groups, Pairs
from clusterval._runtime.messages import RowError
from clusterval._runtime.threads import Runner
from clusterval._stats.distances import measurers
from clusterval._stats.distances.angles import check_unit_rows, unit_rows
from clusterval._stats.distances.means import Formula, MeanDistances, Method
from clusterval._stats.distances.planner import Measurer
from clusterval._stats.distances.pruning import Bounds
from clusterval._stats.distances.select import method_for
from clusterval._stats.groups import group_rows
from clusterval._stats.moments import Moments, cluster_moments, nearest_centroids, radius_sums
from clusterval._stats.row_scores import RowScores, RowScoresInMemory, weighted_mean
from clusterval._stats.sampling import Population, RowsInMemory
from clusterval._stats.sparse_moments import SparseMoments, sparse_moments
from clusterval._stats.sparse_rows import SplitRows, scored_matrix, split_rows
from clusterval.exceptions import UndefinedScoreError
from clusterval.typing import Floats, Integers

Value = TypeVar("Value")

# Scaled mean squared distances under this have lost digits to underflow.
LEAST_SQUARE = 2.0**-900


class ClusterStatistics:
    """The `Statistics` of a clustering in memory. Each is computed on first use."""

    def __init__(
        self,
        data: MetricData,
        clustering: Clustering[Partition],
        runner: Runner,
        measurer_for: Callable[..., Measurer] = measurers.measurer_for,
    ) -> None:
        self.data, self.clustering, self.runner = data, clustering, runner
        self.measurer_for = measurer_for
        """Makes whatever measures pairs. Another device needs only another such function."""
        self._members: Groups | None = None
        self._moments: Moments | None = None
        self._points: Points | None = None
        self._splits: dict[int | None, SplitRows] = {}
        self._bounds: Bounds | None = None
        self._method: Method | None = None
        takes_squares = data.distance.measures == "length" and data.distance.extremes != "direct"
        if takes_squares and isinstance(data.rows, Points) and data.rows.may_underflow:
            self.moments()  # Raises if the squares would underflow.

    def on(self, data: MetricData) -> "ClusterStatistics":
        """The same clustering, of transformed rows."""
        return ClusterStatistics(data, self.clustering, self.runner, self.measurer_for)

    def like_data(self, data: MetricData) -> MetricData:
        """`data`, set to keep what is prepared from it for other labelings, if X does."""
        return data if self.data.prepared is None else data.shared()

    def shared(self, name: str, make: Callable[[], Value], *, by_any: bool = False) -> Value:
        """Cache `make()` for labelings that leave out the same rows, or for all if `by_any`."""
        if (prepared := self.data.prepared) is None:
            return make()
        left_out = b"" if by_any else np.packbits(self.clustering.partition.codes < 0).tobytes()
        if name not in prepared or prepared[name][0] != left_out:
            prepared.pop(name, None)  # So that two are never held at once.
            prepared[name] = left_out, make()
        return prepared[name][1]

    @property
    def points(self) -> Points:
        """The rows of X, or an `UndefinedScoreError` if they cannot be had as a dense array."""
        if self._points is None:
            points, codes = self.data.points, self.clustering.partition.codes
            if points.may_underflow and codes.min() < 0:  # Rows left out must not set the scale.
                points = check_points(points.values * (codes >= 0)[:, None], self.runner)
            self._points = points
        return self._points

    def row_major(self, points: Points | None = None) -> Points:
        """`self.points`, or another reading of their array, laid out for measuring pairs.

        That jumps between rows, which is several times slower if each is spread over columns.
        """
        points, own = points or self.points, self.points
        if points.stored is not own.stored or (turned := own.turned) is None:
            return points
        return turned if points is own else replace(points, stored=turned.stored)

    def unit_rows(self) -> Points:
        """The rows of X, to be read at unit length."""
        points, centre = self.points, self.data.distance.centres_rows
        make = partial(unit_rows, points, self.runner, centre=centre)
        units = self.shared("unit rows", make, by_any=points is self.data.points)
        return check_unit_rows(units, self.clustering.partition.codes, centre=centre)

    @property
    def is_sparse(self) -> bool:
        """Whether X is sparse, and too wide and empty to be read as `points`."""
        return isinstance(self.data.rows, SparsePoints) and not self.data.is_nearly_dense

    def sparse_matrix(self) -> Any:
        """A sparse X in float64, with nothing in the rows that are left out."""
        return scored_matrix(self.data.values, self.clustering.partition.codes)

    def split_rows(self, top: int | None = TOP_EXPONENT["float64"]) -> SplitRows:
        """X for the general kernel. Sparse rows are scaled to under 2 ** top; None scales none."""
        if self.is_sparse:
            if top not in self._splits:
                self._splits[top] = self.shared(
                    f"split {top}", lambda: split_rows(self.sparse_matrix(), top)
                )
            return self._splits[top]
        points = self.points
        return SplitRows.of_dense(
            Points(points.stored, is_copy=points.is_copy) if top is None else points
        )

    @property
    def members(self) -> Groups:
        """The rows of each cluster."""
        if self._members is None:
            self._members = group_rows(self.clustering.partition, self.runner)
        return self._members

    @property
    def scored_rows(self) -> Integers:
        """The rows that are not left out, in order."""
        return np.flatnonzero(self.clustering.partition.codes >= 0)

    def moments(self, *, skews: bool = False, squares_only: bool = False) -> Moments:
        """The Euclidean moments of each cluster. Those of sparse rows have no skews."""
        if self.data.is_category is not None:
            raise UndefinedScoreError("this needs the means of features, but X holds categories")
        moments, clustering, runner = self._moments, self.clustering, self.runner
        if self.is_sparse:
            if moments is None:
                rows = self.split_rows()
                moments = sparse_moments(rows, clustering, self.members, runner)
                if rows.common.may_underflow:
                    refuse_underflow(self.mean_squares(moments))
        elif moments is None or (skews and moments.skews is None):
            moments = cluster_moments(
                self.points,
                clustering.partition,
                runner,
                clustering.weights,
                skews=skews,
                squares_only=squares_only,
            )
            if self.points.may_underflow:
                refuse_underflow(self.mean_squares(moments))
        if not squares_only:
            self._moments = moments
        return moments

    def bounds(self, n_queries: int = 0) -> Bounds:
        """Bounds on mean distances to each cluster, tightened as far as `n_queries` rows repay."""
        if self._bounds is None:
            self._bounds = Bounds(self.moments(skews=True))
        if n_queries:
            self._bounds.tighten(
                self.row_major(), self.clustering.weights, self.members, n_queries, self.runner
            )
        return self._bounds

    @property
    def method(self) -> Method:
        """Call it for the mean distances of some rows, or by default of all."""
        if self._method is None:
            self._method = method_for(self)
        return self._method

    def score_rows(self, formula: Formula) -> RowScores:
        """See `Statistics`."""
        return RowScoresInMemory(self.clustering, self.method(), formula)

    def mean_score(self, formula: Formula, ranks: Integers | None = None) -> float:
        """See `Statistics`."""
        if ranks is not None:
            return RowsInMemory(self, formula).sample_mean(ranks)
        clustering, scored = self.clustering, self.clustering.partition.scored
        scores = formula(
            self.method().at(scored), clustering.partition.codes[scored], clustering.sizes
        )
        return weighted_mean(clustering, scores)

    def population(self, formula: Formula) -> Population:
        """See `Statistics`."""
        return RowsInMemory(self, formula)

    def mean_squares(
        self,
        moments: Moments,
        rows: Integers | None = None,
        scales: tuple[float, ...] = (),
        points: Points | None = None,
    ) -> MeanDistances:
        """Mean squared distances to clusters, from the moments of `points` (by default, X)."""
        codes, rows = self.clustering.partition.codes, self.scored_rows if rows is None else rows
        if isinstance(moments, SparseMoments):
            pairs: Pairs[Any] = Pairs(moments.rows, moments.centres, "sqeuclidean")
        else:
            pairs = moments.to_centroids(points or self.points)
        return nearest_centroids(pairs, codes, rows, moments.mean_sq_radius, self.runner, scales)

    def scatters(self, q: float) -> Floats:
        """Shape (k,): the power mean, of order q, of each cluster's distances to its centroid."""
        if q == 2:
            return np.sqrt(self.moments().mean_sq_radius)
        return self.moments().mean_radius if q == 1 else self._power_mean_radii(q)

    def _power_mean_radii(self, q: float) -> Floats:
        moments, clustering = self.moments(), self.clustering
        codes, scored = clustering.partition.codes, clustering.partition.scored
        if isinstance(moments, SparseMoments):
            radii = moments.radii
        else:
            radii = np.empty(len(codes))
            radius_sums(self.points, codes, moments.centroid_hi_lo, self.runner, radii=radii)
        weights = None if clustering.weights is None else clustering.weights[scored]
        return power_means(radii[scored], codes[scored], weights, moments.counts, q)


def power_means(
    values: Floats, codes: NDArray[Any], weights: Floats | None, counts: Floats, q: float
) -> Floats:
    """Shape (k,): each cluster's weighted power mean, of order q, of one value a row."""
    # Powers are taken of shares of the largest value, so that none overflows.
    largest = np.zeros(len(counts))
    np.maximum.at(largest, codes, values)
    with np.errstate(under="ignore"):
        powers = (values / np.where(largest > 0, largest, 1)[codes]) ** q
    if weights is not None:
        powers *= weights
    return largest * (np.bincount(codes, powers, len(counts)) / counts) ** (1 / q)


def refuse_underflow(mean_squares: MeanDistances) -> None:
    """Refuse rows whose scaled squared distances are too small to trust."""
    if (lost := mean_squares.nearest < LEAST_SQUARE).any():
        raise RowError.at(
            lost.argmax(),
            "the distances around row {row} of X are over 1e190 times smaller than its largest "
            "value, so float64 cannot hold the squares of both; look for a placeholder such as "
            "1e308",
        )
