"""Which row of a file of labels is which point's: by id, or by position where that is safe."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._cli.sheets import FIRST_ROWS, ID_NAME, Sheet
from clusterval._inputs.points import is_sparse

# Labels are taken to be a row late if moving them makes this much more of the first points agree
# with their nearest neighbours. Chance gives 0, give or take 0.1.
SHIFTED_ROWS, SHIFTED_GAIN = 64, 0.3


def join(data: Sheet, ours: int | None, sheet: Sheet, theirs: int | None, n: int) -> None:
    """Leave in `sheet` the rows of the data's n ids, in order. The column None means 0..n-1."""
    for own, column in [(data, ours), (sheet, theirs)]:
        if column is None and not own.is_ordered:
            raise ValueError(
                f"{own.path} has no row names, and its files no order; join on a column"
            )
    ids = np.arange(n) if ours is None else data.keys(ours)
    others = np.arange(len(sheet)) if theirs is None else sheet.keys(theirs)
    if (ids.dtype == object) != (others.dtype == object):
        ids, others = ids.astype(str), others.astype(str)
    wanted, rows = _rows_by_id(data, ours or 0, ids), _rows_by_id(sheet, theirs or 0, others)
    found = np.array([rows.get(key, -1) for key in wanted])
    if len(absent := np.flatnonzero(found < 0)):
        raise ValueError(
            f"{sheet.path} lacks the id {ids.item(absent[0])!r} of {data.path} ({len(absent):,} of "
            f"{n:,} are missing, and its own are like {others.item(0)!r}); every point needs a row"
        )
    sheet.skipped[f"with an id that {data.path} lacks"] = len(sheet) - n
    sheet.keep(found)


def refuse_other_order(data: Sheet, left_out: list[int], sheet: Sheet, label_column: int) -> None:
    """Stop if anything suggests that two files of equal length are in different orders.

    `left_out` lists the data's columns that are neither features nor labels, and so may be ids.
    """
    doubts = [f"the files in {s.path} have no order" for s in (data, sheet) if not s.is_ordered]
    namesakes = {name.lower(): i for i, name in enumerate(data.names) if not data.is_numbered}
    if sheet.has_default_index:
        doubts += _objections(data, data.row_names, np.arange(len(sheet)))
    for j, name in enumerate(sheet.names):
        head, namesake = sheet.keys(j, FIRST_ROWS), namesakes.get(name.lower())
        has_fractions = head.dtype.kind == "f" and (head > np.floor(head)).any()
        may_be_key = j in sheet.row_names or sheet.is_named(j, ID_NAME) or not has_fractions
        if j == label_column or (not may_be_key and namesake is None):
            continue
        keys, column = sheet.keys(j), f"column {sheet.title(j)} of {sheet.path}"
        if keys[0] in (0, 1) and np.array_equal(keys, keys[0] + np.arange(len(keys))):
            # A count of the rows proves nothing, but the data's own ids may contradict it.
            is_default = name.lower().startswith(("unnamed", "__index"))
            ids = data.row_names if is_default else left_out
            doubts += _objections(data, ids if namesake is None else [namesake, *ids], keys)
        elif may_be_key and 2 * (n_distinct := len(set(_present(keys)))) >= len(keys):
            alike = (i for i in range(len(data.names)) if _same(data.keys(i, FIRST_ROWS), head))
            if not any(_same(data.keys(i), keys) for i in alike):
                doubts.append(f"{column} may hold ids, and equals no column of {data.path}")
            elif n_distinct == len(keys):
                return  # Equal ids that never repeat settle it.
        elif namesake is not None and not _same(ours := data.keys(namesake), keys):
            is_rearranged = Counter(_present(ours)) == Counter(_present(keys))
            doubts += [f"{column} is that of {data.path}, rearranged"] * is_rearranged
    if doubts:
        raise ValueError(
            f"{doubts[0]}, so the labels may be in another order than the points; pass --id COLUMN "
            "to join the files on their ids (--id index for row names), or --by-position if you "
            "know that the order is the same"
        )


def refuse_shifted(X: Any, labels: NDArray[Any], sheet: Sheet) -> None:
    """Stop if a first label of 0 seems to be the header that pandas writes, with a row missing."""
    head = X[: min(SHIFTED_ROWS, len(labels) - 1)]
    head = head[:, np.unique(head.indices)].toarray() if is_sparse(head) else head
    head = np.array(head, np.float64)
    nearest = [np.argsort(((head - point) ** 2).sum(axis=1))[:2][-1] for point in head]
    as_read, moved = (np.mean(own[nearest] == own[: len(head)]) for own in (labels, labels[1:]))
    if moved > as_read + SHIFTED_GAIN or (labels == 0).sum() == 1:
        raise ValueError(
            f"{sheet.path}: the 0 in row {sheet.row_numbers[0]} seems to be a header, and then a "
            "label is missing; if it is a label, pass --no-label-header"
        )


def _objections(data: Sheet, columns: list[int], count: NDArray[Any]) -> list[str]:
    """The data's ids that share numbers with a count of the rows, but are not in rising order."""
    return [
        f"column {data.title(i)} of {data.path} numbers its rows in another order"
        for i in columns
        if (ids := data.keys(i)).dtype != object and (ids[1:] < ids[:-1]).any()
        if np.isin(ids, count).any() and 2 * len(np.unique(ids)) >= len(ids)
    ]


def _present(keys: NDArray[Any]) -> list[Any]:
    return keys[keys == keys].tolist()  # NaN is not equal to itself.


def _same(first: NDArray[Any], second: NDArray[Any]) -> bool:
    return np.array_equal(first, second, equal_nan=object not in (first.dtype, second.dtype))


def _rows_by_id(sheet: Sheet, column: int, ids: NDArray[Any]) -> dict[Any, int]:
    if len(missing := np.flatnonzero((ids != ids) | (ids == ""))):
        raise ValueError(f"{sheet.place(missing[0], column)}: the id is missing")
    rows = dict(zip(keys := ids.tolist(), range(len(ids)), strict=True))
    if len(rows) < len(keys):
        row = next(row for row, key in enumerate(keys) if rows[key] != row)
        raise ValueError(
            f"{sheet.place(row, column)}: the id {keys[row]!r} is repeated in row "
            f"{sheet.row_numbers[rows[keys[row]]]}; --id needs a different one in each row"
        )
    return rows
