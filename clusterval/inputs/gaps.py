"""A dense X with missing values, which only the distance "nan_euclidean" accepts."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.points import Points, _as_matrix, check_points
from clusterval.runtime.runner import Runner


@dataclass(frozen=True, eq=False)
class GappedPoints:
    """Rows in which NaN marks a missing value."""

    rows: Points

    @property
    def values(self) -> NDArray[np.floating[Any]]:
        """The rows as stored."""
        return self.rows.values


def check_gapped(X: Any, runner: Runner, missing_values: Any = np.nan) -> Points | GappedPoints:
    """Check every value that is present. With none missing, the result is plain `Points`."""
    if not isinstance(missing_values, Real):
        raise ValueError(f"missing_values must be a number or NaN, not {missing_values!r}")
    values = _as_matrix(X)[0]
    missing = np.isnan(values) if np.isnan(float(missing_values)) else values == missing_values
    if not missing.any():
        return check_points(X, runner)
    filled = np.where(missing, 0, values)
    points = check_points(filled, runner)
    filled[missing] = np.nan
    return GappedPoints(replace(points, values=filled))
