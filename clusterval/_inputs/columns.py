"""A table column by column, each as numbers or as categories, with values that may be missing."""

import sys
from collections.abc import Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Number, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.containers import (
    as_array,
    column_names,
    column_types,
    is_a,
    not_numbers,
    refuse_dask,
    take_rows,
)
from clusterval._inputs.label_codes import is_missing, label_order
from clusterval._inputs.labels import encode_reference
from clusterval._inputs.partition import LEFT_OUT, Partition
from clusterval._kernels.hashing import number_objects
from clusterval._runtime.messages import RowError, muted
from clusterval._runtime.threads import Runner, one_thread

LISTS = list, np.ndarray
# These have an order or a size, which would be lost if each value were a category.
NOT_CATEGORIES = Number | date | time | timedelta | np.datetime64 | np.timedelta64


class Feature(NamedTuple):
    """One column of X, or one position of a column of lists."""

    name: Any
    values: NDArray[Any] | Partition
    """Shape (n,): real numbers, with NaN if missing; or categories, with `LEFT_OUT` if missing."""

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.values.codes if isinstance(self.values, Partition) else self.values)


def read_features(X: Any, runner: Runner) -> Iterator[Feature]:
    """The features of a dense X of any kind. Numbers are views of X where they can be."""
    for name, column in columns_of(X):
        if holds_lists(column):
            lists = stack_lists(column, name)
            yield from map(Feature, _position_names(name, lists.shape[1]), lists.T)
        else:
            yield Feature(name, _values(column, name, runner))


def columns_of(X: Any) -> list[tuple[Any, Any]]:
    """Each column in its own library's container, with its name or else its position."""
    refuse_dask(X, "X")
    names = column_names(X)
    if is_a(X, "pandas", "DataFrame"):
        columns = [column for _, column in X.items()]
    elif is_a(X, "polars", "DataFrame"):
        columns = X.get_columns()
    elif is_a(X, "pyarrow", "Table", "RecordBatch"):
        columns = X.columns
    elif is_column(X):
        name = getattr(X, "name", None)
        names, columns = None if name in (None, "") else [name], [X]
    else:
        columns = list(_matrix(X).T)
    if not columns:
        raise ValueError("X has no features")
    if not len(columns[0]):
        raise ValueError("X has no rows")
    return list(zip(names or range(len(columns)), columns, strict=True))


def feature_names(X: Any) -> list[Any] | None:
    """A table's column names, with a name for each position in a column of lists; else None."""
    if not has_lists(X):
        return column_names(X)
    with one_thread() as runner:
        return [each.name for each in read_features(take_rows(X, np.arange(1)), runner)]


def has_lists(X: Any) -> bool:
    """Whether X is a table with a column of lists, or is such a column."""
    if isinstance(X, np.ndarray):
        return False
    if is_column(X):
        return holds_lists(X)
    if not _is_table(X) or not len(X):
        return False
    # Looking at the types first spares a table of numbers from being taken apart.
    kinds = " ".join(map(str, set(column_types(X)))).lower()
    may_have = any(word in kinds for word in ("list", "array", "object"))
    return may_have and any(holds_lists(column) for _, column in columns_of(X))


def spread_lists(X: Any) -> NDArray[Any]:
    """A table of numbers and lists of numbers as one matrix, with a feature for each position."""
    blocks = []
    for name, column in columns_of(X):
        with one_thread() as runner:
            block = (
                stack_lists(column, name) if holds_lists(column) else _values(column, name, runner)
            )
        if isinstance(block, Partition):
            raise not_numbers(name, "text or category")
        blocks.append(block.reshape(len(block), -1))
    return np.hstack(blocks) if blocks[1:] else blocks[0]


def holds_categories(X: Any, runner: Runner) -> bool:
    """Whether any feature of X, which may be of any kind, is of categories."""
    if is_a(X, "scipy.sparse", "sparray", "spmatrix") or (
        isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
    ):
        return False
    return any(isinstance(each.values, Partition) for each in read_features(X, runner))


def _is_table(X: Any) -> bool:
    is_frame = is_a(X, "pandas", "DataFrame") or is_a(X, "polars", "DataFrame")
    return is_frame or is_a(X, "pyarrow", "Table", "RecordBatch")


def is_column(X: Any) -> bool:
    """Whether this is one column of a pandas, polars or Arrow table."""
    is_series = is_a(X, "pandas", "Series") or is_a(X, "polars", "Series")
    return is_series or is_a(X, "pyarrow", "Array", "ChunkedArray")


def _matrix(X: Any) -> NDArray[Any]:
    try:
        array = as_array(X, "X")
    except ValueError:
        if isinstance(X, list | tuple) and len({np.size(np.array(row, object)) for row in X}) > 1:
            raise ValueError("X has rows of unequal length") from None
        raise
    if array.ndim not in (1, 2):
        raise ValueError(f"X must be a table, with 1 or 2 dimensions, not {array.ndim}")
    if array.dtype.kind in "US" and isinstance(X, list | tuple):
        array = np.array(X, object)  # Keeps the numbers apart from the text among them.
    if isinstance(X, np.ma.MaskedArray) and X.mask.any():
        array = np.where(X.mask, np.nan if array.dtype.kind in "biuf" else None, array)  # type: ignore[arg-type]
    return array[:, None] if array.ndim == 1 else array


def _native(column: Any) -> Any:
    """The Arrow array behind a pandas column that is typed by Arrow; otherwise the column."""
    is_arrow = is_a(getattr(column, "dtype", None), "pandas", "ArrowDtype")
    return column.array.__arrow_array__() if is_arrow else column


def _values(column: Any, name: Any, runner: Runner) -> NDArray[Any] | Partition:
    """A column's numbers or its categories, by its type. What is neither is refused."""
    column = _native(column)
    if is_a(column, "polars", "Series"):
        kind = column.dtype
        if kind.is_float() or kind.is_numeric() or str(kind) in ("Boolean", "Null"):
            return np.asarray((column if kind.is_float() else column.cast(float)).to_numpy())
        if str(kind) == "Object":
            return _from_objects(column.to_numpy(), name)
        is_category = not (kind.is_temporal() or kind.is_nested())
    elif is_a(column, "pyarrow", "Array", "ChunkedArray"):
        types, kind = sys.modules["pyarrow"].types, column.type
        if types.is_integer(kind) or types.is_floating(kind):
            return np.asarray(column)
        if types.is_boolean(kind) or types.is_decimal(kind) or types.is_null(kind):
            return np.asarray(column.cast("float64"))
        is_category = not (types.is_temporal(kind) or types.is_nested(kind))
    else:
        kind = column.dtype
        if isinstance(kind, np.dtype) and kind.kind in "biufO":
            values = np.asarray(column)
            return _from_objects(values, name) if kind.kind == "O" else values
        if kind.kind in "biuf":
            return np.asarray(column.to_numpy("float64", na_value=np.nan))
        is_category = kind.kind in "OSUT" and not is_a(kind, "pandas", "PeriodDtype")
    if not is_category:
        raise _unreadable(name, kind)
    with muted():  # Categories may be fractions, which labels are warned of.
        return encode_reference(column, f"column {name!r} of X", runner)


def _from_objects(cells: NDArray[Any], name: Any) -> NDArray[Any] | Partition:
    """Python objects are numbers if all that are not missing are, and categories if none is."""
    items = cells.tolist()
    if _is_number(type(items[0])) and all(map(_is_number, set(map(type, items)))):
        return cells.astype(np.float64)
    try:
        codes, found = number_objects(items)
    except TypeError:
        raise _unreadable(name, "list, dict or set") from None
    present = np.flatnonzero([type(item) is str or not is_missing(item) for item in found])
    distinct = np.fromiter(found, object, len(found))[present]
    kinds = set(map(type, distinct))
    if all(map(_is_number, kinds)):
        numbers = np.full(len(found), np.nan)
        numbers[present] = distinct
        return numbers[codes]
    for kind in kinds:
        if issubclass(kind, NOT_CATEGORIES) and not _is_number(kind):
            raise _unreadable(name, kind.__name__)
    if any(map(_is_number, kinds)):
        code = next(code for code in present if not _is_number(type(found[code])))
        message = (
            "column {name!r} of X holds numbers, but row {row} is {cell:.60}; write None for a "
            "missing value, or make the whole column text if these are categories"
        )
        raise RowError.at((codes == code).argmax(), message, name=name, cell=repr(found[code]))
    order, renumbered = label_order(distinct), np.full(len(found), LEFT_OUT, np.int32)
    renumbered[present[order]] = np.arange(len(order))
    return Partition(renumbered[codes], distinct[order], np.bincount(codes)[present[order]])


def _is_number(kind: type) -> bool:
    return issubclass(kind, Real | Decimal | np.bool_) and not issubclass(kind, np.timedelta64)


def _unreadable(name: Any, kind: Any) -> ValueError:
    return ValueError(
        f"column {name!r} of X is of type {kind}, which is neither real numbers nor categories; "
        "drop it, or turn it into numbers, such as the days since some date"
    )


def infinite_feature(name: Any) -> ValueError:
    """The error for a feature in which NaN is allowed, and infinity is not."""
    return ValueError(
        f"feature {name!r} of X contains infinity; drop those rows, or write NaN for a value that "
        "is missing"
    )


def holds_lists(column: Any) -> bool:
    """Whether a column's cells are lists, as embeddings are. Objects are judged by the first."""
    column = _native(column)
    if is_a(column, "polars", "Series"):
        return is_a(column.dtype, "polars", "List", "Array")
    if is_a(column, "pyarrow", "Array", "ChunkedArray"):
        return "list" in str(column.type).partition("<")[0]
    is_object = isinstance(column.dtype, np.dtype) and column.dtype.kind == "O"
    return is_object and len(column) > 0 and isinstance(np.asarray(column)[0], LISTS)


def stack_lists(column: Any, name: Any) -> NDArray[Any]:
    """Shape (n, length): a column of equally long lists of numbers, with NaN for a missing one."""
    column = _native(column)
    if is_a(column, "polars", "Series"):
        lists = column.list if is_a(column.dtype, "polars", "List") else column.arr
        _check_even(lists.len().fill_null(0).to_numpy(), name)
        cells = column.explode()
    elif is_a(column, "pyarrow", "Array", "ChunkedArray"):
        import pyarrow.compute

        _check_even(np.asarray(pyarrow.compute.list_value_length(column).fill_null(0)), name)
        cells = pyarrow.compute.list_flatten(column)
    else:
        rows = np.asarray(column).tolist()
        _check_even(np.array([_length(row) for row in rows]), name)
        cells = np.concatenate(rows)
        if cells.ndim > 1:
            raise _unreadable(name, "list of lists")
    with one_thread() as runner:
        numbers = _values(cells, name, runner)
    if isinstance(numbers, Partition):
        raise _unreadable(name, "list of text")
    return numbers.reshape(len(column), -1)


def _length(cell: Any) -> int:
    return len(cell) if isinstance(cell, LISTS) and getattr(cell, "ndim", 1) == 1 else 0


def _check_even(lengths: NDArray[Any], name: Any) -> None:
    if (uneven := (lengths != lengths[0]) | (lengths == 0)).any():
        message = (
            "the list in row {row}, column {name!r} of X is empty or differs in length from the "
            "first; fix that row, or drop the column"
        )
        raise RowError.at(uneven.argmax(), message, name=name)


def _position_names(name: Any, length: int) -> list[str]:
    return [f"{name}[{position}]" for position in range(length)]
