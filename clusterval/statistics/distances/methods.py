"""The method for each distance."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.points import Points
from clusterval.statistics.distances.angles import unit_rows
from clusterval.statistics.distances.bounds import Bounds
from clusterval.statistics.distances.centroids import nearest_centroids
from clusterval.statistics.distances.nearness import Method, Nearness
from clusterval.statistics.distances.planner import Demand, Planner
from clusterval.statistics.distances.tiles import TileMeasurer
from clusterval.statistics.geometry import Geometry
from clusterval.statistics.moments import Moments, cluster_moments


def method_for(geometry: Geometry) -> Method:
    """Prepare the fastest exact way to find nearness under the geometry's distance."""
    space = geometry.clustering.space
    return METHODS[str(space.metric)](geometry, **space.options)


def euclidean(geometry: Geometry) -> Method:
    """Tiles, for only the clusters that the moments cannot rule out."""
    clustering, runner, points = geometry.clustering, geometry.runner, geometry.points
    codes = clustering.partition.codes
    get_bounds = cache(lambda: Bounds(geometry.moments(skews=True)))

    def bound(rows: NDArray[np.int64]) -> Demand:
        bounds = get_bounds()
        bounds.tighten(points, clustering.weights, geometry.members, len(rows), runner)
        ceilings = bounds.ceilings(points, codes, rows, runner)
        return partial(bounds.demand, points, codes, ceilings=ceilings, runner=runner)

    measurer = TileMeasurer(points, clustering, runner, "euclidean")
    return Planner(clustering, geometry.members, measurer, runner, bound)


def tiled(geometry: Geometry, form: str, p: float = 0) -> Method:
    """Tiles, for every pair."""
    clustering, runner = geometry.clustering, geometry.runner
    measurer = TileMeasurer(geometry.points, clustering, runner, form, p)
    return Planner(clustering, geometry.members, measurer, runner)


@dataclass(frozen=True)
class FromMoments:
    """A mean squared distance is the squared distance to the centroid, plus the spread."""

    geometry: Geometry
    points: Points
    moments: Moments
    scales: tuple[float, ...]
    needs_pairs = False

    def __call__(self, rows: NDArray[np.int64] | None = None) -> Nearness:
        """See `Method`."""
        geometry, moments = self.geometry, self.moments
        codes = geometry.clustering.partition.codes
        rows = geometry.scored_rows if rows is None else rows
        return nearest_centroids(
            self.points, codes, rows, moments, moments.spread, geometry.runner, self.scales
        )


def sqeuclidean(geometry: Geometry) -> Method:
    """From the moments alone."""
    return FromMoments(geometry, geometry.points, geometry.moments(), (geometry.points.scale,) * 2)


def angular(geometry: Geometry, *, centre: bool) -> Method:
    """Half the squared distance between unit rows."""
    partition, runner = geometry.clustering.partition, geometry.runner
    points = unit_rows(geometry.points, partition.codes, runner, centre=centre)
    moments = cluster_moments(points, partition, runner, geometry.clustering.weights)
    return FromMoments(geometry, points, moments, (2.0,))


METHODS: dict[str, Callable[..., Method]] = {
    "euclidean": euclidean,
    "sqeuclidean": sqeuclidean,
    "cosine": partial(angular, centre=False),
    "correlation": partial(angular, centre=True),
    "manhattan": partial(tiled, form="manhattan"),
    "chebyshev": partial(tiled, form="chebyshev"),
    "minkowski": partial(tiled, form="minkowski", p=2),
}
