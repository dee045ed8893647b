"""Labels in any container become a `Partition`. No optional package is imported here."""

import sys
from collections.abc import Callable, Sequence, ValuesView
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.containers import as_array, column_names, is_a, refuse_dask, take_rows
from clusterval._inputs.label_codes import (
    FROM_ARRAYS,
    LabelCodes,
    MissingLabelError,
    array_codes,
    given_codes,
    list_codes,
    refuse_missing,
)
from clusterval._inputs.partition import LEFT_OUT, Partition
from clusterval._kernels.hashing import NumberBytes
from clusterval._runtime.threads import Runner
from clusterval.typing import Integers


def encode_labels(labels: Any, argument: str, runner: Runner) -> Partition:
    """Encode `labels`; errors call them `argument`."""
    return read_labels(labels, argument, runner).partition(runner)


def encode_reference(classes: Any, argument: str, runner: Runner) -> Partition:
    """Encode the classes of a report, in which a row whose class is missing is `LEFT_OUT`."""
    try:
        return encode_labels(classes, argument, runner)
    except MissingLabelError as error:
        present = np.flatnonzero(~error.missing)
        codes = np.full(len(error.missing), LEFT_OUT, np.int32)
    if not len(present):
        return Partition(codes, np.empty(0, object), np.empty(0, np.int64))
    known = encode_reference(take_rows(classes, present), argument, runner)
    codes[present] = known.codes
    return Partition(codes, known.names, known.sizes)


def no_classes(argument: str) -> ValueError:
    """The error for a reference in which every row is left out."""
    return ValueError(f"every value of {argument} is missing, so there is nothing to compare with")


def read_labels(labels: Any, argument: str, runner: Runner) -> LabelCodes:
    """Check `labels` and give each distinct one a code, with as little copying as can be."""
    if type(labels) is np.ndarray:
        if labels.ndim != 1 or not len(labels):
            check_label_shape(labels.shape, argument)
            labels = labels[:, 0]
        return array_codes(labels, argument, runner)

    if isinstance(labels, Sequence | ValuesView) and not isinstance(labels, str | bytes):
        check_label_shape((len(labels),), argument)
        return list_codes(labels if type(labels) is list else list(labels), argument, runner)

    column_names(labels, argument)  # Refuses a saved pandas index.
    if is_a(labels, "pandas", "DataFrame", "Series", "Index") or is_a(
        labels, "pandas.api.extensions", "ExtensionArray"
    ):
        check_label_shape(labels.shape, argument)
        return pandas_codes(labels.iloc[:, 0] if labels.ndim == 2 else labels, argument, runner)
    if is_a(labels, "polars", "DataFrame", "Series"):
        check_label_shape(labels.shape, argument)
        return polars_codes(labels.to_series() if labels.shape[1:] else labels, argument, runner)
    if is_a(labels, "pyarrow", "Table", "RecordBatch"):
        check_label_shape(labels.shape, argument)
        labels = labels.column(0)
    if is_a(labels, "pyarrow", "Array", "ChunkedArray"):
        check_label_shape((len(labels),), argument)
        return arrow_codes(labels, argument, runner)

    refuse_dask(labels, argument)
    array = as_array(labels, argument)
    if not array.ndim:
        raise ValueError(
            f"{argument} must be a list, array or column with one label for each row, "
            f"not {type(labels).__name__}"
        )
    if isinstance(labels, np.ma.MaskedArray):
        check_label_shape(array.shape, argument)
        mask = np.ma.getmaskarray(labels).ravel()
        refuse_missing(mask != np.zeros((), mask.dtype), argument)  # Any field of a record counts.
    return read_labels(array, argument, runner)


def check_label_shape(shape: tuple[int, ...], argument: str) -> None:
    """Refuse anything but one column with some rows."""
    if not shape or shape[1:] not in ((), (1,)):
        raise ValueError(
            f"{argument} must be 1-D or a single column, with one label for each row, but has "
            f"shape {shape}. {FROM_ARRAYS}"
        )
    if not shape[0]:
        raise ValueError(f"{argument} is empty")


# Rows of text that polars joins in one call, during which Ctrl-C has to wait.
JOINED_AT_ONCE = 1 << 18


def pandas_codes(column: Any, argument: str, runner: Runner) -> LabelCodes:
    """The codes of a Series, an Index or an extension array."""
    pandas = sys.modules["pandas"]
    if isinstance(column.dtype, np.dtype):
        return array_codes(column.to_numpy(), argument, runner)
    values = getattr(column, "array", column)
    if isinstance(values, pandas.arrays.ArrowExtensionArray):
        return arrow_codes(values.__arrow_array__(), argument, runner)
    if isinstance(values, pandas.Categorical):
        codes, categories = values.codes, values.categories
        if codes.min() < 0:
            refuse_missing(codes < 0, argument)
        return given_codes(codes, len(categories), lambda: np.array(categories), in_order=True)
    if isinstance(values, pandas.arrays.NumpyExtensionArray):
        return array_codes(np.asarray(values), argument, runner)
    refuse_missing(np.asarray(values.isna()), argument)
    if values.dtype.kind in "iubf":
        dtype = getattr(values.dtype, "numpy_dtype", None)
        return array_codes(values.to_numpy(dtype), argument, runner)
    codes, distinct = values.factorize()
    return given_codes(codes, len(distinct), lambda: np.array(distinct), in_order=False)


def arrow_codes(column: Any, argument: str, runner: Runner) -> LabelCodes:
    """The codes of an Array or a ChunkedArray."""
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
            return given_codes(codes, len(names), lambda: np.array(names), in_order=True)
        return arrow_codes(column.dictionary_decode(), argument, runner)
    if _is_arrow_text(kind):
        return _arrow_text_codes(column, runner)
    if types.is_time64(kind):  # Python's own times would lose the nanoseconds.
        return array_codes(
            np.asarray(column.cast("int64")).view(f"m8[{kind.unit}]"), argument, runner
        )
    if types.is_primitive(kind):
        return array_codes(np.asarray(column), argument, runner)
    return list_codes(column.to_pylist(), argument, runner)


def polars_codes(column: Any, argument: str, runner: Runner) -> LabelCodes:
    """The codes of a Series."""
    polars, dtype = sys.modules["polars"], column.dtype
    if column.null_count():
        filled = column.fill_nan(None) if dtype.is_float() else column
        refuse_missing(filled.is_null().to_numpy(), argument)
    if dtype == polars.String:
        return _polars_text_codes(column, runner)
    if dtype == polars.Enum:
        codes, names = column.to_physical().to_numpy(), dtype.categories
        return given_codes(codes, len(names), names.to_numpy, in_order=True)
    if dtype == polars.Categorical:
        return _polars_categorical_codes(column, argument, runner)
    if dtype == polars.Time:  # Python's own times would lose the nanoseconds.
        return array_codes(column.to_physical().to_numpy().view("m8[ns]"), argument, runner)
    is_native = dtype.is_float() or (dtype.is_integer() and "128" not in str(dtype))
    if is_native or dtype in (polars.Boolean, polars.Date, polars.Datetime, polars.Duration):
        return array_codes(column.to_numpy(), argument, runner)
    return list_codes(column.to_list(), argument, runner)


def _polars_categorical_codes(column: Any, argument: str, runner: Runner) -> LabelCodes:
    """Its codes are shared with other columns and mean no order, so they are renumbered."""
    groups = array_codes(column.to_physical().to_numpy(), argument, runner).partition(runner)

    def names() -> NDArray[Any]:
        distinct = column.unique()
        return distinct.gather(distinct.to_physical().arg_sort()).to_numpy()

    return given_codes(groups.codes, len(groups.sizes), names, in_order=False)


def _is_arrow_text(kind: Any) -> bool:
    return str(kind).removeprefix("large_").removesuffix("_view") in ("string", "binary")


def _joined(column: Any) -> Any:
    return column.combine_chunks() if hasattr(column, "chunks") else column


def _arrow_text_codes(column: Any, runner: Runner) -> LabelCodes:
    text = _joined(column.cast("large_string" if "string" in str(column.type) else "large_binary"))
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    return _text_codes(data or b"", bounds, lambda rows: np.array(text.take(rows)), runner)


def _polars_text_codes(column: Any, runner: Runner) -> LabelCodes:
    data, bounds = bytearray(), np.zeros(len(column) + 1, np.int64)
    for start in range(0, len(column), JOINED_AT_ONCE):
        data += column.slice(start, JOINED_AT_ONCE).str.join("").item().encode()
    np.cumsum(column.str.len_bytes().to_numpy(), dtype=np.int64, out=bounds[1:])
    return _text_codes(data, bounds, lambda rows: column.gather(rows).to_numpy(), runner)


def _text_codes(
    data: Any, bounds: Integers, take: Callable[[Any], NDArray[Any]], runner: Runner
) -> LabelCodes:
    """The codes of texts laid end to end. The libraries' own encoders would hold up Ctrl-C."""
    job = NumberBytes(np.frombuffer(data, np.uint8), offsets=bounds)
    codes, first_rows = runner.run(job).arrays()
    return given_codes(codes, len(first_rows), lambda: take(first_rows), in_order=False)
