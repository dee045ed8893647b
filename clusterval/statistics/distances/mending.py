"""Puts right the rows that a fast method found with too few digits."""

import math

import numpy as np
from numpy.typing import NDArray

from clusterval.statistics.distances.nearness import Nearness


def mend(found: Nearness, again: Nearness, rows: NDArray[np.int64]) -> None:
    """Overwrite some rows with a second measurement, which may have other scales."""
    units = math.prod(old / new for old, new in zip(found.scales, again.scales, strict=True))
    found.own[rows], found.nearest[rows] = again.own[rows] * units, again.nearest[rows] * units
    found.neighbor[rows] = again.neighbor[rows]
