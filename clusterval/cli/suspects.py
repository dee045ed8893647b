"""Columns of numbers that are probably not measurements: row numbers, ids and labelings."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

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
# Ids and labelings get added at either end. Further in, an odd count is the data's own variety.
END_COLUMNS = 4
# Counts thin out until their largest value has at most this many rows, or by chance a few more
# where there are many columns. Groups seldom do.
THIN_TAIL = 3
# The share of rows in which a row number rises by 1, or the count of something rare is lowest.
MOSTLY = 0.8
# An id stands out among counts if it is this many times as large as any that repeat.
FAR_LARGER = 100

ID_WORDS = {"id", "ids", "idx", "index", "rowid", "rownum", "row", "barcode", "key", "unnamed"}
LABEL_WORDS = {
    *("label", "labels", "cluster", "clusters", "clustering", "class", "group", "target", "type"),
    *("truth", "reference", "pred", "predicted", "prediction", "species", "category", "batch"),
    *("leiden", "louvain", "kmeans", "dbscan", "hdbscan", "res", "resolution", "community"),
    *("partition", "assignment", "membership"),
}
# Whole names, without their punctuation, that stand for whoever or whatever a row is about.
ID_NAME = re.compile(
    r"(subject|patient|participant|donor|sample|customer|client|user|cell|record|item|product)"
    r"(id|no|nr|num|number)?"
)

ROW_NUMBER, ID, LABELING = "looks like a row number", "looks like an id", "looks like a labeling"


class Doubt(NamedTuple):
    """What a column's values alone suggest, and how often each of them occurs."""

    kind: str
    place: int
    distinct: NDArray[np.float64]
    sizes: NDArray[np.intp]


def find_suspects(features: Features, names: Sequence[str]) -> dict[int, str]:
    """For each suspect among the columns of a dense matrix, what it looks like."""
    X = features.values
    if not isinstance(X, np.ndarray):
        return {}
    sample = X[_sampled_rows(*X.shape)]
    is_whole = (sample == np.floor(sample, dtype=np.float64)).all(axis=0)
    are_counts = bool(is_whole.all())
    widths = Counter(features.columns)
    suspects, doubtful = {}, {}
    for j, column in enumerate(features.columns):
        words = _words(names[column])
        if widths[column] > 1:
            continue
        if "unnamed" in words and not is_whole[j]:
            suspects[column] = "has no name"
        elif is_whole[j]:
            distinct, sizes = np.unique(sample[:, j].astype(np.float64), return_counts=True)
            never_repeats = len(distinct) == len(sample)
            if _counts_rows(X[: len(sample), j]):
                suspects[column] = ROW_NUMBER
            elif never_repeats and _is_key(X[:, j], are_counts):
                suspects[column] = ID
            elif len(distinct) > 1 and words & LABEL_WORDS:
                suspects[column] = LABELING
            elif len(distinct) > 1 and (words & ID_WORDS or _is_a_subject(names[column])):
                suspects[column] = ID
            elif _are_codes(distinct, len(sample)):
                doubtful[column] = Doubt(LABELING, j, distinct, sizes)
            elif never_repeats and _is_key(X[:, j], are_counts=False):
                doubtful[column] = Doubt(ID, j, distinct, sizes)
    if are_counts and doubtful:
        doubtful = _unlike_counts(doubtful, sample, X.shape[1] - len(suspects))
    return suspects | {column: doubt.kind for column, doubt in doubtful.items()}


def _unlike_counts(doubtful: dict[int, Doubt], sample: NDArray[Any], d: int) -> dict[int, Doubt]:
    """Counts, pixels and ratings resemble codes and ids, so a suspect has to stand out."""
    ordered = np.sort(sample, axis=0)
    n_values = 1 + np.count_nonzero(ordered[1:] != ordered[:-1], axis=0)
    usual, repeats = np.median(n_values), n_values < len(sample)
    are_codes_rare = 2 * sum(doubt.kind == LABELING for doubt in doubtful.values()) <= d
    inner = range(END_COLUMNS, sample.shape[1] - END_COLUMNS)

    def is_id(doubt: Doubt) -> bool:
        if doubt.place in inner or not repeats.any():
            return False
        is_larger = np.median(doubt.distinct) > FAR_LARGER * float(ordered[-1, repeats].max())
        return bool(is_larger or len(sample) >= 2 * n_values[repeats].max())

    def is_labeling(doubt: Doubt) -> bool:
        sizes = doubt.sizes
        if sizes[-1] <= THIN_TAIL + np.log(d) or sizes[0] > MOSTLY * len(sample):
            return False
        signs = [are_codes_rare, 2 * len(sizes) <= usual, 3 * sizes.min() >= sizes.mean()]
        return bool(sum(signs) >= 2 + (doubt.place in inner))

    tests = {ID: is_id, LABELING: is_labeling}
    return {column: doubt for column, doubt in doubtful.items() if tests[doubt.kind](doubt)}


def _sampled_rows(n: int, d: int) -> NDArray[np.int64]:
    count = min(n, SAMPLE_ROWS, max(SAMPLE_CELLS // d, FEWEST_SAMPLE_ROWS))
    return np.sort(np.random.default_rng(0).choice(n, count, replace=False))


def _words(name: str) -> set[str]:
    """The words of snake_case, camelCase or dotted names."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def _is_a_subject(name: str) -> bool:
    return bool(ID_NAME.fullmatch(re.sub(r"[\W_]", "", name.lower())))


def _counts_rows(values: NDArray[Any]) -> bool:
    """Whether they mostly rise by 1. Filtering leaves gaps, and joining tables starts again."""
    return len(values) > 2 and bool((np.diff(values.astype(np.float64)) == 1).mean() > MOSTLY)


def _is_key(values: NDArray[Any], are_counts: bool) -> bool:
    """Whether whole numbers never repeat, where measurements probably would."""
    values, n = values.astype(np.float64), len(values)
    if n < FEWEST_IDS or len(np.unique(values)) < n:
        return False
    is_dense = n * (n - 1) / 2 >= EXPECTED_TIES * np.ptp(values) or np.ptp(values) < n
    return bool(not are_counts or is_dense or (np.diff(values) > 0).all())


def _are_codes(distinct: NDArray[np.float64], n: int) -> bool:
    """Whether values repeat, and are few or count up from -1, 0 or 1."""
    k = len(distinct)
    counts_up = -1 <= distinct[0] <= 1 and distinct[-1] - distinct[0] < 2 * k
    return k > 1 and (2 * k <= n if counts_up else k <= FEW_CODES and 4 * k <= n)
