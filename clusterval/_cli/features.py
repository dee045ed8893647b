"""Which columns are features: the user's choice, or all that remain if none is suspect."""

import shlex
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._cli.sheets import FIRST_ROWS, ID_NAME, LABELING_NAME, Features, Sheet
from clusterval._runtime.messages import MAX_NAMED

# A row number rises by 1 in over this share of rows: filtering leaves gaps, and joins start again.
MOSTLY = 0.6
# Columns written out in the flag that a message suggests.
MOST_SUGGESTED = 20
# Values tested at a time, so that a memory-mapped file is never held whole.
CHUNK = 1 << 20


class NamedMatrix(np.ndarray[Any, Any]):
    """A matrix whose `columns` let the library's notes call features by their names."""

    columns: list[str]


def read_features(sheet: Sheet, taken: set[int], options: Namespace) -> tuple[Any, list[int]]:
    """The matrix, or None, and its columns in the file. Those of labels and ids are `taken`."""
    wanted, ignored, metric = options.features, options.ignore, options.metric
    columns = _select(sheet, wanted, "--features") or {
        *(sheet.usual_features or range(len(sheet.names)))
    }
    named = {j for j in (*taken, *sheet.row_names) if sheet.names[j] in wanted}
    if clash := named.intersection(taken):
        raise ValueError(f"--features: column {sheet.title(min(clash))} holds the labels or ids")
    columns -= {*taken, *sheet.row_names} - named | _select(sheet, ignored, "--ignore")
    if not columns:
        return None, []
    features = sheet.features(sorted(columns))
    suspects = {}
    if not wanted and metric != "precomputed" and isinstance(features.values, np.ndarray):
        suspects = _find_suspects(features, sheet)
    if reasons := features.refused | suspects:
        found = [f"column {sheet.title(j)} {reasons[j]}" for j in sorted(reasons)]
        found[MAX_NAMED:] = [f"and so on, {len(found):,} in all"] * (len(found) > MAX_NAMED)
        names = shlex.join([*ignored, *(sheet.names[j] for j in sorted(reasons))])
        raise ValueError(
            f"{sheet.path}: {'; '.join(found)}. Leave {'them' if found[1:] else 'it'} out with "
            f"--ignore{f' {names}' * (len(reasons) <= MOST_SUGGESTED)}, or name the features with "
            "--features" + " ('*' takes all)" * bool(suspects)
        )
    if metric != "nan_euclidean" and (cell := _first_non_finite(features.values)):
        what = "missing" if np.isnan(features.values[cell]) else "infinite"
        raise ValueError(
            f"{sheet.place(cell[0], features.columns[cell[1]])}: the value is {what}; "
            "fix or remove that row, or leave the column out with --ignore"
        )
    if not isinstance(features.values, np.ndarray):
        return features.values, sorted(columns)
    X = features.values.view(NamedMatrix)
    X.columns = [sheet.names[j] for j in features.columns]
    return X, sorted(columns)


def _select(sheet: Sheet, words: Sequence[str], flag: str) -> set[int]:
    """The columns that names, spans, patterns and comma-separated lists of them stand for."""
    positions = {name: j for j, name in enumerate(sheet.names)}
    chosen: set[int] = set()
    for word in words:
        first, _, last = (word.replace("-", ":") if sheet.is_numbered else word).partition(":")
        if word in positions and len(positions) == len(sheet.names):
            chosen.add(positions[word])
        elif (column := sheet.find(word)) is not None:
            chosen.add(column)
        elif None not in (ends := (sheet.find(first), sheet.find(last))):
            start, stop = sorted(end or 0 for end in ends)
            chosen.update(range(start, stop + 1))
        elif found := [j for j, name in enumerate(sheet.names) if fnmatchcase(name, word)]:
            chosen.update(found)
        elif "," in word:
            chosen |= _select(sheet, [part.strip() for part in word.split(",")], flag)
        else:
            raise ValueError(f"{flag}: {sheet.lacks(word)}")
    return chosen


def _find_suspects(features: Features, sheet: Sheet) -> dict[int, str]:
    """The columns of a dense matrix that number the rows, or whose names say id or labeling."""
    X, widths = features.values, Counter(features.columns)
    head = X[:FIRST_ROWS].astype(np.float64)
    is_whole, varies = (head == np.floor(head)).all(axis=0), (head != head[0]).any(axis=0)
    suspects = {}
    for j, column in enumerate(features.columns):
        if widths[column] > 1:
            continue
        if is_whole[j] and varies[j] and _numbers_rows(X[:, j]):
            suspects[column] = "looks like a row number"
        elif is_whole[j] and sheet.is_named(column, LABELING_NAME) and (X[:, j] != X[0, j]).any():
            suspects[column] = "looks like a labeling"
        elif sheet.is_named(column, ID_NAME) and (X[:, j] != X[0, j]).any():
            suspects[column] = "looks like an id"
    return suspects


def _numbers_rows(values: NDArray[Any]) -> bool:
    """Whether whole numbers mostly rise by 1, or are 0..n-1 or 1..n in any order."""
    n, head = len(values), values[:FIRST_ROWS].astype(np.float64)
    n_distinct = len(np.unique(head))
    if n >= 10 and (np.diff(head) == 1).mean() > MOSTLY:
        return n_distinct >= min(n / 2, FIRST_ROWS / 10)  # Unlike a cycle of days or hours.
    if n < 4 or n_distinct < len(head) or values.min() not in (0, 1):
        return False
    return np.array_equal(np.sort(values) - values.min(), np.arange(n))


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
