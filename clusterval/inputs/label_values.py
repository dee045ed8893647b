"""Slots for labels held in a numpy array or a list. Labels are told apart by equality alone."""

import sys
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._kernels.counting import Extent
from clusterval._kernels.hashing import NumberBytes, as_integers, number_objects
from clusterval.inputs.slots import Slots
from clusterval.runtime.notices import warn
from clusterval.runtime.runner import Runner

# Integers are their own slots if they span at most this many, plus this many for each row.
FREE_SPAN, SPAN_PER_ROW = 256, 2
MAX_SPAN = 2**31 - 1

NEVER_MISSING = {str, bytes, int, bool, np.str_, np.bytes_, np.int64, np.int32}
FLOATS = float, np.floating


def array_slots(array: NDArray[Any], argument: str, runner: Runner) -> Slots:
    """Slots for a 1-D array that is not empty."""
    dtype, flags = array.dtype, array.flags
    kind = dtype.kind
    # Equal values of the other types can differ in their bytes.
    if kind not in "iubSUmMf" or (kind == "f" and dtype.itemsize > 8):
        return list_slots(array.tolist(), argument, runner)
    if not (flags.c_contiguous and flags.aligned and dtype.isnative):
        array = np.array(array, dtype.newbyteorder("="), order="C")
    if kind in "iub" and (slots := _direct_slots(array, runner)):
        return slots

    codes, first_rows = runner.run(NumberBytes(array.view(np.uint8), dtype.itemsize)).arrays()
    if kind in "fmM":
        names = array.take(first_rows)
        if np.isnan(names).any():
            refuse_missing(np.isnan(array), argument)
        if kind == "f":
            if np.count_nonzero(names == 0) == 2:
                return array_slots(array + 0, argument, runner)  # Turns -0.0 into 0.0.
            _warn_of_scores(names, argument)
    return Slots((codes, 0, len(first_rows)), lambda: array.take(first_rows), False)


def list_slots(items: list[Any], argument: str, runner: Runner) -> Slots:
    """Slots for a list, not empty, of hashable objects or of rows that hold one each."""
    if (integers := as_integers(items)) is not None:
        return array_slots(integers, argument, runner)
    try:
        codes, names = number_objects(items)
    except TypeError:
        return list_slots(_unwrapped(items, argument), argument, runner)
    types = set(map(type, names))
    if not types <= NEVER_MISSING:
        refuse_missing(np.array([_is_missing(name) for name in names])[codes], argument)
        _warn_of_scores(np.array([name for name in names if isinstance(name, FLOATS)]), argument)
    return Slots((codes, 0, len(names)), lambda: _as_array(names, types), False)


def refuse_missing(missing: NDArray[np.bool_], argument: str) -> None:
    """Raise the one error for missing labels, if any row is marked."""
    if count := int(np.count_nonzero(missing)):
        raise ValueError(
            f"{argument} has {count:,} missing value{'s' * (count > 1)} "
            f"(first at row {np.argmax(missing)}); drop those rows or give them a label"
        )


def _direct_slots(array: NDArray[Any], runner: Runner) -> Slots | None:
    dtype = array.dtype
    signed = array if dtype.kind == "i" else array.view(f"i{dtype.itemsize}")
    low, high = runner.run(Extent(signed)).bounds()
    span = high - low + 1
    if span > FREE_SPAN + SPAN_PER_ROW * len(array) or span > MAX_SPAN:
        return None

    def names() -> NDArray[Any]:
        return np.arange(low, high + 1, dtype=np.int64).astype(dtype, copy=False)

    return Slots((signed, low, span), names, low >= 0 or signed is array)


def _is_missing(name: Any) -> bool:
    if isinstance(name, tuple):
        return any(map(_is_missing, name))
    if name is None or name is np.ma.masked:
        return True
    if (pandas := sys.modules.get("pandas")) and name is pandas.NA:
        return True
    if (pyarrow := sys.modules.get("pyarrow")) and isinstance(name, pyarrow.Scalar):
        return _is_missing(name.as_py())
    return bool(name != name)


def _warn_of_scores(names: NDArray[Any], argument: str) -> None:
    fractional = names[names != np.floor(names)]
    if len(fractional):
        warn(
            f"{argument} holds floats that are not whole, such as {fractional[0]}, which look like "
            "scores rather than labels; each distinct value was taken as a group of its own"
        )


def _unwrapped(items: list[Any], argument: str) -> list[Any]:
    """The labels of a column vector written as nested lists. Other unhashables are refused."""
    refuse_missing(np.array([item is np.ma.masked for item in items]), argument)
    is_column = isinstance(items[0], list | np.ndarray)
    for row, item in enumerate(items):
        if is_column and (len(item) if isinstance(item, list) else np.shape(item)) in (1, (1,)):
            continue
        if is_column or not _is_hashable(item):
            raise ValueError(
                f"{argument} must be 1-D, with one hashable label for each row, "
                f"but row {row} holds {type(item).__name__} {item!r:.40}"
            )
    if not is_column:
        raise ValueError(f"{argument} holds labels that cannot be compared for equality")
    return [item[0] for item in items]


def _is_hashable(item: Any) -> bool:
    return all(map(_is_hashable, item)) if isinstance(item, tuple) else isinstance(item, Hashable)


def _as_array(names: list[Any], types: set[type]) -> NDArray[Any]:
    """Numbers all of one fixed-size type keep that type. Anything else stays as it is."""
    only = next(iter(types))
    if len(types) == 1 and issubclass(only, bool | float | np.number | np.bool_):
        return np.array(names)
    return np.fromiter(names, object, len(names))
