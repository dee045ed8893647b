"""Rows pair by position, so pandas inputs in different orders are refused."""

import sys
from itertools import combinations
from typing import Any

import numpy as np


def check_alignment(**inputs: Any) -> None:
    """Refuse two pandas inputs whose indexes hold the same keys in another order."""
    if (pandas := sys.modules.get("pandas")) is None:
        return
    indexed = pandas.Series, pandas.DataFrame
    indexes = [(name, value.index) for name, value in inputs.items() if isinstance(value, indexed)]
    for (first, keys), (second, other_keys) in combinations(indexes, 2):
        if (row := _first_reordered_row(keys, other_keys)) is not None:
            raise misaligned(
                first,
                second,
                row,
                f"To pair rows by key, pass {second}.loc[{first}.index] (the keys must be unique); "
                f"to pair them by position, pass {second}.to_numpy()",
            )


def misaligned(first: str, second: str, row: int, advice: str) -> ValueError:
    """The error for two inputs whose keys first differ at this row."""
    return ValueError(
        f"the indexes of {first} and {second} hold the same keys in a different order "
        f"(first at row {row}). {advice}"
    )


def _first_reordered_row(keys: Any, other_keys: Any) -> int | None:
    if (
        len(keys) != len(other_keys)
        or keys.nlevels != other_keys.nlevels
        or keys.equals(other_keys)
    ):
        return None
    codes, other_codes = np.split(keys.append(other_keys).factorize()[0] + 1, 2)  # NaN is -1.
    differ = codes != other_codes
    if differ.any() and np.array_equal(np.bincount(codes), np.bincount(other_codes)):
        return int(differ.argmax())
    return None
