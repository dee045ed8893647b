"""Columns of numbers that are probably not measurements: row numbers, ids and labelings."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.cli.sheet import Features

# Rows that are looked at, and a bound on cells for very wide files.
SAMPLE_ROWS, SAMPLE_CELLS, FEWEST_SAMPLE_ROWS = 4096, 4_000_000, 256
# Fewer whole numbers than this are too often distinct, or in order, by chance.
FEWEST_IDS = 10
# Distinct values are no accident if chance would have given this many equal pairs.
EXPECTED_TIES = 10
# So few distinct values look like codes even if they are not 0, 1, 2...
FEW_CODES = 20

ID_WORDS = {"id", "ids", "idx", "index", "rowid", "rownum", "row", "barcode", "key", "unnamed"}
LABEL_WORDS = {
    *("label", "labels", "cluster", "clusters", "clustering", "class", "group", "target", "type"),
    *("truth", "reference", "pred", "predicted", "prediction", "species", "category", "batch"),
    *("leiden", "louvain", "kmeans", "dbscan", "hdbscan", "res", "resolution", "community"),
}

ROW_NUMBER, ID, LABELING = "looks like a row number", "looks like an id", "looks like a labeling"


def find_suspects(features: Features, names: Sequence[str]) -> dict[int, str]:
    """For each suspect among the columns of a dense matrix, what it looks like."""
    X = features.values
    if not isinstance(X, np.ndarray):
        return {}
    sample = X[_sampled_rows(*X.shape)]
    is_whole = (sample == np.floor(sample, dtype=np.float64)).all(axis=0)
    are_counts = bool(is_whole.all())
    widths = Counter(features.columns)
    suspects, coded = {}, {}
    for j, column in enumerate(features.columns):
        words = _words(names[column])
        if widths[column] > 1:
            continue
        if "unnamed" in words and not is_whole[j]:
            suspects[column] = "has no name"
        elif is_whole[j]:
            distinct = np.unique(sample[:, j]).astype(np.float64)
            if len(distinct) == len(sample) and (kind := _kind_of_key(X[:, j], are_counts)):
                suspects[column] = kind
            elif len(distinct) > 1 and words & LABEL_WORDS:
                suspects[column] = LABELING
            elif len(distinct) > 1 and words & ID_WORDS:
                suspects[column] = ID
            elif _are_codes(distinct, len(sample)):
                coded[column] = LABELING
    # Among counts, pixels or ratings, a few small integers are what a feature looks like.
    if are_counts and 2 * len(coded) > X.shape[1] - len(suspects):
        return suspects
    return suspects | coded


def _sampled_rows(n: int, d: int) -> NDArray[np.int64]:
    count = min(n, SAMPLE_ROWS, max(SAMPLE_CELLS // d, FEWEST_SAMPLE_ROWS))
    return np.sort(np.random.default_rng(0).choice(n, count, replace=False))


def _words(name: str) -> set[str]:
    """The words of snake_case, camelCase or dotted names."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def _kind_of_key(values: NDArray[Any], are_counts: bool) -> str | None:
    """What whole numbers that never repeat look like, if not a measurement."""
    values = values.astype(np.float64)
    n, steps = len(values), np.diff(values)
    if n > 2 and (steps == 1).all():
        return ROW_NUMBER
    if n < FEWEST_IDS or len(np.unique(values)) < n:
        return None
    is_dense = n * (n - 1) / 2 >= EXPECTED_TIES * np.ptp(values)
    return ID if not are_counts or is_dense or (steps > 0).all() or np.ptp(values) < n else None


def _are_codes(distinct: NDArray[np.float64], n: int) -> bool:
    """Whether values repeat, and are few or count up from -1, 0 or 1."""
    k = len(distinct)
    counts_up = -1 <= distinct[0] <= 1 and distinct[-1] - distinct[0] < 2 * k
    return k > 1 and (2 * k <= n if counts_up else k <= FEW_CODES and 4 * k <= n)
