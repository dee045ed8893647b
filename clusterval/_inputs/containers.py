"""The containers that users pass: which kind one is, its columns, and some of its rows."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._runtime.messages import called_function

ARRAY_PROTOCOLS = "__array__", "__array_interface__", "__array_struct__"
# Below this many rows, copying a column is quicker than asking its table for a view of it.
FEW_ROWS = 2048
FOR_CATEGORIES = (
    "The silhouette, evaluate, compare, choose_k, tune and stability take text and categories with "
    "metric='gower'"
)


def as_array(value: Any, argument: str, dtype: Any = None) -> NDArray[Any]:
    """`numpy.asarray`, after `check_container`."""
    check_container(value, argument)
    return np.asarray(value, dtype)


def check_container(value: Any, argument: str) -> None:
    """Refuse what is neither an array nor sequences nested at most three deep.

    numpy walks anything else that has a length, item by item and to any depth, which for an
    object whose items are objects of its own kind takes minutes.
    """
    for depth in range(4):
        kind, is_array = type(value), any(hasattr(value, name) for name in ARRAY_PROTOCOLS)
        is_item = isinstance(value, str | bytes | memoryview | Number)
        is_item = is_item or not hasattr(kind, "__getitem__")
        if is_array or is_item or (depth and isinstance(value, dict)):
            return
        if not isinstance(value, Sequence):
            raise ValueError(
                f"{argument} must be an array, a list or a data frame, but "
                f"{'holds' if depth else 'is'} an object of type {kind.__name__}{_way_out(value)}"
            )
        if not len(value):
            return
        value = value[0]
    raise ValueError(
        f"{argument} must have 1 or 2 dimensions, but is a {kind.__name__} nested over three deep"
    )


def _way_out(value: Any) -> str:
    if isinstance(value, dict):
        return "; list its values in the order of the rows"
    for method in "collect", "toarray", "to_pandas", "to_numpy":
        if hasattr(type(value), method):
            return f"; call its .{method}() first"
    return "; pass the array that it holds"


def column_names(table: Any, argument: str = "X") -> list[Any] | None:
    """The column names of a pandas, polars or pyarrow table; None for anything else.

    A pandas index that was saved as a column is refused, since it would pass for data.
    """
    if is_a(table, "polars", "DataFrame"):
        names, saved, drop = table.columns, [], "drop"
    elif is_a(table, "pyarrow", "Table", "RecordBatch"):
        names, drop = table.column_names, "drop_columns"
        saved = (table.schema.pandas_metadata or {}).get("index_columns", [])
    else:
        return list(table.columns) if hasattr(table, "columns") else None
    if index := [name for name in names if name in saved or name.startswith("__index_level_")]:
        raise ValueError(
            f"column {index[0]!r} of {argument} is the index of the pandas frame that it was made "
            f"from, not data. If the rows are in the order of the other inputs, pass "
            f"{argument}.{drop}({index}); if not, convert it to pandas, which checks the index"
        )
    return list(names)


def check_column_types(X: Any) -> None:
    """Refuse a table's columns that are not numbers, even where they would convert to some."""
    if isinstance(X, np.ndarray) or (names := column_names(X)) is None:
        return
    for name, kind in zip(names, column_types(X), strict=True):
        if not _may_hold_numbers(kind):
            raise not_numbers(name, kind)


def column_types(table: Any) -> Any:
    """The type of each column, as its own library writes it."""
    return table.schema.types if hasattr(type(table), "column_names") else table.dtypes


def not_numbers(name: Any, kind: Any) -> ValueError:
    """The error for a column that a distance of numbers cannot read."""
    return ValueError(
        f"X must hold real numbers, but column {name!r} is of type {kind}; drop that column, or "
        f"turn it into numbers on a scale that suits the others. {FOR_CATEGORIES}"
    )


def _may_hold_numbers(kind: Any) -> bool:
    """Whether a column's type allows numbers. Objects pass, and are checked cell by cell later."""
    if is_a(kind, "polars", "DataType"):
        return bool(kind.is_numeric() or str(kind) in ("Boolean", "Object"))
    if is_a(kind, "pyarrow", "DataType"):
        types = sys.modules["pyarrow"].types
        if types.is_dictionary(kind):
            return _may_hold_numbers(kind.value_type)
        tests = types.is_integer, types.is_floating, types.is_boolean, types.is_decimal
        return any(test(kind) for test in tests)
    return kind.kind in "biufO"


def table_in_place(X: Any) -> NDArray[Any] | list[NDArray[Any]] | None:
    """A table's own memory, as one matrix or as a list of columns. None if numpy cannot view it.

    A table with very few rows may be copied, which is quicker than taking it apart.
    """
    if is_a(X, "pandas", "DataFrame") and X.shape[1]:
        types = set(X.dtypes.to_numpy())
        if not all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in types):
            return None
        if len(types) == 1 and (len(X) < FEW_ROWS or _is_one_matrix(X)):
            return X.to_numpy()
        return None if len(X) < FEW_ROWS else [column.to_numpy() for _, column in X.items()]
    with suppress(RuntimeError, ValueError):  # How each says that a column would be copied.
        if is_a(X, "polars", "DataFrame") and len(X) >= FEW_ROWS:
            return [column.to_numpy(allow_copy=False) for column in X.get_columns()] or None
        if is_a(X, "pyarrow", "Table", "RecordBatch") and len(X) >= FEW_ROWS:
            [batch] = X.to_batches() if hasattr(X, "to_batches") else [X]
            return [column.to_numpy(zero_copy_only=True) for column in batch.columns] or None
    return None


def _is_one_matrix(frame: Any) -> bool:
    """Whether `to_numpy` gives a view. If it joined columns, two calls would share nothing."""
    row = frame.iloc[:1]
    return bool(np.may_share_memory(row.to_numpy(), row.to_numpy()))


def take_rows(container: Any, positions: NDArray[np.intp]) -> Any:
    """The rows at these positions, in a container of the same kind."""
    if hasattr(container, "iloc"):
        return container.iloc[positions]
    if hasattr(container, "tocsr"):
        return container.tocsr()[positions]
    if isinstance(container, np.ndarray):
        return container.take(positions, axis=0)
    if type(container).__module__.startswith("pyarrow"):
        return container.take(positions)
    if hasattr(container, "__array__"):
        return container[positions]
    items = list(container)
    return [items[position] for position in positions]


def is_a(value: Any, module: str, *names: str) -> bool:
    """Whether this is of an optional package's class. It cannot be, unless that is imported."""
    return isinstance(value, tuple(getattr(sys.modules.get(module), name, ()) for name in names))


def is_dask(value: Any) -> bool:
    """Whether this is a Dask collection, or wraps one as an xarray object may."""
    kind = type(value)
    if kind is np.ndarray or not hasattr(value, "__dask_graph__"):
        return False
    return kind.__module__.startswith("dask") or value.__dask_graph__() is not None


def refuse_dask(value: Any, argument: str) -> None:
    """Guard code that reads its input whole, which would compute a collection into one process."""
    if is_dask(value):
        raise ValueError(
            f"{called_function()} does not support Dask input as {argument}; if it fits in "
            "memory, call .compute() on it first"
        )


def unsupported(what: str, advice: str) -> ValueError:
    """The error for an option that has no form on Dask input."""
    return ValueError(f"{what} is not supported on Dask input; {advice}")
