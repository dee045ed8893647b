"""A distance, as the kernels of Dunn and DBCV measure it."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.points import Points
from clusterval.runtime.notices import UndefinedScoreError
from clusterval.statistics.distances.angles import PARALLEL, unit_rows
from clusterval.statistics.geometry import Geometry

# The metrics that are a multiple of a power of the squared Euclidean distance.
SQUARED_FAMILY = ("sqeuclidean", "euclidean", "cosine", "correlation")


class Gauge(NamedTuple):
    """The user's distance is a multiple of what the kernels measure, or of its square root."""

    points: Points
    form: str
    p: float = 0.0
    rooted: bool = False
    zero: float = 0.0
    """Measurements up to this count as 0."""

    def distances(self, measured: NDArray[np.float64]) -> NDArray[np.float64]:
        """The user's distances, up to one common factor."""
        measured = np.where(measured > self.zero, measured, 0)
        return np.sqrt(measured) if self.rooted else measured


def gauge_for(geometry: Geometry, index: str, supported: Collection[str]) -> Gauge:
    """How to measure the geometry's distance, if the index supports it."""
    space, codes = geometry.clustering.space, geometry.clustering.partition.codes
    metric = space.metric if isinstance(space.metric, str) else "a function"
    if metric not in supported:
        raise UndefinedScoreError(
            f"{index} does not take {metric} as its metric; use one of {', '.join(supported)}"
        )
    if "w" in space.options:
        raise UndefinedScoreError(f"{index} takes no feature weights w; scale the columns of X")
    if metric in ("cosine", "correlation"):
        points = unit_rows(geometry.points, codes, geometry.runner, centre=metric == "correlation")
        return Gauge(points, "sqeuclidean", zero=PARALLEL)
    if metric in SQUARED_FAMILY:
        return Gauge(geometry.points, "sqeuclidean", rooted=metric == "euclidean")
    return Gauge(geometry.points, metric, space.options.get("p", 0.0))
