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
from clusterval.runtime.notices import MUTED, RowError, warn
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

FROM_GROUPS = (
    "If each item lists the members of a group, use label_of = dict((member, i) for i, group in "
    "enumerate(groups) for member in group), and pass [label_of[member] for member in members], "
    "with the members in the same order for every input"
)
FROM_ARRAYS = (
    "For a label image, pass numpy.ravel of it; for one-hot rows or probabilities, their "
    f"argmax(axis=1). {FROM_GROUPS}"
)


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
        if len(names) == len(items) > 1 and not MUTED.get() and _are_groups(names):
            raise ValueError(
                f"every item of {argument} is a different {type(names[0]).__name__}, so it seems "
                f"to list groups, not to label rows. {FROM_GROUPS}"
            )
        refuse_missing(np.array([is_missing(name) for name in names])[codes], argument)
        _warn_of_scores(np.array([name for name in names if isinstance(name, FLOATS)]), argument)
    return Slots((codes, 0, len(names)), lambda: _as_array(names, types), False)


class MissingLabelError(RowError):
    """Some rows have no label."""

    missing: NDArray[np.bool_]
    """Shape (n,): marks those rows, or at least those with one kind of missing value."""


def refuse_missing(missing: NDArray[np.bool_], argument: str) -> None:
    """Raise the one error for missing labels, if any row is marked."""
    if count := int(np.count_nonzero(missing)):
        message = (
            "{argument} has {count:,} missing value{s} (first at row {row}); drop those rows or "
            "give them a label"
        )
        error = MissingLabelError.at(np.argmax(missing), message, count, argument=argument)
        error.missing = missing
        raise error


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


def is_missing(name: Any) -> bool:
    """Whether a label is None, NaN or another library's mark of a missing value."""
    if isinstance(name, tuple):
        return any(map(is_missing, name))
    if name is None or name is np.ma.masked:
        return True
    if (pandas := sys.modules.get("pandas")) and name is pandas.NA:
        return True
    if (pyarrow := sys.modules.get("pyarrow")) and isinstance(name, pyarrow.Scalar):
        return is_missing(name.as_py())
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
                "holds {item}. {advice}",
                advice=FROM_ARRAYS if isinstance(item, list | np.ndarray) else FROM_GROUPS,
                argument=argument,
                item=f"{type(item).__name__} {item!r:.40}",
            )
    if not is_column:
        raise ValueError(f"{argument} holds labels that cannot be compared for equality")
    return [item[0] for item in items]


def _are_groups(items: list[Any]) -> bool:
    """Whether distinct items are all sets, or sequences that have no member in common."""
    if all(isinstance(item, frozenset) for item in items):
        return True
    is_nested = all(isinstance(item, frozenset | tuple | range) for item in items)
    return is_nested and len(set().union(*items)) == sum(map(len, items))


def _is_hashable(item: Any) -> bool:
    return all(map(_is_hashable, item)) if isinstance(item, tuple) else isinstance(item, Hashable)


def _as_array(names: list[Any], types: set[type]) -> NDArray[Any]:
    """Numbers all of one fixed-size type keep that type. Anything else stays as it is."""
    only = next(iter(types))
    if len(types) == 1 and issubclass(only, bool | float | complex | np.number | np.bool_):
        return np.array(names)
    return np.fromiter(names, object, len(names))
