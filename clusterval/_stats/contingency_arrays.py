"""A table to and from the arrays that users hold."""

import sys
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.containers import check_container, refuse_dask
from clusterval._runtime.machine import memory_size
from clusterval._stats.contingency import CountTable

MAX_COUNT = 2**63
# A dense table of fewer bytes is made without asking how much memory there is.
SMALL_TABLE = 2**24


class TableTooLargeError(ValueError, MemoryError):
    """A dense table would not fit in memory."""


def read_cells(
    table: Any, argument: str, *, fractions: bool = False
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Check a dense or sparse table; return its occupied cells and its row and column names."""
    refuse_dask(table, argument)
    sparse = sys.modules.get("scipy.sparse")
    is_sparse = sparse is not None and sparse.issparse(table)
    if not is_sparse:
        check_container(table, argument)
    array: Any = table.tocoo() if is_sparse else _as_array(table)
    if array.ndim != 2 or array.dtype.kind not in "biufO":
        raise ValueError(
            f"{argument} must be a 2-D table of numbers, not {array.ndim}-D of dtype {array.dtype}"
        )
    cells: tuple[NDArray[Any], ...]
    if is_sparse:
        cells = array.row, array.col, array.data
        rows, columns, counts = (part[array.data != 0] for part in cells)
    else:
        if array.dtype == object:
            array = np.frompyfunc(_as_number, 1, 1)(array)
        rows, columns = np.nonzero(array)
        counts = array[rows, columns]
    if not len(counts):
        raise ValueError(f"{argument} is empty: it needs at least one count above 0")

    with np.errstate(invalid="ignore"):
        if counts.dtype.kind in "bf":
            counts = counts.astype(float)
        valid = (counts > 0) & (counts < np.inf)
        if not fractions:
            limit = np.uint64(MAX_COUNT) if counts.dtype.kind in "iu" else MAX_COUNT
            valid &= (counts % 1 == 0) & (counts <= limit)
    if not valid.all():
        bad = np.argmin(valid)
        wanted = "finite and not negative" if fractions else "whole numbers from 0 to 2**63"
        raise ValueError(
            f"{argument} has {counts[bad]} at row {rows[bad]}, column {columns[bad]}; "
            f"its cells must be {wanted}"
        )
    if fractions and counts.dtype.kind in "fO":
        counts = counts.astype(float)
        counts = np.ldexp(counts, -np.frexp(counts.max())[1])  # Sums of these cannot overflow.
        rows, columns, counts = (part[counts > 1e-300] for part in (rows, columns, counts))
    else:
        counts = counts.astype(np.uint64)
    if hasattr(table, "iloc"):
        return rows, columns, counts, table.index.to_numpy(copy=True), np.array(table.columns)
    return rows, columns, counts, np.arange(array.shape[0]), np.arange(array.shape[1])


def _as_array(table: Any) -> NDArray[Any]:
    if np.ma.is_masked(table):
        return table.astype(object).filled(np.nan)
    # Left to itself, numpy rounds to floats a list that holds 2**63, or columns of mixed types.
    if hasattr(table, "iloc") and table.ndim == 2 and table.dtypes.nunique() > 1:
        table = table.astype(object)
    return np.asarray(table, dtype=object if isinstance(table, list | tuple) else None)


def _as_number(cell: Any) -> Any:
    if isinstance(cell, np.generic):
        cell = cell.item()
    return cell if isinstance(cell, Real) else np.nan


def counts_as(counts: NDArray[Any], dtype: Any) -> NDArray[Any]:
    """Convert counts, unless `dtype` would change one of them."""
    dtype = np.dtype(dtype)
    if dtype.kind not in "biufc":
        raise ValueError(f"dtype must be a numeric type, not {dtype}")
    if dtype.kind in "fc":
        limit = 2 ** (np.finfo(dtype).nmant + 1)
    else:
        limit = 1 if dtype.kind == "b" else np.iinfo(dtype).max
    if (largest := int(counts.max())) > limit:
        remedy = "pass dtype=np.int64" if largest < 2**63 else "use .to_numpy()"
        raise ValueError(f"a count of {largest:,} is too large for dtype {dtype}; {remedy} instead")
    return counts.astype(dtype)


def dense_table(table: CountTable, values: NDArray[Any], remedy: str) -> NDArray[Any]:
    """Spread one value a cell over a dense array, unless that would fill the memory."""
    n_classes, n_clusters = table.shape
    needed = n_classes * n_clusters * values.itemsize
    if needed > SMALL_TABLE and needed > memory_size() / 2:
        raise TableTooLargeError(
            f"a dense {n_classes:,} x {n_clusters:,} table needs {needed / 1e9:,.1f} GB, "
            f"over half of the memory here; {remedy}"
        )
    dense = np.zeros(table.shape, values.dtype)
    dense[table.rows, table.columns] = values
    return dense


def sparse_table(table: CountTable, values: NDArray[Any]) -> Any:
    """One value a cell, as a `scipy.sparse.csr_array`."""
    from scipy.sparse import csr_array

    return csr_array((values, (table.rows, table.columns)), shape=table.shape)
