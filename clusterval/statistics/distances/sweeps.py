"""Manhattan and Hamming distances to whole clusters, with no pairs (see src/metrics/sweeps.pyx)."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterval._kernels.plan import Group
from clusterval.inputs.clustering import Clustering
from clusterval.runtime.cores import thread_count
from clusterval.runtime.dispatch import kernels
from clusterval.runtime.runner import Runner
from clusterval.statistics.distances.nearness import Nearness
from clusterval.statistics.split import Floats, RareValues, SplitRows

# Each task has a table of its own. More keep more threads busy, but have to be cleared and added.
MAX_TABLES = 16
TABLE_BYTES = 1 << 28
MIN_TABLE_FEATURES = 8
# Values sorted by one thread at a time, and swept at a time.
SORT_VALUES = 1 << 16
SWEEP_VALUES = 1 << 22
# Sorted values, of 16 bytes each, that are kept from one batch of clusters to the next.
KEPT_VALUES = 1 << 24
# Nanoseconds to sort a value, and to sweep it for one group of clusters.
SORT_COST = 10
SWEEP_COST = 4


class SortedFeatures(NamedTuple):
    """Feature f has `values[starts[f] : starts[f + 1]]`, ascending, and those `rows`."""

    starts: NDArray[np.int64]
    rows: NDArray[np.int64]
    values: Floats
    sparse: bool
    """Whether the rows that are not listed hold 0, rather than being left out."""


def sweep_cost(rows: SplitRows, k: int) -> float:
    """Roughly, the nanoseconds that `sweep_features` takes."""
    n_values = rows.common.values.size + 2 * len(rows.rare.values)
    n_groups = -(-k // kernels("sweeps").GROUP)
    return 5e4 + n_values * (SORT_COST + SWEEP_COST * n_groups) + len(rows.common.values) * k


def sweep_features(
    rows: SplitRows,
    clustering: Clustering,
    runner: Runner,
    scales: tuple[float, ...],
    *,
    hamming: bool,
) -> Nearness:
    """The nearness of every row."""
    sweeps, codes, counts = kernels("sweeps"), clustering.partition.codes, clustering.counts
    (n, d), group = rows.common.values.shape, sweeps.GROUP
    n_tables = min(max(TABLE_BYTES // (8 * group * n), 2), MAX_TABLES)
    n_groups = min(-(-len(counts) // group), n_tables)
    n_features = d + len(rows.rare.values) // n
    n_slices = max(min(n_tables // n_groups, n_features // MIN_TABLE_FEATURES), 1)
    tables = _aligned_zeros((n_groups, n_slices, n + 1, group))
    firsts = range(0, len(counts), n_groups * group)
    kept = [_sort_rare(rows.rare, runner)] if rows.rare.n_features else []
    keeps_common = len(firsts) > 1 and n * d <= KEPT_VALUES
    if keeps_common:
        kept += _sort_common(rows, clustering, runner)
    found = Nearness.unknown(n, "float64", scales)
    runner.progress.expect(sweep_cost(rows, len(counts)) - SORT_COST * n * d)
    for first in firsts:
        batch = tables[: -(-(len(counts) - first) // group)], first, codes, counts
        for features in chain(kept, () if keeps_common else _sort_common(rows, clustering, runner)):
            runner.run(sweeps.Sweep(*batch, clustering.weights, features, hamming))
        runner.run(sweeps.Close(*batch, found))
        tables[:, :, n] = 0
    return found


def _aligned_zeros(shape: tuple[int, ...]) -> Floats:
    """Zeros that start on a cache line, so that no row of a table straddles two."""
    size = int(np.prod(shape))
    memory = np.zeros(size + 8)
    return memory[-memory.ctypes.data % 64 // 8 :][:size].reshape(shape)


def _sort_common(
    rows: SplitRows, clustering: Clustering, runner: Runner
) -> Iterator[SortedFeatures]:
    values, n = rows.common.values, int(clustering.partition.sizes.sum())
    width = max(SWEEP_VALUES // n, 4)
    for first in range(0, values.shape[1], width):
        yield _sort_columns(values[:, first : first + width], rows.common.scale, clustering, runner)


def _sort_columns(
    columns: NDArray[np.floating], scale: float, clustering: Clustering, runner: Runner
) -> SortedFeatures:
    n, d, scored = int(clustering.partition.sizes.sum()), columns.shape[1], clustering.scored
    rows, values, step = np.empty((d, n), np.int64), np.empty((d, n)), max(SORT_VALUES // n, 1)

    def sort(first: int) -> None:
        span = slice(first, first + step)
        lines = np.ascontiguousarray(columns[scored, span].T)
        order = lines.argsort()
        rows[span] = order if isinstance(scored, slice) else scored[order]
        order += n * np.arange(len(lines))[:, None]
        np.multiply(lines.take(order), scale, out=values[span], dtype=np.float64)

    if d <= step:
        sort(0)
    else:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(thread_count(runner.n_jobs)) as pool:  # numpy frees the GIL.
            list(pool.map(sort, range(0, d, step)))
    return SortedFeatures(n * np.arange(d + 1, dtype=np.int64), rows, values, sparse=False)


def _sort_rare(rare: RareValues, runner: Runner) -> SortedFeatures:
    starts, order = np.append(0, rare.frequencies.cumsum()), np.empty(len(rare.values), np.int64)
    runner.run(Group(rare.features, rare.values.argsort(), starts.copy(), order))
    rows = np.arange(len(rare.starts) - 1, dtype=np.int64).repeat(np.diff(rare.starts))
    return SortedFeatures(starts, rows.take(order), rare.values.take(order), sparse=True)
