"""Slots for the columns of pandas, polars and pyarrow. None of them is imported here."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.label_values import array_slots, list_slots, refuse_missing
from clusterval.inputs.slots import Slots, coded_slots
from clusterval.runtime.runner import Runner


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
            return _dictionary_slots(column, in_order=True)
        return arrow_slots(column.dictionary_decode(), argument, runner)
    if _is_arrow_text(kind):
        return _dictionary_slots(_joined(column.dictionary_encode()), in_order=False)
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
        column = column.cast(polars.Enum(column.unique()))
    if column.dtype == polars.Enum:
        codes, names = column.to_physical().to_numpy(), column.dtype.categories
        return coded_slots(codes, len(names), names.to_numpy, in_order=dtype == polars.Enum)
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


def _dictionary_slots(column: Any, *, in_order: bool) -> Slots:
    codes, names = column.indices.to_numpy(), column.dictionary
    return coded_slots(codes, len(names), lambda: np.array(names), in_order=in_order)
