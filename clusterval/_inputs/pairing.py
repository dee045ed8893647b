"""Rows pair by position, and only where nothing suggests that they are in another order."""

import sys
from itertools import combinations
from typing import Any

import numpy as np

from clusterval._inputs.annotated import Cells
from clusterval._inputs.containers import is_a


def check_lengths(**lengths: int) -> None:
    """Refuse inputs, given by name, that cannot be of the same rows."""
    (first, n), *others = lengths.items()
    for name, length in others:
        if length != n:
            raise ValueError(
                f"{first} has {n:,} row{'s' * (n != 1)} and {name} has {length:,}; their lengths "
                "must be equal, with one label for each row"
            )


def row_index(*inputs: Any) -> Any:
    """The index of the first pandas input, which per-row results carry; None if there is none."""
    return next((value.index for value in inputs if _is_indexed(value)), None)


def _is_indexed(value: Any) -> bool:
    if isinstance(value, Cells):
        return True
    return hasattr(value, "iloc") and is_a(value, "pandas", "Series", "DataFrame")


def check_alignment(**inputs: Any) -> None:
    """Refuse two pandas inputs, given by name, unless their indexes allow pairing by position."""
    indexes = [
        (name + ".obs" * isinstance(value, Cells), value.index)
        for name, value in inputs.items()
        if _is_indexed(value)
    ]
    for (first, keys), (second, other_keys) in combinations(indexes, 2):
        # Unequal lengths have an error of their own.
        if len(keys) == len(other_keys) and not pair_by_position(keys, other_keys):
            raise _out_of_order(first, keys, second, other_keys)


def pair_by_position(keys: Any, other_keys: Any) -> bool:
    """Whether two equally long pandas indexes are one of the three cases known to be safe.

    They are equal row by row; or one is the default 0..n-1 and the other increases, as that of a
    filtered frame does; or they have no key in common.
    """
    if keys.equals(other_keys):
        return True
    pairs = [_in_one_type(*pair) for pair in _comparable(keys, other_keys)]
    return any(first.equals(second) for first, second in pairs) or all(
        (_is_default(first) and second.is_monotonic_increasing)
        or (_is_default(second) and first.is_monotonic_increasing)
        or not _share_a_key(first, second)
        for first, second in pairs
    )


def misaligned(first: str, second: str, row: int, advice: str) -> ValueError:
    """The error for two inputs whose keys first differ at this row."""
    return ValueError(
        f"the indexes of {first} and {second} share keys, but not row by row (they first differ "
        f"at row {row}). {advice}"
    )


def _comparable(keys: Any, other_keys: Any) -> list[tuple[Any, Any]]:
    """The parts of two indexes that could name the same rows.

    `groupby().apply()` puts a level in front of the keys, so any level may be them.
    """
    if keys.nlevels == other_keys.nlevels:
        if keys.nlevels > 1 and None not in keys.names and set(keys.names) == set(other_keys.names):
            other_keys = other_keys.reorder_levels(keys.names)
        return [(keys, other_keys)]
    levels, other_levels = (
        [index.get_level_values(i) for i in range(index.nlevels)] for index in (keys, other_keys)
    )
    return [(a, b) for a in levels for b in other_levels if a.is_unique == b.is_unique]


def _in_one_type(keys: Any, other_keys: Any) -> tuple[Any, Any]:
    """Ids that one side holds as numbers and the other as text are still the same ids."""
    pandas = sys.modules["pandas"]

    def as_numbers(index: Any) -> Any:
        if isinstance(index, pandas.CategoricalIndex):
            index = pandas.Index(np.asarray(index))
        try:
            return pandas.to_numeric(index) if index.inferred_type == "string" else index
        except ValueError:
            return index

    is_text = [isinstance(index[0], str) for index in (keys, other_keys)]
    return (keys, other_keys) if all(is_text) else (as_numbers(keys), as_numbers(other_keys))


def _is_default(index: Any) -> bool:
    return index.dtype.kind in "iu" and index.equals(sys.modules["pandas"].RangeIndex(len(index)))


def _share_a_key(keys: Any, other_keys: Any) -> bool:
    return bool((keys.unique().get_indexer(other_keys) >= 0).any())


def _out_of_order(first: str, keys: Any, second: str, other_keys: Any) -> ValueError:
    codes, other_codes = np.split(
        keys.to_flat_index().append(other_keys.to_flat_index()).factorize()[0], 2
    )
    is_shared = np.isin(codes, other_codes)
    by_key = f"pass {second}.loc[{first}.index]"
    if not (keys.is_unique and other_keys.is_unique):
        by_key = f"make the keys unique, since some repeat, and {by_key}"
    elif keys.nlevels != other_keys.nlevels:
        by_key = f"take off the other levels with .droplevel(), and {by_key}"
    elif not is_shared.any():
        by_key = f"give both indexes the same type, and {by_key}"
    elif not is_shared.all():
        by_key = f"keep those that both have, with {first}.align({second}, join='inner', axis=0)"
    ways = [
        f"If the keys name the rows, pair them by key: {by_key}.",
        "If the rows are already in the same order, as labels just fitted to them are, pair them "
        f"by position: pass {second}.to_numpy().",
    ]
    # A default index is most likely not keys at all, unless a groupby has put a level before it.
    if keys.nlevels == other_keys.nlevels and (_is_default(keys) or _is_default(other_keys)):
        ways.reverse()
    return misaligned(first, second, int((codes != other_codes).argmax()), " ".join(ways))
