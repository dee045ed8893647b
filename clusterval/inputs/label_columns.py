"""Slots for the columns of pandas, polars and pyarrow. None of them is imported here."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._kernels.hashing import NumberBytes
from clusterval.inputs.label_values import array_slots, list_slots, refuse_missing
from clusterval.inputs.slots import Slots, coded_slots
from clusterval.runtime.runner import Runner

# Rows of text that polars joins in one call, during which Ctrl-C has to wait.
JOINED_AT_ONCE = 1 << 18


def pandas_slots(column: Any, argument: str, runner: Runner) -> Slots:
    """Slots for a Series, an Index or an extension array."""
    pandas = sys.modules["pandas"]
    if isinstance(column.dtype, np.dtype):
        return array_slots(column.to_numpy(), argument, runner)
    values = getattr(column, "array", column)
    if isinstance(values, pandas.arrays.ArrowExtensionArray):
        return arrow_slots(values.__arrow_array__(), argument, runner)
    if isinstance(values, pandas.Categorical):
        codes, categories = values.codes, values.categories
        if codes.min() < 0:
            refuse_missing(codes < 0, argument)
        return coded_slots(codes, len(categories), lambda: np.array(categories), in_order=True)
    if isinstance(values, pandas.arrays.NumpyExtensionArray):
        return array_slots(np.asarray(values), argument, runner)
    refuse_missing(np.asarray(values.isna()), argument)
    if values.dtype.kind in "iubf":
        dtype = getattr(values.dtype, "numpy_dtype", None)
        return array_slots(values.to_numpy(dtype), argument, runner)
    codes, distinct = values.factorize()
    return coded_slots(codes, len(distinct), lambda: np.array(distinct), in_order=False)


def arrow_slots(column: Any, argument: str, runner: Runner) -> Slots:
    """Slots for an Array or a ChunkedArray."""
    pyarrow = sys.modules["pyarrow"]
    types, kind = pyarrow.types, column.type
    if column.null_count:
        refuse_missing(np.asarray(column.is_null(nan_is_null=True)), argument)
    if types.is_dictionary(kind):
        column = _joined(column)
        names = column.dictionary
        is_plain = _is_arrow_text(names.type) or types.is_integer(names.type)
        if is_plain and not names.null_count and len(names.unique()) == len(names):
            codes = column.indices.to_numpy()
            return coded_slots(codes, len(names), lambda: np.array(names), in_order=True)
        return arrow_slots(column.dictionary_decode(), argument, runner)
    if _is_arrow_text(kind):
        return _arrow_text_slots(column, runner)
    if types.is_time64(kind):  # Python's own times would lose the nanoseconds.
        return array_slots(
            np.asarray(column.cast("int64")).view(f"m8[{kind.unit}]"), argument, runner
        )
    if types.is_primitive(kind):
        return array_slots(np.asarray(column), argument, runner)
    return list_slots(column.to_pylist(), argument, runner)


def polars_slots(column: Any, argument: str, runner: Runner) -> Slots:
    """Slots for a Series."""
    polars, dtype = sys.modules["polars"], column.dtype
    if column.null_count():
        filled = column.fill_nan(None) if dtype.is_float() else column
        refuse_missing(filled.is_null().to_numpy(), argument)
    if dtype == polars.String:
        return _polars_text_slots(column, runner)
    if dtype == polars.Enum:
        codes, names = column.to_physical().to_numpy(), dtype.categories
        return coded_slots(codes, len(names), names.to_numpy, in_order=True)
    if dtype == polars.Categorical:
        return _polars_categorical_slots(column, argument, runner)
    if dtype == polars.Time:  # Python's own times would lose the nanoseconds.
        return array_slots(column.to_physical().to_numpy().view("m8[ns]"), argument, runner)
    is_native = dtype.is_float() or (dtype.is_integer() and "128" not in str(dtype))
    if is_native or dtype in (polars.Boolean, polars.Date, polars.Datetime, polars.Duration):
        return array_slots(column.to_numpy(), argument, runner)
    return list_slots(column.to_list(), argument, runner)


def _polars_categorical_slots(column: Any, argument: str, runner: Runner) -> Slots:
    """Its codes are shared with other columns and mean no order, so they are renumbered."""
    groups = array_slots(column.to_physical().to_numpy(), argument, runner).partition(runner)

    def names() -> NDArray[Any]:
        distinct = column.unique()
        return distinct.gather(distinct.to_physical().arg_sort()).to_numpy()

    return coded_slots(groups.codes, len(groups.sizes), names, in_order=False)


def _is_arrow_text(kind: Any) -> bool:
    return str(kind).removeprefix("large_").removesuffix("_view") in ("string", "binary")


def _joined(column: Any) -> Any:
    return column.combine_chunks() if hasattr(column, "chunks") else column


def _arrow_text_slots(column: Any, runner: Runner) -> Slots:
    text = _joined(column.cast("large_string" if "string" in str(column.type) else "large_binary"))
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    return _text_slots(data or b"", bounds, lambda rows: np.array(text.take(rows)), runner)


def _polars_text_slots(column: Any, runner: Runner) -> Slots:
    data, bounds = bytearray(), np.zeros(len(column) + 1, np.int64)
    for start in range(0, len(column), JOINED_AT_ONCE):
        data += column.slice(start, JOINED_AT_ONCE).str.join("").item().encode()
    np.cumsum(column.str.len_bytes().to_numpy(), dtype=np.int64, out=bounds[1:])
    return _text_slots(data, bounds, lambda rows: column.gather(rows).to_numpy(), runner)


def _text_slots(
    data: Any, bounds: NDArray[np.int64], take: Callable[[Any], NDArray[Any]], runner: Runner
) -> Slots:
    """Slots for texts laid end to end. The libraries' own encoders would hold up Ctrl-C."""
    job = NumberBytes(np.frombuffer(data, np.uint8), offsets=bounds)
    codes, first_rows = runner.run(job).arrays()
    return coded_slots(codes, len(first_rows), lambda: take(first_rows), in_order=False)
