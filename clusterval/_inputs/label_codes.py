"""Labels as small integers: the form that every kind of label takes on its way to a partition.

Integer labels and categorical codes are in that form already, and are counted where they lie.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.partition import Partition
from clusterval._kernels.counting import Column, Renumber, Tally, sampled_bounds
from clusterval._kernels.hashing import NumberBytes, as_integers, number_objects
from clusterval._runtime.messages import MUTED, RowError, warn
from clusterval._runtime.threads import Runner
from clusterval.typing import Codes, Mask


@dataclass(slots=True)
class LabelCodes:
    """Rows share a code exactly when their labels are equal. Some codes may have no rows."""

    column: Column
    """Shape (n,): integers for which `value - low` is a code below `span`."""
    names: Callable[[], NDArray[Any]]
    """Returns each code's label, in shape (span,). A score needs none, so this is a function."""
    in_order: bool
    """Whether the codes are in the sorted order of their labels."""
    measure: Callable[[], "LabelCodes"] | None = None
    """If the span is a guess, this makes the codes again from every row."""

    def in_label_order(self, runner: Runner) -> "LabelCodes":
        """The same labels, with the codes sorted by name."""
        if self.in_order:
            return self
        names = self.names()
        order = label_order(names)
        job = runner.run(Renumber(self.column, _positions(order, len(order))))
        if job.escaped:
            return measured(self)[0].in_label_order(runner)
        return LabelCodes(Column(job.codes, 0, len(order)), lambda: names.take(order), True)

    def partition(self, runner: Runner) -> Partition:
        """Number the occupied codes in label order."""
        coded = self.in_label_order(runner)
        tally = runner.run(Tally(coded.column))
        if tally.escaped:
            return measured(coded)[0].partition(runner)
        sizes, names, positions = tally.totals(), coded.names(), None
        column, kept = coded.column, sizes.nonzero()[0]
        if len(kept) < column.span:
            sizes, names = sizes.take(kept), names.take(kept)
            if kept[-1] - kept[0] < len(kept):
                column = Column(column.values, column.low + int(kept[0]), len(kept))
            else:
                positions = _positions(kept, column.span)
        return Partition(runner.run(Renumber(column, positions)).codes, names, sizes)


def measured(*labelings: LabelCodes) -> list[LabelCodes]:
    """Replace guessed spans with true ones, after a job found a row outside its span."""
    if not any(coded.measure for coded in labelings):
        raise ValueError("the labels hold a code with no category, or changed while being read")
    return [coded.measure() if coded.measure else coded for coded in labelings]


def given_codes(
    codes: NDArray[Any], span: int, names: Callable[[], NDArray[Any]], *, in_order: bool
) -> LabelCodes:
    """Use another library's codes, which run from 0 to below `span`."""
    if not (codes.flags.c_contiguous and codes.flags.aligned):
        codes = codes.copy()
    return LabelCodes(Column(codes, 0, span), names, in_order)


def _positions(occupied: NDArray[np.intp], span: int) -> Codes:
    positions = np.empty(span, np.int32)
    positions[occupied] = np.arange(len(occupied), dtype=np.int32)
    return positions


# Integers are their own codes if they span at most this many, plus this many for each row.
FREE_SPAN, SPAN_PER_ROW = 256, 2
MAX_SPAN = 2**31 - 1
# The range of more integers than this is guessed from a sample, which saves a pass over them.
# With a plain min and max, the ARI of a million labels takes nearly twice as long.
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


def array_codes(array: NDArray[Any], argument: str, runner: Runner) -> LabelCodes:
    """The codes of a 1-D array that is not empty."""
    dtype, flags = array.dtype, array.flags
    kind = dtype.kind
    # Equal values of the other types can differ in their bytes.
    if kind not in "iubSUmMf" or (kind == "f" and dtype.itemsize > 8):
        return list_codes(array.tolist(), argument, runner)
    if not (flags.c_contiguous and flags.aligned and dtype.isnative):
        array = np.array(array, dtype.newbyteorder("="), order="C")
    if kind in "iub":
        return _integer_codes(array, argument, runner, guess=len(array) > GUESS_ABOVE)
    return _hashed_codes(array, argument, runner)


def list_codes(items: list[Any], argument: str, runner: Runner) -> LabelCodes:
    """The codes of a list, not empty, of hashable objects or of rows that hold one each."""
    if (integers := as_integers(items)) is not None:
        return array_codes(integers, argument, runner)
    try:
        codes, names = number_objects(items)
    except TypeError:
        return list_codes(_unwrapped(items, argument), argument, runner)
    types = set(map(type, names))
    if not types <= NEVER_MISSING:
        if len(names) == len(items) > 1 and not MUTED.get() and _are_groups(names):
            raise ValueError(
                f"every item of {argument} is a different {type(names[0]).__name__}, so it seems "
                f"to list groups, not to label rows. {FROM_GROUPS}"
            )
        refuse_missing(np.array([is_missing(name) for name in names])[codes], argument)
        _warn_of_scores(np.array([name for name in names if isinstance(name, FLOATS)]), argument)
    return LabelCodes(Column(codes, 0, len(names)), lambda: _as_array(names, types), False)


class MissingLabelError(RowError):
    """Some rows have no label."""

    missing: Mask
    """Shape (n,): marks those rows, or at least those with one kind of missing value."""


def refuse_missing(missing: Mask, argument: str) -> None:
    """Raise the one error for missing labels, if any row is marked."""
    if count := int(np.count_nonzero(missing)):
        message = (
            "{argument} has {count:,} missing value{s} (first at row {row}); drop those rows or "
            "give them a label"
        )
        error = MissingLabelError.at(np.argmax(missing), message, count, argument=argument)
        error.missing = missing
        raise error


def _integer_codes(
    array: NDArray[Any], argument: str, runner: Runner, *, guess: bool
) -> LabelCodes:
    dtype, n = array.dtype, len(array)
    signed = array if dtype.kind == "i" else array.view(f"i{dtype.itemsize}")
    measure = None
    if guess:
        low, high = _guessed_bounds(signed)
        measure = partial(_integer_codes, array, argument, runner, guess=False)
    elif n > GUESS_ABOVE:
        low, high = int(signed.min()), int(signed.max())
    else:
        low, high = sampled_bounds(signed, 1)
    span = high - low + 1
    if span > FREE_SPAN + SPAN_PER_ROW * n or span > MAX_SPAN:
        return _hashed_codes(array, argument, runner)
    return LabelCodes(
        Column(signed, low, span),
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


def _hashed_codes(array: NDArray[Any], argument: str, runner: Runner) -> LabelCodes:
    dtype, kind = array.dtype, array.dtype.kind
    codes, first_rows = runner.run(NumberBytes(array.view(np.uint8), width=dtype.itemsize)).arrays()
    if kind in "fmM":
        names = array.take(first_rows)
        if np.isnan(names).any():
            refuse_missing(np.isnan(array), argument)
        if kind == "f":
            if np.count_nonzero(names == 0) == 2:
                return array_codes(array + 0, argument, runner)  # Turns -0.0 into 0.0.
            _warn_of_scores(names, argument)
    return LabelCodes(Column(codes, 0, len(first_rows)), lambda: array.take(first_rows), False)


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


def label_order(names: NDArray[Any]) -> NDArray[np.intp]:
    """The positions of distinct labels, from first to last.

    A mix that cannot be sorted has its numbers first, then its text, then other types by name.
    """
    if names.dtype.kind not in "OSU":
        return names.argsort()
    try:
        return _sorted(names)
    except TypeError:
        kinds = defaultdict(list)
        for position, name in enumerate(names):
            kinds[_kind(name)].append(position)
    if len(kinds) == 1:
        return _sorted(np.array([repr(name) for name in names], object))
    groups = (np.array(kinds[kind]) for kind in sorted(kinds))
    return np.concatenate([group[label_order(names[group])] for group in groups])


def _kind(name: Any) -> tuple[int, str]:
    if isinstance(name, Real | np.bool_):
        return 0, ""
    return (1, "") if isinstance(name, str) else (2, type(name).__name__)


def _sorted(names: NDArray[Any]) -> NDArray[np.intp]:
    if names.dtype != object:
        return names.argsort(kind="stable")
    return np.array(sorted(range(len(names)), key=names.tolist().__getitem__), np.intp)
