"""The order of labels: sorted, or sorted within each kind where kinds cannot be compared."""

from collections import defaultdict
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The most text labels sorted in one call, during which Ctrl-C has to wait.
SORTED_AT_ONCE = 200_000
# Labels sampled for each run when more than that are cut into runs.
SAMPLES_PER_RUN = 64


def label_order(names: NDArray[Any]) -> NDArray[np.intp]:
    """The positions of distinct labels, from first to last.

    A mix that cannot be sorted has its numbers first, then its text, then other types by name.
    """
    if names.dtype.kind not in "OSU":
        return names.argsort()
    try:
        return _sorted_in_runs(names)
    except TypeError:
        kinds = defaultdict(list)
        for position, name in enumerate(names):
            kinds[_kind(name)].append(position)
    if len(kinds) == 1:
        return _sorted_in_runs(np.array([repr(name) for name in names], object))
    groups = (np.array(kinds[kind]) for kind in sorted(kinds))
    return np.concatenate([group[label_order(names[group])] for group in groups])


def _kind(name: Any) -> tuple[int, str]:
    if isinstance(name, Real | np.bool_):
        return 0, ""
    return (1, "") if isinstance(name, str) else (2, type(name).__name__)


def _sorted_in_runs(names: NDArray[Any]) -> NDArray[np.intp]:
    """A sample sort, so that no single call is long."""
    if len(names) <= SORTED_AT_ONCE:
        return _sorted(names)
    pieces = np.array_split(names, 2 * len(names) // SORTED_AT_ONCE)
    sample = names[
        np.random.default_rng(0).integers(len(names), size=len(pieces) * SAMPLES_PER_RUN)
    ]
    pivots = sample[_sorted(sample)[SAMPLES_PER_RUN::SAMPLES_PER_RUN]]
    run_of = np.concatenate([pivots.searchsorted(piece) for piece in pieces]).astype(np.uint16)
    runs = np.split(run_of.argsort(kind="stable"), np.bincount(run_of).cumsum()[:-1])
    return np.concatenate([run[_sorted(names[run])] for run in runs])


def _sorted(names: NDArray[Any]) -> NDArray[np.intp]:
    if names.dtype != object:
        return names.argsort(kind="stable")
    return np.array(sorted(range(len(names)), key=names.tolist().__getitem__), np.intp)
