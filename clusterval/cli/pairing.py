"""Labels are paired with points by position, so ids that both files have must line up."""

import re

import numpy as np

from clusterval.cli.arrays import ArraySheet
from clusterval.cli.sheet import Coded, Sheet

FRACTION = re.compile(r" *[-+]?\d*[.,]\d+([eE][-+]?\d+)? *")


def refuse_other_order(data: Sheet, sheet: Sheet, label_column: int) -> None:
    """Stop if `sheet` has the ids of `data`, but not row for row."""
    if len(sheet.names) == 1 or isinstance(data, ArraySheet) or isinstance(sheet, ArraySheet):
        return
    shared = set() if sheet.is_numbered else set(data.names) & set(sheet.names)
    ours, theirs = (
        {j: keys for j in _key_columns(table, shared) if (keys := _keys(table, j)) is not None}
        for table in (data, sheet)
    )
    theirs.pop(label_column, None)
    pairs = [(i, j) for i in ours for j in theirs if not set(ours[i]).isdisjoint(theirs[j])]
    for i, j in pairs:
        is_same_key = data.names[i] == sheet.names[j] and i not in data.row_names
        if ours[i] != theirs[j] and (is_same_key or set(ours[i]) == set(theirs[j])):
            row = next(row for row, key in enumerate(ours[i]) if key != theirs[j][row])
            raise ValueError(
                f"{sheet.place(row, j)} is {theirs[j][row]!r}, but {data.place(row, i)} is "
                f"{ours[i][row]!r}; labels are paired with points by position, so put both files "
                "in the same order"
            )


def _key_columns(sheet: Sheet, shared: set[str]) -> set[int]:
    return {0, *sheet.row_names, *(j for j, name in enumerate(sheet.names) if name in shared)}


def _keys(sheet: Sheet, column: int) -> list[str] | None:
    """A column as text, if it could be ids: no fractions, and no value twice."""
    try:
        cells = sheet.cells(column)
    except ValueError:
        return None
    if isinstance(cells, Coded):
        if len(cells.texts) < sheet.n_rows or FRACTION.fullmatch(cells.texts[0]):
            return None
        return [cells.texts[code].strip() for code in cells.codes.tolist()]
    if cells.dtype.kind not in "iu" or len(np.unique(cells)) < sheet.n_rows:
        return None
    return list(map(str, cells.tolist()))
