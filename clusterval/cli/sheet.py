"""What every format is read into: named columns of equal length."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterval.selection.summary import listed

# Values tested at a time, so that a memory-mapped file is never held whole.
CHUNK = 1 << 20


class Coded(NamedTuple):
    """A column of text. A missing cell is the empty text."""

    codes: NDArray[Any]
    texts: list[str]


class Features(NamedTuple):
    """Columns as numbers, or the reasons why some of them are not numbers."""

    values: Any
    """The matrix of those that are."""
    columns: Sequence[int]
    """For each of its columns, the sheet's column that it came from."""
    refused: dict[int, str]


class Sheet(ABC):
    """A file's table. Rows and columns are counted from 0 here, and from 1 in messages."""

    def __init__(self, path: str, n_rows: int, names: list[str], *, is_numbered: bool) -> None:
        self.path, self.n_rows, self.names = path, n_rows, names
        self.is_numbered = is_numbered
        """Whether the file has no names, so that a column's name is its position."""
        self.row_names: list[int] = []
        """The columns that the file itself marks as its index."""
        self.notes: list[str] = []

    @abstractmethod
    def cells(self, column: int, n_rows: int | None = None) -> NDArray[Any] | Coded:
        """One column or its first rows, as stored. A missing number is NaN."""

    @abstractmethod
    def features(self, columns: Sequence[int]) -> Features:
        """Some columns as a matrix, which may hold NaN."""

    def row_number(self, row: int) -> int:
        """The number by which the user would find a row."""
        return row + 1

    def place(self, row: int, column: int) -> str:
        """A cell's address, with which an error starts."""
        return f"{self.path}, row {self.row_number(row)}, column {self.title(column)}"

    def title(self, column: int) -> str:
        """A column's name in a message."""
        return self.names[column] if self.is_numbered else repr(self.names[column])

    def find(self, name: str) -> int | None:
        """The column with this name, in another letter case if need be."""
        found = [j for j, own in enumerate(self.names) if own == name]
        found = found or [j for j, own in enumerate(self.names) if own.lower() == name.lower()]
        if len(found) > 1:
            raise ValueError(f"{self.path} has {len(found)} columns named {name!r}; rename them")
        return found[0] if found else None

    def describe_columns(self, wanted: str) -> str:
        """Help for a user who asked for a column that is not there."""
        from difflib import get_close_matches

        if self.is_numbered:
            return f"its columns have no names, and are numbered from 1 to {self.names[-1]}"
        shown = listed([f"{name!r:.60}" for name in self.names])
        if len(self.names) == 1 and re.search(r"\s", self.names[0]):
            return f"its only column is {shown}; if spaces separate columns, pass --sep space"
        if close := get_close_matches(wanted, self.names, n=1):
            return f"did you mean {close[0]!r}?"
        return f"its columns are {shown}"

    def refuse_non_finite(self, features: Features) -> None:
        """Name the first cell that is missing or infinite."""
        if found := _first_non_finite(features.values):
            row, j = found
            what = "missing" if np.isnan(features.values[row, j]) else "infinite"
            raise ValueError(
                f"{self.place(row, features.columns[j])}: the value is {what}; "
                "fix or remove that row, or leave the column out with --ignore"
            )


def _first_non_finite(matrix: Any) -> tuple[int, int] | None:
    """Its row and column in a dense or CSR matrix."""
    if not isinstance(matrix, np.ndarray):
        if (finite := np.isfinite(matrix.data)).all():
            return None
        first = finite.argmin()
        return matrix.indptr.searchsorted(first, "right") - 1, matrix.indices[first]
    step = max(CHUNK // matrix.shape[1], 1)
    for start in range(0, len(matrix), step):
        if not (finite := np.isfinite(matrix[start : start + step])).all():
            row, column = np.argwhere(~finite)[0]
            return start + row, column
    return None


def numbered(count: int) -> list[str]:
    """Names for columns that have none."""
    return list(map(str, range(1, count + 1)))
