"""Labels are paired with points by position, so ids that both files have must line up."""

import re

import numpy as np

from clusterval.cli.arrays import ArraySheet
from clusterval.cli.layout import NUMBER
from clusterval.cli.sheet import Coded, Sheet

# Rows that rule most columns out as ids, before a whole column is read.
FIRST_ROWS = 100
FRACTION = re.compile(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?")


def refuse_other_order(data: Sheet, sheet: Sheet, label_column: int) -> None:
    """Stop if `sheet` has ids of `data`, but not row for row."""
    if len(sheet.names) == 1 or isinstance(data, ArraySheet) or isinstance(sheet, ArraySheet):
        return
    shared = set() if sheet.is_numbered else _lowered(data) & _lowered(sheet)
    theirs = _key_columns(sheet, shared)
    theirs.pop(label_column, None)
    for i, ours in (_key_columns(data, shared) if theirs else {}).items():
        for j, other in theirs.items():
            if ours == other or set(ours).isdisjoint(other):
                continue
            # Two programs may number the same rows from 0 and from 1.
            is_same_key = data.names[i].lower() == sheet.names[j].lower()
            is_same_key = (is_same_key and i not in data.row_names) or not _are_numbers(ours)
            if is_same_key or set(ours) == set(other):
                row = next(row for row, key in enumerate(ours) if key != other[row])
                raise ValueError(
                    f"{sheet.place(row, j)} is {_cell(sheet, row, j)!r}, but {data.place(row, i)} "
                    f"is {_cell(data, row, i)!r}; labels are paired with points by position, so "
                    "put both files in the same order"
                )


def _lowered(sheet: Sheet) -> set[str]:
    return {name.lower() for name in sheet.names}


def _key_columns(sheet: Sheet, shared: set[str]) -> dict[int, list[str]]:
    """Columns that could be ids. Numbers must come first, be row names or have a shared name."""
    found = {}
    for j, name in enumerate(sheet.names):
        if first := _keys(sheet, j, FIRST_ROWS):
            is_placed = j in (0, *sheet.row_names) or name.lower() in shared
            if (is_placed or not _are_numbers(first)) and (keys := _keys(sheet, j)):
                # R rewrites the barcode AAC-1 as AAC.1.
                found[j] = keys if _are_numbers(keys) else [key.replace("-", ".") for key in keys]
    return found


def _are_numbers(keys: list[str]) -> bool:
    return any(map(NUMBER.fullmatch, keys[:FIRST_ROWS]))


def _keys(sheet: Sheet, column: int, n_rows: int | None = None) -> list[str]:
    """A column as text, or nothing if it has a fraction or a value twice."""
    try:
        cells = sheet.cells(column, n_rows)
    except ValueError:
        return []
    if isinstance(cells, Coded):
        if len(cells.texts) < len(cells.codes) or FRACTION.fullmatch(cells.texts[0].strip()):
            return []
        return [cells.texts[code].strip() for code in cells.codes.tolist()]
    if cells.dtype.kind not in "iu" or len(np.unique(cells)) < len(cells):
        return []
    return list(map(str, cells.tolist()))


def _cell(sheet: Sheet, row: int, column: int) -> str:
    return _keys(sheet, column, row + 1)[row]
