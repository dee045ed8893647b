"""The rows of X, in any container, become checked `Points`, in place or with one copy.

Sparse rows and rows with missing values have classes of their own.
"""

import math
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from mmap import mmap
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.columns import has_lists, spread_lists
from clusterval._inputs.containers import (
    FOR_CATEGORIES,
    check_column_types,
    check_container,
    column_names,
    refuse_dask,
    table_in_place,
)
from clusterval._kernels.arguments import CHUNK, Rows, Stored, is_readable
from clusterval._runtime.machine import kernels
from clusterval._runtime.messages import RowError
from clusterval._runtime.threads import Runner
from clusterval.typing import Floats, Mask

# Kernels scale X so that its largest magnitude is near 2 ** this. That leaves room above for
# squares (float32) or fourth powers (float64), and as much room below as can be had.
TOP_EXPONENT = {"float32": 48, "float64": 200}
# A value more than 2 ** this below the largest may have differences whose squares underflow.
SAFE_SPAN = {"float32": 74, "float64": 600}


@dataclass(frozen=True, eq=False)
class Points(Rows):
    """Rows of X that have been checked to be finite, and what the check found."""

    precision: str = "float64"
    """The type in which pairs of points are measured."""
    may_underflow: bool = False
    """Whether the magnitudes span too much for any one scale."""
    is_copy: bool = True
    """Whether these rows take up the memory allowed for a copy of X, or are the user's own."""

    @cached_property
    def turned(self) -> "Points | None":
        """A row-major copy, if these are held by columns and are not a memory-mapped file."""
        stored = self.stored
        is_row_major = isinstance(stored, np.ndarray) and stored.strides[1] == stored.itemsize
        if is_row_major or self.shape[1] == 1 or any(map(_is_mapped, self.arrays)):
            return None
        common = np.result_type(*{array.dtype for array in self.arrays})
        copy = self.values if common == self.dtype else self.copied(common)
        return replace(self, stored=copy, is_copy=True)


def _is_mapped(array: Any) -> bool:
    while isinstance(array, np.ndarray | memoryview):
        array = array.base if isinstance(array, np.ndarray) else array.obj
    return isinstance(array, mmap)


def check_points(X: Any, runner: Runner) -> Points:
    """Copy X only if it must be, refuse what is not finite, and choose its scale."""
    stored, precision, is_copy = _read(X)
    least, largest = magnitude_range(stored, runner)
    return Points(stored, *choose_scale(least, largest, precision), is_copy, largest=largest)


def magnitude_range(stored: Stored, runner: Runner) -> tuple[float, float]:
    """The least magnitude other than 0, and the largest. What is not finite is refused."""
    magnitudes = runner.run(kernels("moments").Magnitudes(Rows(stored))).magnitudes
    largest = float(magnitudes.max())
    if not math.isfinite(largest):
        raise _first_not_finite(Rows(stored))
    return float(magnitudes.min(where=magnitudes > 0, initial=largest)), largest


def choose_scale(least: float, largest: float, precision: str) -> tuple[float, str, bool]:
    """The `scale`, `precision` and `may_underflow` of points with these magnitudes."""
    top = math.frexp(largest)[1]
    span = top - math.frexp(least)[1]
    if span > SAFE_SPAN["float32"]:
        precision = "float64"
    scale = math.ldexp(1, min(TOP_EXPONENT[precision] - top, 1023))
    return scale, precision, span > SAFE_SPAN["float64"]


def as_matrix(X: Any) -> tuple[NDArray[np.floating[Any]], str]:
    """X as C-contiguous floats, and the type in which its pairs should be measured."""
    stored, precision, _ = _read(X)
    return Rows(stored).values, precision


def _read(X: Any) -> tuple[Stored, str, bool]:
    """X as kernels can read it, the type in which to measure pairs, and whether it was copied."""
    refuse_dask(X[0] if isinstance(X, list | tuple) and X else X, "X")
    if isinstance(X, np.ma.MaskedArray) and X.mask.any():
        row = int(np.nonzero(X.mask)[0][0])
        raise RowError.at(row, "X has masked values (first at row {row}); drop or fill those rows")
    given = X
    if type(X) is not np.ndarray:
        check_container(X, "X")
        X = spread_lists(X) if has_lists(X) else X
        check_column_types(X)
    if isinstance(X, np.ndarray) or not (isinstance(X, list | tuple) or hasattr(X, "columns")):
        X = np.asarray(X)
        if X.ndim == 0:
            raise ValueError(f"X must be a table of numbers, not {type(X.item()).__name__}")
    if len(X) == 0:
        raise ValueError("X has no rows")
    if isinstance(X, np.ndarray):
        _numeric(X[:1], 0)
        stored: Stored | None = X.reshape(len(X), -1)
    else:
        stored = table_in_place(X)
    if stored is None or not all(map(_is_usable, arrays := Rows(stored).arrays)):
        return *_converted(X), True
    is_copy = isinstance(X, np.ndarray) and not isinstance(given, np.ndarray) and X.flags.owndata
    return stored, _precision({array.dtype for array in arrays}), is_copy


def _is_usable(array: NDArray[Any]) -> bool:
    # On Windows and Macs a long double equals float64, but numpy's linear algebra refuses it.
    return is_readable(array) and array.dtype.type is not np.longdouble


def _precision(dtypes: Iterable[Any]) -> str:
    """The type in which to measure pairs of values of these types."""
    is_single = all(d.kind == "f" and getattr(d, "subtype", d).itemsize <= 4 for d in dtypes)
    return "float32" if is_single else "float64"


def _converted(X: Any) -> tuple[NDArray[np.floating[Any]], str]:
    """A copy of X as C-contiguous floats, made a few rows at a time, and its `_precision`."""
    first = _rows(X, 0, 1)
    precision = _precision([first.dtype])
    # Small integers are stored exactly in float32, and measured in float64.
    storage = "float32" if first.itemsize <= 2 else precision
    if isinstance(X, list | tuple) and (precision, storage) != ("float64", "float64"):
        storage = "float64"  # Later rows may need more than the first.
        precision = precision if all(getattr(row, "itemsize", 8) <= 4 for row in X) else storage
    values = np.empty((len(X), first.shape[1]), storage)
    step = max(CHUNK // first.shape[1], 1024 if hasattr(X, "columns") else 1)
    for start in range(0, len(X), step):
        chunk = _rows(X, start, start + step)
        if chunk.shape[1] != first.shape[1]:
            raise _bad_row(chunk, start, first.shape[1])
        with np.errstate(over="ignore"):
            values[start : start + step] = chunk
    return values, precision


def _rows(X: Any, start: int, stop: int) -> NDArray[Any]:
    """Some rows of an array, a list or a data frame, as a matrix of real numbers."""
    rows = X.iloc[start:stop] if hasattr(X, "iloc") else X[start:stop]
    if hasattr(X, "iloc") and all(dtype.kind in "biuf" for dtype in X.dtypes):
        # Left to itself, pandas makes objects of nullable columns and of booleans among numbers.
        rows = rows.to_numpy(_precision(X.dtypes), na_value=np.nan)
    try:
        array = np.asarray(rows)
    except ValueError:
        raise _bad_row(rows, start, np.size(X[0])) from None
    if array.dtype.kind in "US" and isinstance(rows, list | tuple):
        array = np.array(rows, object)  # Keeps the numbers apart from the text among them.
    return _numeric(array, start, column_names(X) if array.dtype == object else None)


def _numeric(array: NDArray[Any], start: int, names: list[Any] | None = None) -> NDArray[Any]:
    if array.ndim > 2:
        raise ValueError(f"X must have 1 or 2 dimensions, not {array.ndim}; flatten each row")
    if array.size == 0:
        raise ValueError("X has no features")
    array = array.reshape(len(array), -1)
    if array.dtype.kind == "O":
        return _from_objects(array, start, names)
    if array.dtype.kind not in "biuf":
        raise RowError.at(
            start, "X must hold real numbers, not {dtype} (from row {row})", dtype=array.dtype
        )
    return array


def _from_objects(array: NDArray[Any], start: int, names: list[Any] | None) -> Floats:
    if (numbers := _as_floats(array)) is not None:
        return numbers
    row = next(i for i, cells in enumerate(array) if _as_floats(cells) is None)
    column = next(j for j in range(array.shape[1]) if _as_floats(array[row, j : j + 1]) is None)
    message = "X must hold real numbers, but row {row}, column {column} is {cell:.60}"
    message += f". {FOR_CATEGORIES}" * isinstance(array[row, column], str)
    name = column if names is None else repr(names[column])
    raise RowError.at(start + row, message, column=name, cell=repr(array[row, column]))


def _as_floats(objects: NDArray[Any]) -> Floats | None:
    castable = str | bytes | complex | np.complexfloating | np.datetime64 | np.timedelta64
    if not any(issubclass(kind, castable) for kind in set(map(type, objects.flat))):
        with suppress(TypeError, ValueError, OverflowError):
            return objects.astype(np.float64)
    return None


def _bad_row(rows: Any, start: int, d: int) -> ValueError:
    row = next((i for i, row in enumerate(rows) if np.size(np.array(row, object)) != d), 0)
    return ValueError(f"X has rows of unequal length: row {start + row} differs from row 0")


def _first_not_finite(points: Rows) -> ValueError:
    for rows in points.chunks():
        if len(bad := np.argwhere(~np.isfinite(values := points.take(rows)))):
            break
    row, column = bad[0]
    return not_finite(values[row, column], rows.start + row, column)


def not_finite(value: float, row: int, column: int) -> ValueError:
    """The error for the first cell of X that is NaN or infinite."""
    message = "X contains {what} (first at row {row}, column {column}); drop or fill those rows"
    return RowError.at(row, message, what="NaN" if np.isnan(value) else "infinity", column=column)


@dataclass(frozen=True, eq=False)
class SparsePoints:
    """Finite rows, most of whose values are 0."""

    values: Any
    """A float CSR array with sorted indices and no duplicates. It may share the user's memory."""


def is_sparse(X: Any) -> bool:
    """Whether X is a scipy sparse matrix or array. It cannot be, unless scipy is imported."""
    module = sys.modules.get("scipy.sparse")
    return module is not None and module.issparse(X)


def canonical_rows(X: Any) -> Any:
    """X as a CSR array in canonical form, copied only if it is not one already."""
    from scipy.sparse import csr_array

    if X.ndim > 2:
        raise ValueError(f"X must have 1 or 2 dimensions, not {X.ndim}; flatten each row")
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers, not {X.dtype}")
    rows = csr_array(X.reshape((-1, 1)) if X.ndim == 1 else X)
    rows.check_format()  # Kernels trust the indices.
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def check_sparse(X: Any) -> SparsePoints:
    """Refuse what is empty or not finite."""
    if 0 in X.shape:
        raise ValueError("X has no rows" if X.shape[0] == 0 else "X has no features")
    rows = canonical_rows(X)
    if rows.dtype.type not in (np.float32, np.float64):
        with np.errstate(over="ignore"):
            rows = type(rows)((rows.data.astype(np.float64), rows.indices, rows.indptr), rows.shape)
    if not (finite := np.isfinite(rows.data)).all():
        at = finite.argmin()
        row = rows.indptr.searchsorted(at, side="right") - 1
        raise not_finite(rows.data[at], row, rows.indices[at])
    return SparsePoints(rows)


@dataclass(frozen=True, eq=False)
class IncompletePoints:
    """Rows in which NaN marks a missing value."""

    rows: Points

    @property
    def values(self) -> NDArray[np.floating[Any]]:
        """The rows as stored."""
        return self.rows.values

    def scaled_for(self, is_scored: Mask) -> Points:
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


def check_incomplete(
    X: Any, runner: Runner, missing_values: Any = np.nan
) -> Points | IncompletePoints:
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
    return IncompletePoints(replace(points, stored=filled))
