"""The values of k to try, one fit at each, and rules that pick one from a curve with errors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from clusterval._inputs.partition import Partition
from clusterval._runtime.messages import first_few
from clusterval._selection.clusterer import Clusterer, draw_seed, n_rows
from clusterval._selection.parallel_fits import ParallelFits
from clusterval.typing import Floats, Mask

DEFAULT_LARGEST_K = 10


def check_ks(
    ks: Any, n: int, rows: str = "rows of X", largest: int = DEFAULT_LARGEST_K
) -> list[int]:
    """The distinct values of `ks` in rising order, all below `n`. None is 1 to `largest`."""
    if ks is None:
        ks = range(1, max(min(largest, n - 1), 2) + 1)
    if not isinstance(ks, Iterable):
        raise TypeError(f"ks must list the values of k to try, such as range(1, 11), not {ks!r}")
    checked = set()
    for k in ks:
        if not isinstance(k, Integral) or int(k) < 1:
            raise ValueError(f"each k must be a whole number of at least 1, not {k!r}")
        if int(k) >= n:
            raise ValueError(f"cannot try k={k}: k must be less than the {n:,} {rows}")
        checked.add(int(k))
    if max(checked, default=0) < 2:
        raise ValueError("the values to try must include at least one k above 1")
    return sorted(checked)


def edge_notes(picks: dict[str, int], ks: Sequence[int], floor: int = 1) -> list[str]:
    """Say which picks sit at an end of `ks`. No k below `floor` is left to try."""
    ends = [(ks[-1], "largest", "larger")] + [(ks[0], "smallest", "smaller")] * (ks[0] > floor)
    return [
        f"The pick of {', '.join(names)} is k={k}, the {end} k tried. That is the edge of the "
        f"range: a {beyond} k may do better."
        for k, end, beyond in ends
        if (names := [name for name, pick in picks.items() if pick == k])
    ]


def fit_each_k(
    X: Any, clusterer: Clusterer, ks: list[int], rng: np.random.Generator, parallel: ParallelFits
) -> dict[int, Partition]:
    """The partition of the data at each k."""
    task = partial(partition_at, X, clusterer, "the data")
    return dict(zip(ks, parallel.map(task, [(k, draw_seed(rng)) for k in ks]), strict=True))


def partition_at(X: Any, clusterer: Clusterer, where: str, setting: tuple[int, int]) -> Partition:
    """Cluster X, given k and a seed. One cluster needs no fit, and many clusterers refuse it."""
    k, seed = setting
    if k == 1:
        n = n_rows(X)
        return Partition(np.zeros(n, np.int32), np.array([0]), np.array([n]))
    return clusterer.fit(X, k, seed, where).partition


def fit_notes(partitions: dict[int, Partition]) -> Iterator[str]:
    """Say which fits did not give k clusters."""
    if missed := [k for k, partition in partitions.items() if n_clusters(partition) != k]:
        yield f"The clusterer did not return k clusters at k = {first_few(missed)}."


def n_clusters(partition: Partition) -> int:
    """The number of groups other than noise."""
    return int(partition.is_cluster.sum())


def _first(holds: Mask) -> int:
    """The first position where a test of neighbours holds, or else the last of the curve."""
    return int(np.append(holds, True).argmax())


def _first_peak(curve: Floats, se: Floats) -> int:
    return _first(curve[:-1] >= curve[1:])


def _highest_peak(curve: Floats, se: Floats) -> int:
    return int(curve.argmax())


def _within_error_of(peak: int, curve: Floats, se: Floats) -> int:
    return _first(curve[:peak] >= curve[peak] - se[peak])


# Each rule gives a position on the curve. The names are those of `maxSE` in R's cluster package.
RULES: dict[str, Callable[[Floats, Floats], int]] = {
    "Tibs2001SEmax": lambda curve, se: _first(curve[:-1] >= curve[1:] - se[1:]),
    "firstSEmax": lambda curve, se: _within_error_of(_first_peak(curve, se), curve, se),
    "globalSEmax": lambda curve, se: _within_error_of(_highest_peak(curve, se), curve, se),
    "firstmax": _first_peak,
    "globalmax": _highest_peak,
}
