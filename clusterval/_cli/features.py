"""Which columns are features: the user's choice, or all that remain if none is suspect."""

import shlex
from argparse import Namespace
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._cli.labels import read_labels
from clusterval._cli.sheets import (
    FIRST_ROWS,
    HOLDS_CATEGORIES,
    HOLDS_TEXT,
    ID_NAME,
    LABELING_NAME,
    Features,
    Sheet,
)
from clusterval._inputs.labels import encode_reference
from clusterval._inputs.metrics import Distance, check_metric, distance_of
from clusterval._inputs.partition import Partition
from clusterval._runtime.messages import MAX_NAMED, require
from clusterval._runtime.threads import one_thread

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
    wanted, ignored = options.features, options.ignore
    columns = _select(sheet, wanted, "--features") or {
        *(sheet.usual_features or range(len(sheet.names)))
    }
    distance = distance_of(check_metric(options.metric or "euclidean", {})[0])
    named = {j for j in (*taken, *sheet.row_names) if sheet.names[j] in wanted}
    if clash := named.intersection(taken):
        raise ValueError(f"--features: column {sheet.title(min(clash))} holds the labels or ids")
    columns -= {*taken, *sheet.row_names} - named | _select(sheet, ignored, "--ignore")
    if not columns:
        return None, []
    features = sheet.features(sorted(columns))
    texts = [
        j for j, why in features.refused.items() if why.startswith((HOLDS_TEXT, HOLDS_CATEGORIES))
    ]
    may_lack = distance.reads in ("incomplete features", "mixed features")
    used = texts if distance.takes_categories else []
    categories = {j: _categories(sheet, j, options.spelling, may_lack) for j in used}
    suspects = {} if wanted else _suspect_categories(categories, sheet)
    if not wanted and distance.reads != "distances" and isinstance(features.values, np.ndarray):
        suspects |= _find_suspects(features, sheet)
    refused = {j: why for j, why in features.refused.items() if j not in categories}
    if reasons := refused | suspects:
        found = [f"column {sheet.title(j)} {reasons[j]}" for j in sorted(reasons)]
        found[MAX_NAMED:] = [f"and so on, {len(found):,} in all"] * (len(found) > MAX_NAMED)
        words = shlex.join([*ignored, *(sheet.names[j] for j in sorted(reasons))])
        raise ValueError(
            f"{sheet.path}: {'; '.join(found)}. Leave {'them' if found[1:] else 'it'} out with "
            f"--ignore{f' {words}' * (len(reasons) <= MOST_SUGGESTED)}, or name the features with "
            "--features"
            + " ('*' takes all)" * bool(suspects)
            + ". To use text as categories, pass --metric gower" * (texts != used)
        )
    if features.columns and (cell := _first_bad_cell(features.values, may_lack)):
        what = "missing" if np.isnan(features.values[cell]) else "infinite"
        raise ValueError(
            f"{sheet.place(cell[0], features.columns[cell[1]])}: the value is {what}; "
            "fix or remove that row, or leave the column out with --ignore"
        )
    X: Any = features.values
    names = [sheet.names[j] for j in features.columns]
    if options.standardize:
        X = _standardized(X, distance, sheet)
    if categories:
        X = _as_table(X, names + [sheet.names[j] for j in categories], list(categories.values()))
    elif isinstance(X, np.ndarray):
        X = X.view(NamedMatrix)
        X.columns = names
    return X, sorted(columns)


def _categories(sheet: Sheet, column: int, spelling: str | None, may_lack: bool) -> Partition:
    """A column of text, read by the same rules as labels."""
    with one_thread() as runner:
        return encode_reference(
            read_labels(sheet, column, spelling, may_lack=may_lack), "X", runner
        )


def _standardized(X: Any, distance: Distance, sheet: Sheet) -> NDArray[Any]:
    """Each column less its mean, over its standard deviation. A constant one becomes 0."""
    has_units = distance.measures in ("length", "angle") or distance.reads == "incomplete features"
    if not (has_units and isinstance(X, np.ndarray)):
        raise ValueError(
            "--standardize needs dense features, and a --metric that depends on their units, such "
            "as euclidean, manhattan or cosine. Others, such as gower, do without the flag"
        )
    low, high = (ends.reduce(X).astype(np.float64) for ends in (np.fmin, np.fmax))
    X = X - (low / 2 + high / 2)
    X /= np.where(high > low, high / 2 - low / 2, 1)  # So that no square overflows or vanishes.
    X -= np.nanmean(X, axis=0)
    X /= np.where(high > low, np.nanstd(X, axis=0), 1)
    sheet.notes.append("each feature is standardised, to mean 0 and variance 1")
    return X


def _as_table(numbers: Any, names: list[str], categories: list[Partition]) -> Any:
    """An Arrow table of the numbers, of shape (n, any) or None, and then the categories."""
    pyarrow = require("pyarrow", "cli")
    coded = [
        pyarrow.DictionaryArray.from_arrays(each.codes, np.arange(len(each.sizes)), each.codes < 0)
        for each in categories
    ]
    return pyarrow.table([*([] if numbers is None else numbers.T), *coded], names)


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


def _suspect_categories(categories: dict[int, Partition], sheet: Sheet) -> dict[int, str]:
    """The columns of text that are mostly distinct, or whose names say id or labeling."""
    suspects = {}
    for column, category in categories.items():
        if 2 * len(category.sizes) > len(category.codes) or sheet.is_named(column, ID_NAME):
            suspects[column] = "looks like an id"
        elif sheet.is_named(column, LABELING_NAME):
            suspects[column] = "looks like a labeling"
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


def _first_bad_cell(matrix: Any, may_lack: bool) -> tuple[int, int] | None:
    """The row and column, in a dense or CSR matrix, of infinity or, unless it `may_lack`, NaN."""

    def is_bad(values: NDArray[Any]) -> Any:
        return np.isinf(values) if may_lack else ~np.isfinite(values)

    if not isinstance(matrix, np.ndarray):
        if not (bad := is_bad(matrix.data)).any():
            return None
        first = bad.argmax()
        return matrix.indptr.searchsorted(first, "right") - 1, matrix.indices[first]
    step = max(CHUNK // matrix.shape[1], 1)
    for start in range(0, len(matrix), step):
        if (bad := is_bad(matrix[start : start + step])).any():
            row, column = np.argwhere(bad)[0]
            return start + row, column
    return None
