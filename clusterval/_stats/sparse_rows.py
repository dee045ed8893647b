"""Rows as the general kernel reads them: common features held densely, and rare ones sparsely.

Sparse formulas subtract totals, which would cancel on a feature that is large in nearly every
row. Held densely, such a feature is measured by direct differences, and faster too.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.points import TOP_EXPONENT, Points, choose_scale
from clusterval._kernels.arguments import MixedRows, RareValues
from clusterval._runtime.threads import in_background
from clusterval.typing import Codes, Floats

# A feature is common if this share of the rows have it. Lower is faster, and takes more memory.
COMMON_SHARE = 0.25
# Nanoseconds to sort a value.
SORT_COST = 10


@dataclass(frozen=True, eq=False, kw_only=True)
class SplitRows(MixedRows):
    """The rows of X times `scale`, without the features that no row uses."""

    common: Points
    scale: float
    columns: NDArray[np.intp] | None = None
    """For sparse X, where each feature came from: the common ones, and then the rare."""

    @classmethod
    def of_dense(cls, points: Points) -> "SplitRows":
        """Every feature is common."""
        return cls(common=points, width=points.shape[1], scale=points.scale)


def split_rows(matrix: Any, top: int | None = TOP_EXPONENT["float64"]) -> SplitRows:
    """Split an (n, d) CSR array that stores no 0. It is scaled below 2 ** top, if that is given."""
    (n, width), values = matrix.shape, matrix.data
    scale, may_underflow = 1.0, False
    if top is not None and len(values):
        magnitudes = np.abs(values)
        scale, _, may_underflow = choose_scale(magnitudes.min(), magnitudes.max(), "float64")
        scale = math.ldexp(scale, top - TOP_EXPONENT["float64"])
        values = np.multiply(values, scale, out=magnitudes)
    features, columns = matrix.indices, np.arange(min(width, len(values) + 1))
    if len(values) and width > len(columns):
        renumber = partial(np.unique, features, return_inverse=True)
        [(columns, features)] = in_background([renumber], SORT_COST * len(features))
    frequencies = np.bincount(features, minlength=len(columns))
    n_filled = int(np.count_nonzero(np.diff(matrix.indptr)))
    is_common = frequencies >= COMMON_SHARE * max(n_filled, 1)
    is_common[frequencies.argmax()] = True  # So that the dense part is never empty.
    is_rare = ~is_common & (frequencies > 0)
    numbers = np.where(is_common, is_common.cumsum(), is_rare.cumsum()).astype(np.int32) - 1
    in_rare = is_rare.take(features)
    moved = np.flatnonzero(~in_rare)
    moved_before = moved.searchsorted(matrix.indptr).astype(np.int64)
    common = np.zeros((n, np.count_nonzero(is_common)))
    rows = np.arange(n).repeat(np.diff(moved_before))
    common[rows, numbers.take(features.take(moved))] = values.take(moved)
    rare = RareValues(
        matrix.indptr - moved_before,
        numbers.take(features[in_rare]),
        values[in_rare],
        int(np.count_nonzero(is_rare)),
    )
    order = np.concatenate([columns[is_common], columns[is_rare]])
    points = Points(common, may_underflow=may_underflow)
    return SplitRows(common=points, rare=rare, width=width, scale=scale, columns=order)


def scored_matrix(matrix: Any, codes: Codes) -> Any:
    """A float64 CSR array that stores no zero, and nothing in the rows that are left out."""
    values = matrix.data.astype(np.float64, copy=False)
    if codes.min() < 0:
        values = values * (codes >= 0).repeat(np.diff(matrix.indptr))
    return with_values(matrix, values)


def with_values(matrix: Any, values: Floats) -> Any:
    """A CSR array with other values in the same places, less those that are 0."""
    has_zeros = not values.all()
    result = type(matrix)((values, matrix.indices, matrix.indptr), matrix.shape, copy=has_zeros)
    if has_zeros:
        result.eliminate_zeros()
    return result
