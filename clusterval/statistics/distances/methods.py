"""The method for each family of distances."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.gaps import GappedPoints
from clusterval.inputs.matrix import DistanceMatrix
from clusterval.inputs.metrics import DISTANCES
from clusterval.inputs.points import TOP_EXPONENT, Points
from clusterval.statistics.distances import transforms
from clusterval.statistics.distances.angles import as_angular, sparse_unit_rows, unit_rows
from clusterval.statistics.distances.calls import by_function, by_scipy
from clusterval.statistics.distances.given import read_matrix
from clusterval.statistics.distances.mending import mend
from clusterval.statistics.distances.nearness import Method, Nearness
from clusterval.statistics.distances.panels import PanelMeasurer
from clusterval.statistics.distances.planner import Demand, Measurer, Planner
from clusterval.statistics.distances.sweeps import sweep_cost, sweep_features
from clusterval.statistics.distances.tiles import TileMeasurer
from clusterval.statistics.geometry import Geometry
from clusterval.statistics.moments import Moments, cluster_moments
from clusterval.statistics.sparse_moments import sparse_moments
from clusterval.statistics.split import SplitRows, split_rows, with_values

Rows = NDArray[np.int64] | None

# A sparse row whose mean distances are under this share of its own size has lost too many digits.
CANCELLED = 2.0**-10


def method_for(geometry: Geometry) -> Method:
    """Prepare the fastest exact way to find nearness under the geometry's distance."""
    space = geometry.clustering.space
    if not isinstance(space.metric, str):
        return by_function(geometry)
    family = DISTANCES[space.metric].family
    if "w" not in space.options:
        return FAMILIES[family](geometry, space.metric)
    if space.options.get("p", 1) < 1:
        return transforms.weighted_terms(geometry)
    if family == "norm":
        return transforms.Transformed(geometry, transforms.weighted(geometry), method_for)
    if space.metric in transforms.ANCHORED:
        return method_for(transforms.weighted(geometry).geometry_like(geometry))
    return by_scipy(geometry)


@dataclass(frozen=True)
class Linear:
    """A `Method` that takes no pass over the pairs."""

    find: Callable[[Rows], Nearness]
    needs_pairs = False

    def __call__(self, rows: Rows = None) -> Nearness:
        """See `Method`."""
        return self.find(rows)

    @classmethod
    def all_at_once(cls, find: Callable[[], Nearness]) -> "Linear":
        """For a method that finds some rows no sooner than all of them."""
        once = cache(find)
        return cls(lambda rows: find() if rows is None else once())


def norm(geometry: Geometry, name: str) -> Method:
    """The Minkowski distances, and the square of the Euclidean."""
    space = geometry.clustering.space
    if name == "sqeuclidean":
        moments = geometry.moments()
        return Linear(partial(geometry.mean_squares, moments, scales=(moments.scale,) * 2))
    if name == "manhattan" or space.values.shape[1] == 1:
        return separable(geometry, "manhattan")
    p = space.options.get("p", 0)
    if geometry.is_sparse:
        # Under 2 ** -1, no power of a difference overflows.
        rows = split_rows(geometry.sparse_matrix(), -1 if p else TOP_EXPONENT["float64"])
        if name == "euclidean" and rows.common.may_underflow:
            geometry.moments()  # Refuses what no scale can hold.
        return _planned(geometry, _panels(geometry, rows, (rows.scale,), name, p))
    if name == "euclidean":
        return euclidean(geometry)
    # A root of order under 1 magnifies rounding, and can leave the range of float32.
    points = replace(geometry.points, precision="float64") if 0 < p < 1 else geometry.points
    return _planned(geometry, TileMeasurer(points, geometry.clustering, geometry.runner, name, p))


def euclidean(geometry: Geometry) -> Method:
    """Tiles, for only the clusters that the moments cannot rule out."""
    clustering, runner, points = geometry.clustering, geometry.runner, geometry.points
    codes = clustering.partition.codes

    def bound(rows: NDArray[np.int64]) -> Demand:
        bounds = geometry.bounds
        bounds.tighten(points, clustering.weights, geometry.members, len(rows), runner)
        ceilings = bounds.ceilings(points, codes, rows, runner)
        return partial(bounds.demand, points, codes, ceilings=ceilings, runner=runner)

    measurer = TileMeasurer(points, clustering, runner, "euclidean")
    return Planner(clustering, geometry.members, measurer, runner, bound)


def separable(geometry: Geometry, name: str) -> Method:
    """Manhattan and Hamming: a feature at a time, unless clusters are so small that pairs win."""
    clustering, runner, hamming = geometry.clustering, geometry.runner, name == "hamming"
    measurer: Measurer
    if geometry.is_sparse:
        rows = split_rows(geometry.sparse_matrix(), None if hamming else TOP_EXPONENT["float64"])
        measurer = _panels(geometry, rows, (), name)
    else:
        points = geometry.points
        points = Points(points.values, is_copy=points.is_copy) if hamming else points
        rows, measurer = SplitRows.of_dense(points), TileMeasurer(points, clustering, runner, name)
    measurer.scales = (rows.width if hamming else rows.scale,)
    n, k = float(clustering.partition.sizes.sum()), len(clustering.counts)
    if n * n * measurer.pair_cost / (1 if n < measurer.row_cost * k else 2) < sweep_cost(rows, k):
        return _planned(geometry, measurer)

    def find() -> Nearness:
        found = sweep_features(rows, clustering, runner, measurer.scales, hamming=hamming)
        if rows.rare.n_features and not hamming:
            sizes = rows.rare.matrix(np.abs(rows.rare.values)).sum(axis=1)
            lost = np.flatnonzero(np.maximum(found.own, found.nearest) < CANCELLED * sizes)
            found.own[(clustering.partition.sizes == 1).take(clustering.partition.codes)] = 0
            if len(lost):
                mend(found, _planned(geometry, measurer)(lost), lost)
        return found

    return Linear.all_at_once(find)


def angular(geometry: Geometry, name: str) -> Method:
    """Half the squared distance between unit rows."""
    clustering, runner, centre = geometry.clustering, geometry.runner, name == "correlation"
    codes, points = clustering.partition.codes, None
    moments: Moments
    if geometry.is_sparse:
        split = sparse_unit_rows(geometry.sparse_matrix(), codes, centre=centre)
        moments = sparse_moments(split, clustering, geometry.members, runner)
    else:
        points = unit_rows(geometry.points, codes, runner, centre=centre)
        moments = cluster_moments(points, clustering.partition, runner, clustering.weights)

    return Linear(lambda rows: as_angular(geometry.mean_squares(moments, rows, points=points)))


def whitened(geometry: Geometry, name: str) -> Method:
    """The Euclidean distance, on transformed features."""
    transform = transforms.standardized if name == "seuclidean" else transforms.whitened
    return transforms.Transformed(geometry, transform(geometry), method_for)


def ratio(geometry: Geometry, name: str) -> Method:
    """Distances that have no units, and are measured pair by pair."""
    is_boolean = DISTANCES[name].family == "boolean"
    if geometry.is_sparse:
        matrix = geometry.sparse_matrix()
        if is_boolean:
            rows = split_rows(with_values(matrix, np.ones(matrix.nnz)), None)
        else:
            rows = split_rows(matrix)
    else:
        rows = SplitRows.of_dense(Points(geometry.points.values) if is_boolean else geometry.points)
    return _planned(geometry, _panels(geometry, rows, (), name))


def haversine(geometry: Geometry, name: str) -> Method:
    """Angles on the sphere."""
    is_scored = geometry.clustering.partition.codes >= 0
    angles = np.where(is_scored[:, None], geometry.points.values.astype(np.float64), 0)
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
    return _planned(geometry, _panels(geometry, rows, (), name))


def gapped(geometry: Geometry, name: str) -> Method:
    """The Euclidean distance over the features that both rows have, scaled up to all of them."""
    data = geometry.clustering.space.data
    assert isinstance(data, GappedPoints)
    rows = SplitRows.of_dense(data.scaled_for(geometry.clustering.partition.codes >= 0))
    return _planned(geometry, _panels(geometry, rows, (rows.scale,), name))


def precomputed(geometry: Geometry, name: str) -> Method:
    """Checking the matrix reads all of it, so every row is scored on the way."""
    data = geometry.clustering.space.data
    assert isinstance(data, DistanceMatrix)
    return Linear.all_at_once(partial(read_matrix, data, geometry.clustering, geometry.runner))


def _panels(
    geometry: Geometry, rows: SplitRows, scales: tuple[float, ...], form: str, p: float = 0
) -> Measurer:
    return PanelMeasurer(rows, geometry.clustering, geometry.runner, scales, form, p)


def _planned(geometry: Geometry, measurer: Measurer) -> Method:
    return Planner(geometry.clustering, geometry.members, measurer, geometry.runner)


FAMILIES: dict[str, Callable[[Geometry, str], Method]] = {
    "norm": norm,
    "count": separable,
    "angle": angular,
    "whitened": whitened,
    "ratio": ratio,
    "boolean": ratio,
    "sphere": haversine,
    "gapped": gapped,
    "scipy": lambda geometry, name: by_scipy(geometry),
    "precomputed": precomputed,
}
