"""Slots for labels held in a numpy array or a list. Labels are told apart by equality alone."""

import sys
from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._kernels.counting import sampled_bounds
from clusterval._kernels.hashing import NumberBytes, as_integers, number_objects
from clusterval.inputs.slots import Slots
from clusterval.runtime.notices import RowError, warn
from clusterval.runtime.runner import Runner

# Integers are their own slots if they span at most this many, plus this many for each row.
FREE_SPAN, SPAN_PER_ROW = 256, 2
MAX_SPAN = 2**31 - 1
# The range of more integers than this is guessed from a sample, which saves a pass over them.
GUESS_ABOVE, SAMPLED_ROWS = 16_384, 1024
# Room in a guessed range for rare labels: a wider one makes a larger table.
LEAST_MARGIN = 16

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
    if kind in "iub":
        return _integer_slots(array, argument, runner, guess=len(array) > GUESS_ABOVE)
    return _hashed_slots(array, argument, runner)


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
        message = (
            "{argument} has {count:,} missing value{s} (first at row {row}); drop those rows or "
            "give them a label"
        )
        raise RowError.at(np.argmax(missing), message, count, argument=argument)


def _integer_slots(array: NDArray[Any], argument: str, runner: Runner, *, guess: bool) -> Slots:
    dtype, n = array.dtype, len(array)
    signed = array if dtype.kind == "i" else array.view(f"i{dtype.itemsize}")
    measure = None
    if guess:
        low, high = _guessed_bounds(signed)
        measure = partial(_integer_slots, array, argument, runner, guess=False)
    elif n > GUESS_ABOVE:
        low, high = int(signed.min()), int(signed.max())
    else:
        low, high = sampled_bounds(signed, 1)
    span = high - low + 1
    if span > FREE_SPAN + SPAN_PER_ROW * n or span > MAX_SPAN:
        return _hashed_slots(array, argument, runner)
    return Slots(
        (signed, low, span),
        lambda: np.arange(low, high + 1, dtype=np.int64).astype(dtype, copy=False),
        low >= 0 or signed is array,
        measure,
    )


def _guessed_bounds(signed: NDArray[Any]) -> tuple[int, int]:
    """A sample's range with a margin. Labels seldom go below 0, or below -1 for noise."""
    low, high = sampled_bounds(signed, len(signed) // SAMPLED_ROWS | 1)
    margin, limits = max(LEAST_MARGIN, (high - low) // 64), np.iinfo(signed.dtype)
    low = 0 if 0 <= low <= margin else -1 if low == -1 else low - margin
    return max(low, limits.min), min(high + margin, limits.max)


def _hashed_slots(array: NDArray[Any], argument: str, runner: Runner) -> Slots:
    dtype, kind = array.dtype, array.dtype.kind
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
            raise RowError.at(
                row,
                "{argument} must be 1-D, with one hashable label for each row, but row {row} "
                "holds {item}",
                argument=argument,
                item=f"{type(item).__name__} {item!r:.40}",
            )
    if not is_column:
        raise ValueError(f"{argument} holds labels that cannot be compared for equality")
    return [item[0] for item in items]


def _is_hashable(item: Any) -> bool:
    return all(map(_is_hashable, item)) if isinstance(item, tuple) else isinstance(item, Hashable)


def _as_array(names: list[Any], types: set[type]) -> NDArray[Any]:
    """Numbers all of one fixed-size type keep that type. Anything else stays as it is."""
    only = next(iter(types))
    if len(types) == 1 and issubclass(only, bool | float | complex | np.number | np.bool_):
        return np.array(names)
    return np.fromiter(names, object, len(names))
