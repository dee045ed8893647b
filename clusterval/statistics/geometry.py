"""The statistics of one clustering, each computed once however many indices read it."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.clustering import Clustering
from clusterval.inputs.points import Points, check_points
from clusterval.runtime.notices import RowError
from clusterval.runtime.runner import Runner
from clusterval.statistics.distances.bounds import Bounds
from clusterval.statistics.distances.centroids import nearest_centroids
from clusterval.statistics.distances.nearness import Nearness
from clusterval.statistics.groups import Groups, group_rows
from clusterval.statistics.moments import Moments, cluster_moments, radius_sums
from clusterval.statistics.sparse_moments import SparseMoments, sparse_moments
from clusterval.statistics.split import scored_matrix, split_rows

# Scaled mean squared distances under this have lost digits to underflow.
LEAST_SQUARE = 2.0**-900


class Geometry:
    """A clustering, and the runner that computes its statistics on first use."""

    def __init__(self, clustering: Clustering, runner: Runner) -> None:
        self.clustering = clustering
        self.runner = runner
        self._members: Groups | None = None
        self._moments: Moments | None = None
        self._points: Points | None = None
        data = clustering.space.data
        is_euclidean = clustering.space.metric in ("euclidean", "sqeuclidean")
        if is_euclidean and isinstance(data, Points) and data.may_underflow:
            self.moments()  # Refuses what no scale can hold.

    @property
    def points(self) -> Points:
        """The rows of X, or an `UndefinedScoreError` if they cannot be had as a dense array."""
        if self._points is None:
            points, codes = self.clustering.space.points, self.clustering.partition.codes
            if points.may_underflow and codes.min() < 0:  # Rows left out must not set the scale.
                points = check_points(points.values * (codes >= 0)[:, None], self.runner)
            self._points = points
        return self._points

    @property
    def is_sparse(self) -> bool:
        """Whether X is sparse, and too wide and empty to be read as `points`."""
        space = self.clustering.space
        return space.kind == "sparse" and not space.is_nearly_dense

    def sparse_matrix(self) -> Any:
        """A sparse X in float64, with nothing in the rows that are left out."""
        return scored_matrix(self.clustering.space.values, self.clustering.partition.codes)

    @property
    def members(self) -> Groups:
        """The rows of each cluster."""
        if self._members is None:
            self._members = group_rows(self.clustering.partition, self.runner)
        return self._members

    @property
    def scored_rows(self) -> NDArray[np.int64]:
        """The rows that are not left out, in order."""
        return np.flatnonzero(self.clustering.partition.codes >= 0)

    def moments(self, *, skews: bool = False) -> Moments:
        """The Euclidean moments of each cluster. Those of sparse rows have no skews."""
        moments, clustering, runner = self._moments, self.clustering, self.runner
        if self.is_sparse:
            if moments is None:
                rows = split_rows(self.sparse_matrix())
                moments = sparse_moments(rows, clustering, self.members, runner)
                if rows.common.may_underflow:
                    refuse_underflow(self.mean_squares(moments))
        elif moments is None or (skews and moments.skews is None):
            moments = cluster_moments(
                self.points, clustering.partition, runner, clustering.weights, skews=skews
            )
            if self.points.may_underflow:
                refuse_underflow(self.mean_squares(moments))
        self._moments = moments
        return moments

    @cached_property
    def bounds(self) -> Bounds:
        """What the moments say of each cluster's shape."""
        return Bounds(self.moments(skews=True))

    def mean_squares(
        self,
        moments: Moments,
        rows: NDArray[np.int64] | None = None,
        scales: tuple[float, ...] = (),
        points: Points | None = None,
    ) -> Nearness:
        """Nearness under the squared distance. Dense moments are of `points`, by default X's."""
        codes, rows = self.clustering.partition.codes, self.scored_rows if rows is None else rows
        if isinstance(moments, SparseMoments):
            return moments.nearest_centroids(codes, rows, self.runner, scales)
        points = points or self.points
        return nearest_centroids(points, codes, rows, moments, moments.spread, self.runner, scales)

    def scatters(self, q: float) -> NDArray[np.float64]:
        """Each cluster's power mean, of order q, of the distances to its centroid."""
        if q == 2:
            return np.sqrt(self.moments().spread)
        return self._mean_radii() if q == 1 else self._power_mean_radii(q)

    def _mean_radii(self) -> NDArray[np.float64]:
        return self.moments().radius

    def _power_mean_radii(self, q: float) -> NDArray[np.float64]:
        moments, clustering = self.moments(), self.clustering
        codes, scored = clustering.partition.codes, clustering.scored
        if isinstance(moments, SparseMoments):
            radii = moments.radii
        else:
            radii = np.empty(len(codes))
            radius_sums(self.points, codes, moments.parts, self.runner, radii=radii)
        weights = None if clustering.weights is None else clustering.weights[scored]
        return power_means(radii[scored], codes[scored], weights, moments.counts, q)


def power_means(
    values: NDArray[np.float64],
    codes: NDArray[Any],
    weights: NDArray[np.float64] | None,
    counts: NDArray[np.float64],
    q: float,
) -> NDArray[np.float64]:
    """Each cluster's weighted power mean, of order q, of its values."""
    # Powers are taken of shares of the largest value, so that none overflows.
    largest = np.zeros(len(counts))
    np.maximum.at(largest, codes, values)
    with np.errstate(under="ignore"):
        powers = (values / np.where(largest > 0, largest, 1)[codes]) ** q
    if weights is not None:
        powers *= weights
    return largest * (np.bincount(codes, powers, len(counts)) / counts) ** (1 / q)


def refuse_underflow(mean_squares: Nearness) -> None:
    """Refuse rows whose scaled squared distances are too small to trust."""
    if (lost := mean_squares.nearest < LEAST_SQUARE).any():
        raise RowError.at(
            lost.argmax(),
            "the distances around row {row} of X are over 1e190 times smaller than its largest "
            "value, so float64 cannot hold the squares of both; look for a placeholder such as "
            "1e308",
        )
