"""The fastest exact way to find mean distances, for each distance.

A row of `DISTANCES` names its function here. Each takes a clustering's statistics and returns a
`Method`: either a formula that needs no pairs, or a `Planner` with a measurer.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from clusterval._inputs.data import DistanceMatrix
from clusterval._inputs.mixed import MixedPoints
from clusterval._inputs.points import TOP_EXPONENT, IncompletePoints, Points
from clusterval._stats.distances import transforms
from clusterval._stats.distances.angles import as_angular, sparse_unit_rows
from clusterval._stats.distances.by_pairs import ByPairs
from clusterval._stats.distances.means import MeanDistances, Method, overwrite_rows
from clusterval._stats.distances.precomputed import read_matrix
from clusterval._stats.distances.python_metric import by_function as by_function
from clusterval._stats.distances.python_metric import by_scipy
from clusterval._stats.distances.sorted_features import scan_cost, scan_sorted_features
from clusterval._stats.distances.transforms import Transformed
from clusterval._stats.moments import Moments, cluster_moments
from clusterval._stats.sparse_moments import sparse_moments
from clusterval._stats.sparse_rows import SplitRows, split_rows, with_values
from clusterval.typing import Codes, Floats, Integers, Mask

if TYPE_CHECKING:
    from clusterval._stats.clusters import ClusterStatistics

# A sparse row whose mean distances are under this share of its own size has lost too many digits.
CANCELLED = 2.0**-10


def method_for(statistics: ClusterStatistics) -> Method:
    """Look up the data's distance, after moving any feature weights `w` into the features."""
    data, distance = statistics.data, statistics.data.distance
    if "w" not in data.options or callable(data.metric):
        return globals()[distance.method](statistics)
    if distance.weighting == "scipy":
        return by_scipy(statistics)
    if data.options.get("p", 1) < 1:
        return _weighted_terms(statistics)
    if distance.weighting == "stretch":
        return Transformed(statistics, transforms.weighting)
    stretched = statistics.shared(
        "stretched", lambda: statistics.like_data(transforms.weighting(statistics).data())
    )
    return statistics.on(stretched).method


@dataclass(frozen=True)
class Linear:
    """A `Method` that takes no pass over the pairs."""

    find: Callable[[Integers | None], MeanDistances]
    needs_pairs = False
    by_pairs = None

    def __call__(self, rows: Integers | None = None) -> MeanDistances:
        return self.find(rows)

    @classmethod
    def all_at_once(cls, find: Callable[[], MeanDistances]) -> Linear:
        """For a method that can only measure all the rows. Requests for some share one result."""
        once = cache(find)
        return cls(lambda rows: find() if rows is None else once())


def euclidean(statistics: ClusterStatistics) -> Method:
    """Pair by pair, for only the clusters that the moments cannot rule out."""
    if statistics.is_sparse or statistics.data.d == 1:
        return minkowski(statistics)
    points = statistics.points
    return _by_pairs(statistics, points, (points.scale,))


def squared_euclidean(statistics: ClusterStatistics) -> Method:
    """The squared distance to the centroid, plus the cluster's mean squared radius."""
    moments = statistics.moments()
    return Linear(partial(statistics.mean_squares, moments, scales=(moments.scale,) * 2))


def minkowski(statistics: ClusterStatistics) -> Method:
    """Any norm of the difference, pair by pair. On a line they are all the Manhattan distance."""
    data, p = statistics.data, statistics.data.options.get("p", 0)
    if data.d == 1:
        return manhattan(statistics)
    if statistics.is_sparse:
        # Under 2 ** -1, no power of a difference overflows.
        rows = statistics.split_rows(-1 if p else TOP_EXPONENT["float64"])
        if data.distance.extremes == "rooted" and rows.common.may_underflow:
            statistics.moments()  # Raises if the squares would underflow.
        return _by_pairs(statistics, rows, (rows.scale,))
    # A root of order under 1 magnifies rounding, and can leave the range of float32.
    points = replace(statistics.points, precision="float64") if 0 < p < 1 else statistics.points
    return _by_pairs(statistics, points, (points.scale,))


def manhattan(statistics: ClusterStatistics) -> Method:
    """A sum over features, so each feature can be sorted and scanned by itself."""
    rows = statistics.split_rows()
    return _by_feature(statistics, rows, "manhattan", (rows.scale,))


def hamming(statistics: ClusterStatistics) -> Method:
    """The share of features that differ, which is a sum over features too."""
    rows = statistics.split_rows(top=None)
    return _by_feature(statistics, rows, "hamming", (rows.width,))


def gower(statistics: ClusterStatistics) -> Method:
    """A weighted mean of Manhattan and Hamming terms. Missing values give each pair its own."""
    table, is_scored = statistics.data.rows, statistics.clustering.partition.codes >= 0
    assert isinstance(table, MixedPoints)
    ranges = statistics.shared("ranges", partial(table.ranges, is_scored))
    factors = np.array([table.weights / ranges, table.weights])
    rows = SplitRows.of_dense(Points(table.values))
    if np.isnan(table.values.sum(axis=1)[is_scored]).any():
        return _by_pairs(statistics, rows, (), factors)
    return _by_feature(statistics, rows, "gower", (), factors, table.is_category)


def angular(statistics: ClusterStatistics) -> Method:
    """Cosine and correlation: half the squared distance between rows of unit length."""
    clustering, runner, points = statistics.clustering, statistics.runner, None
    moments: Moments
    if statistics.is_sparse:
        codes, centre = clustering.partition.codes, statistics.data.distance.centres_rows
        split = statistics.shared(
            "unit rows", lambda: sparse_unit_rows(statistics.sparse_matrix(), codes, centre=centre)
        )
        moments = sparse_moments(split, clustering, statistics.members, runner)
    else:
        points = statistics.unit_rows()
        moments = cluster_moments(points, clustering.partition, runner, clustering.weights)
    return Linear(lambda rows: as_angular(statistics.mean_squares(moments, rows, points=points)))


def standardized(statistics: ClusterStatistics) -> Method:
    """The Euclidean distance, with each feature over its standard deviation."""
    return Transformed(statistics, transforms.standardizing)


def mahalanobis(statistics: ClusterStatistics) -> Method:
    """The Euclidean distance, on features whose covariance is the identity."""
    return Transformed(statistics, transforms.whitening)


def ratio(statistics: ClusterStatistics) -> Method:
    """Bray-Curtis and Canberra, which are ratios and so have no units, pair by pair."""
    return _by_pairs(statistics, statistics.split_rows(), ())


def boolean(statistics: ClusterStatistics) -> Method:
    """Distances between the sets of features that are not 0, pair by pair."""
    if not statistics.is_sparse:
        return _by_pairs(statistics, statistics.split_rows(top=None), ())
    matrix = statistics.sparse_matrix()
    return _by_pairs(statistics, split_rows(with_values(matrix, np.ones(matrix.nnz)), None), ())


def haversine(statistics: ClusterStatistics) -> Method:
    """Angles on the sphere."""
    is_scored = statistics.clustering.partition.codes >= 0
    angles = np.where(is_scored[:, None], statistics.points.values.astype(np.float64), 0)
    for column, (angle, limit) in enumerate(
        [("latitude", math.pi / 2), ("longitude", 2 * math.pi)]
    ):
        row = np.abs(angles[:, column]).argmax()
        if abs(angles[row, column]) > limit * (1 + 1e-6):  # Room for a pole that was rounded.
            raise ValueError(
                f"metric='haversine' needs latitude and then longitude in radians, but row {row} "
                f"has a {angle} of {angles[row, column]:g}. If X is in degrees, pass "
                "numpy.radians(X); if longitude comes first, swap the columns"
            )
    rows = SplitRows.of_dense(Points(np.column_stack([angles, np.cos(angles[:, 0])])))
    return _by_pairs(statistics, rows, ())


def incomplete(statistics: ClusterStatistics) -> Method:
    """The Euclidean distance over the features that both rows have, scaled up to all of them."""
    points = statistics.data.rows
    assert isinstance(points, IncompletePoints)
    rows = SplitRows.of_dense(points.scaled_for(statistics.clustering.partition.codes >= 0))
    return _by_pairs(statistics, rows, (rows.scale,))


def jensen_shannon(statistics: ClusterStatistics) -> Method:
    """Between rows of proportions, through scipy."""
    return by_scipy(statistics, is_shares=True)


def precomputed(statistics: ClusterStatistics) -> Method:
    """Checking the matrix reads all of it, so every row is scored on the way."""
    matrix = statistics.data.rows
    assert isinstance(matrix, DistanceMatrix)
    return Linear.all_at_once(
        partial(read_matrix, matrix, statistics.clustering, statistics.runner)
    )


def _by_pairs(
    statistics: ClusterStatistics,
    rows: Points | SplitRows,
    scales: tuple[float, ...],
    factors: Floats | None = None,
    form: str | None = None,
) -> Method:
    if isinstance(rows, Points):
        rows = statistics.row_major(rows)
    elif isinstance(statistics.data.rows, Points):
        rows = replace(rows, common=statistics.row_major(rows.common))
    return ByPairs(statistics, rows, form or str(statistics.data.metric), scales, factors)


def _by_feature(
    statistics: ClusterStatistics,
    rows: SplitRows,
    form: str,
    scales: tuple[float, ...],
    factors: Floats | None = None,
    is_category: Mask | None = None,
) -> Method:
    """Scan sorted features, unless clusters are so small that pairs are quicker.

    `factors` and `is_category` are for Gower's distance: see `Pairs` and `SortedFeatures`.
    """
    clustering, runner, is_hamming = statistics.clustering, statistics.runner, form == "hamming"
    is_general = statistics.is_sparse or factors is not None
    planner = ByPairs(statistics, rows if is_general else rows.common, form, scales, factors)
    shares = None if factors is None else factors[0] / factors[1].sum()
    measurer = planner.measurer
    n, k = float(clustering.partition.sizes.sum()), len(clustering.counts)
    if n * n * measurer.pair_cost / (1 if n < measurer.row_cost * k else 2) < scan_cost(rows, k):
        return _by_pairs(statistics, planner.rows, scales, factors, form)

    def find() -> MeanDistances:
        orders: dict[int, Codes] | None = (
            None if statistics.data.prepared is None else statistics.shared("orders", dict)
        )
        means = scan_sorted_features(
            rows,
            clustering,
            runner,
            scales,
            hamming=is_hamming,
            orders=orders,
            factors=shares,
            is_category=is_category,
        )
        if rows.rare.n_features and not is_hamming:
            sizes = rows.rare.matrix(np.abs(rows.rare.values)).sum(axis=1)
            lost = np.flatnonzero(np.maximum(means.own, means.nearest) < CANCELLED * sizes)
            means.own[(clustering.partition.sizes == 1).take(clustering.partition.codes)] = 0
            if len(lost):
                overwrite_rows(means, planner(lost), lost)
        return means

    return Linear.all_at_once(find)


def _weighted_terms(statistics: ClusterStatistics) -> Method:
    """Minkowski of order under 1, with each weight applied after the difference is taken.

    Such a power magnifies the rounding of a small difference, and w ** (1 / p) can underflow.
    """
    w, p, rows = statistics.data.options["w"], statistics.data.options["p"], statistics.split_rows()
    factors = (w if rows.columns is None else w[rows.columns]) / w.max()
    # The distances' common factor is applied as two roots, since it may be out of range itself.
    root = 2.0 ** np.clip(-np.log2(w.max()) / (2 * p), -1022, 1023)
    return _by_pairs(statistics, rows, (rows.scale, root, root), factors)
