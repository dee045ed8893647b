"""Labels in any form become a `Partition`."""

import sys
from collections.abc import Sequence, ValuesView
from typing import Any

import numpy as np

from clusterval.inputs.label_columns import arrow_slots, pandas_slots, polars_slots
from clusterval.inputs.label_values import (
    FROM_ARRAYS,
    MissingLabelError,
    array_slots,
    list_slots,
    refuse_missing,
)
from clusterval.inputs.lazy import refuse_dask
from clusterval.inputs.partition import LEFT_OUT, Partition
from clusterval.inputs.slots import Slots
from clusterval.inputs.tables import as_array, column_names, take_rows
from clusterval.runtime.runner import Runner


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


def read_labels(labels: Any, argument: str, runner: Runner) -> Slots:
    """Check `labels` and give each distinct one a slot, with as little copying as can be."""
    if type(labels) is np.ndarray:
        if labels.ndim != 1 or not len(labels):
            check_label_shape(labels.shape, argument)
            labels = labels[:, 0]
        return array_slots(labels, argument, runner)

    if isinstance(labels, Sequence | ValuesView) and not isinstance(labels, str | bytes):
        check_label_shape((len(labels),), argument)
        return list_slots(labels if type(labels) is list else list(labels), argument, runner)

    column_names(labels, argument)  # Refuses a saved pandas index.
    if pandas := sys.modules.get("pandas"):
        if isinstance(labels, pandas.DataFrame):
            check_label_shape(labels.shape, argument)
            labels = labels.iloc[:, 0]
        if isinstance(labels, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray):
            check_label_shape(labels.shape, argument)
            return pandas_slots(labels, argument, runner)

    if (polars := sys.modules.get("polars")) and isinstance(
        labels, polars.Series | polars.DataFrame
    ):
        check_label_shape(labels.shape, argument)
        column = labels if isinstance(labels, polars.Series) else labels.to_series()
        return polars_slots(column, argument, runner)

    if pyarrow := sys.modules.get("pyarrow"):
        if isinstance(labels, pyarrow.Table | pyarrow.RecordBatch):
            check_label_shape(labels.shape, argument)
            labels = labels.column(0)
        if isinstance(labels, pyarrow.Array | pyarrow.ChunkedArray):
            check_label_shape((len(labels),), argument)
            return arrow_slots(labels, argument, runner)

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
