"""A dense X with missing values, which only the distance "nan_euclidean" accepts."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.points import SAFE_SPAN, TOP_EXPONENT, Points, as_matrix, check_points
from clusterval.runtime.runner import Runner


@dataclass(frozen=True, eq=False)
class GappedPoints:
    """Rows in which NaN marks a missing value."""

    rows: Points

    @property
    def values(self) -> NDArray[np.floating[Any]]:
        """The rows as stored."""
        return self.rows.values

    def scaled_for(self, is_scored: NDArray[np.bool_]) -> Points:
        """The rows, at a scale that suits those that are scored."""
        if not self.rows.may_underflow:
            return self.rows
        values = np.where(is_scored[:, None], self.values, 0)
        exponents = np.frexp(values[np.abs(values) > 0])[1]
        top = int(exponents.max(initial=-1074))
        if len(exponents) and top - np.median(exponents) > SAFE_SPAN["float64"]:
            raise ValueError(
                "most values of X are over 1e180 times smaller than its largest, so float64 cannot "
                "hold the squares of both; look for a placeholder such as 1e308"
            )
        return Points(values, math.ldexp(1, min(TOP_EXPONENT["float64"] - top, 1023)))


def check_gapped(X: Any, runner: Runner, missing_values: Any = np.nan) -> Points | GappedPoints:
    """Check every value that is present. With none missing, the result is plain `Points`."""
    if not isinstance(missing_values, Real):
        raise ValueError(f"missing_values must be a number or NaN, not {missing_values!r}")
    values = as_matrix(X)[0]
    missing = np.isnan(values) if np.isnan(float(missing_values)) else values == missing_values
    if not missing.any():
        return check_points(X, runner)
    filled = np.where(missing, 0, values)
    points = check_points(filled, runner)
    filled[missing] = np.nan
    return GappedPoints(replace(points, values=filled))
