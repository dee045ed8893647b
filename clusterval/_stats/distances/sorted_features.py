"""Manhattan and Hamming distances to whole clusters, with no pairs: see sorted_features.pyx."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from clusterval._inputs.partition import Clustering, Partition
from clusterval._inputs.points import Points
from clusterval._kernels.arguments import FeatureTables, RareValues, SortedFeatures
from clusterval._kernels.counting import GroupRows
from clusterval._runtime.machine import kernels, thread_count
from clusterval._runtime.threads import Runner, in_background
from clusterval._stats.distances.means import MeanDistances
from clusterval._stats.sparse_rows import SORT_COST, SplitRows
from clusterval.typing import Codes, Floats, Integers, Mask

# Tables and sorted features may take this much, and this much a row, and as much as X if no copy
# of it has been made. The rest of 64 MB and of 100 bytes a row is for the labels and the results.
SPARE_BYTES = 44 << 20
ROW_BYTES = 68
# Bytes a row that a transform keeps beside its copy.
TRANSFORM_BYTES = 16
# Bytes a value while it is being sorted.
SORTING_BYTES = 24
# Each task has a table of its own. More keep more threads busy, but have to be cleared and added.
MAX_TABLES = 16
MIN_TABLE_FEATURES = 8
# Values sorted by one thread at a time, and scanned at a time.
SORT_VALUES = 1 << 16
SCAN_VALUES = 1 << 22
# Nanoseconds to scan a value for one group of clusters.
SCAN_COST = 4


class Layout(NamedTuple):
    """How many tables of sums, and how many sorted features, are held at a time."""

    n_groups: int
    """Groups of clusters in a batch."""
    n_slices: int
    """Tables for each group, which share out the features."""
    width: int
    """Clusters in a group."""
    n_sorted: int
    """Common features sorted at a time. If that is all of them, every batch uses the same sort."""


def spare_bytes(rows: SplitRows) -> int:
    """The bytes for each row that the tables and the sorted features may take together."""
    points = rows.common
    for_copy = -TRANSFORM_BYTES if points.is_copy else sum(part[0].nbytes for part in points.arrays)
    return SPARE_BYTES // points.shape[0] + ROW_BYTES + for_copy


def choose_layout(rows: SplitRows, k: int, lanes: int, room: int) -> Layout:
    """Spend `room` bytes a row on tables first: each further batch of them sorts X again."""
    n, d = rows.common.shape
    width, n_sorted = lanes, min(d, 2)
    if room < 8 * width + SORTING_BYTES * n_sorted:
        n_sorted = 1
    while width > 1 and room < 8 * width + SORTING_BYTES:
        width //= 2
    n_tables = min(max((room - SORTING_BYTES * n_sorted) // (8 * width), 1), MAX_TABLES)
    all_groups = -(-k // width)
    n_batches = -(-all_groups // n_tables)
    n_groups = -(-all_groups // n_batches)
    n_features = d + len(rows.rare.values) // n
    n_slices = max(min(n_tables // n_groups, n_features // MIN_TABLE_FEATURES), 1)
    n_sorted = max((room - 8 * width * n_groups * n_slices) // SORTING_BYTES, 1)
    if n_batches == 1 or n_sorted < d:
        n_sorted = min(n_sorted, max(SCAN_VALUES // n, 4))
        n_sorted -= n_sorted % 2 * (1 < n_sorted < d)  # So that two threads finish together.
    return Layout(n_groups, n_slices, width, min(n_sorted, d))


def scan_cost(rows: SplitRows, k: int) -> float:
    """Roughly, the nanoseconds that `scan_sorted_features` takes."""
    n, d = rows.common.shape
    n_values = n * d + 2 * len(rows.rare.values)
    n_groups = -(-k // kernels("sorted_features").GROUP_WIDTH)
    return 5e4 + n_values * (SORT_COST + SCAN_COST * n_groups) + n * k


def scan_sorted_features(
    rows: SplitRows,
    clustering: Clustering[Partition],
    runner: Runner,
    scales: tuple[float, ...],
    *,
    hamming: bool,
    orders: dict[int, Codes] | None = None,
    factors: Floats | None = None,
    is_category: Mask | None = None,
) -> MeanDistances:
    """The mean distances of every row. `orders` keeps the sort for the next labeling.

    Dense rows may have `factors` and `is_category`, both of shape (d,): see `SortedFeatures`.
    """
    kernel, weights = kernels("sorted_features"), clustering.weights
    codes, counts = clustering.partition.codes, clustering.counts
    n, d = rows.common.shape
    room = spare_bytes(rows)
    if orders is not None and n < 2**31 and room - 4 * d >= 8 * kernel.GROUP_WIDTH + SORTING_BYTES:
        room -= 4 * d
    else:
        orders = None
    n_groups, n_slices, width, n_sorted = choose_layout(rows, len(counts), kernel.GROUP_WIDTH, room)
    firsts = range(0, len(counts), n_groups * width)
    kept = [_sort_rare(rows.rare, runner)] if rows.rare.n_features else []
    tables, buffers = _allocate((n_groups, n_slices, n + 1, width), 2 * n_sorted * n)
    sort_common = partial(
        _sort_common, rows, buffers, clustering, runner, orders, factors, is_category
    )
    if n_sorted == d:
        kept += sort_common()
    means = MeanDistances.unknown(n, "float64", scales)
    runner.progress.expect(scan_cost(rows, len(counts)) - SORT_COST * n * d)
    for first in firsts:
        batch = FeatureTables(tables[: -(-(len(counts) - first) // width)], first, codes, counts)
        for features in chain(kept, () if n_sorted == d else sort_common()):
            job = kernel.AddFeatures(batch, features=features, weights=weights, hamming=hamming)
            runner.run(job)
        runner.run(kernel.ReadTables(batch, means))
        tables[:, :, n] = 0
    return means


def _allocate(shape: tuple[int, ...], n_more: int) -> tuple[Floats, Floats]:
    """Tables of zeros, and room for more values. As one block, the next call can reuse its pages.

    The tables start on a cache line, so that no row straddles two.
    """
    size = int(np.prod(shape))
    memory = np.zeros(size + 8 + n_more)
    return memory[-memory.ctypes.data % 64 // 8 :][:size].reshape(shape), memory[size + 8 :]


def _sort_common(
    rows: SplitRows,
    buffers: Floats,
    clustering: Clustering[Partition],
    runner: Runner,
    orders: dict[int, Codes] | None,
    factors: Floats | None,
    is_category: Mask | None,
) -> Iterator[SortedFeatures]:
    """As many features at a time as `buffers` hold. Each lot overwrites the one before."""
    n, d = rows.common.shape
    width = len(buffers) // (2 * n)
    for first in range(0, d, width):
        features = range(first, min(first + width, d))
        lot = _sort_columns(rows.common, features, buffers, clustering, runner, orders)
        if factors is not None and is_category is not None:
            lot = lot._replace(factors=factors[features], is_category=is_category[features])
        yield lot


def _sort_columns(
    points: Points,
    features: range,
    buffers: Floats,
    clustering: Clustering[Partition],
    runner: Runner,
    orders: dict[int, Codes] | None,
) -> SortedFeatures:
    n, d = int(clustering.partition.sizes.sum()), len(features)
    scored = clustering.partition.scored
    values, places = buffers[: 2 * d * n].reshape(2, d, n)
    rows, step = places.view(np.int64), max(SORT_VALUES // n, 1)

    def sort(first: int) -> None:
        span = slice(first, first + step)
        lines, order = values[span], rows[span]
        columns = points.view(scored, slice(features[span].start, features[span].stop))
        np.multiply(columns.T, points.scale, out=lines, dtype=np.float64)
        if orders is not None and all(feature in orders for feature in features[span]):
            for line, places, feature in zip(lines, order, features[span], strict=True):
                places[:] = orders[feature]
                line[:] = line.take(places)
        else:
            _sort_lines(lines, order)
            if orders is not None:
                orders.update(zip(features[span], order.astype(np.int32), strict=True))
        if not isinstance(scored, slice):
            order[:] = scored.take(order)

    sorts = [partial(sort, first) for first in range(0, d, step)]
    in_background(sorts, SORT_COST * n * d, thread_count(runner.n_jobs))
    return SortedFeatures(n * np.arange(d + 1, dtype=np.int64), rows, values, sparse=False)


def _sort_lines(lines: Floats, order: Integers) -> None:
    """Sort each line in place, and write where each value came from."""
    bits, n = lines.view(np.int64), lines.shape[1]
    low = (1 << n.bit_length()) - 1
    if np.bitwise_or.reduce(bits, axis=None) & low:
        order[:] = lines.argsort()
        order += (offsets := n * np.arange(len(lines))[:, None])
        lines[:] = lines.take(order)
        order -= offsets
        return

    def mirror_negatives() -> None:
        """Integers then have the order of the floats with the same bits. This undoes itself."""
        np.right_shift(bits, 63, out=order)
        np.bitwise_and(order, (1 << 63) - 1 - low, out=order)
        np.bitwise_xor(bits, order, out=bits)

    # Whole numbers and float32 leave low bits free to hold their places, and a sort of plain
    # integers is several times quicker than an argsort.
    mirror_negatives()
    bits |= np.arange(n)
    bits.sort()
    mirror_negatives()
    np.bitwise_and(bits, low, out=order)
    bits ^= order


def _sort_rare(rare: RareValues, runner: Runner) -> SortedFeatures:
    cost = SORT_COST * len(rare.values)
    [ascending] = in_background([rare.values.argsort], cost)
    job = GroupRows(rare.features, rows=ascending, sizes=rare.frequencies)
    order, starts = runner.run(job).groups
    del ascending, job
    rows = np.arange(len(rare.starts) - 1, dtype=np.int64).repeat(np.diff(rare.starts))
    takes: list[Callable[[], Any]] = [partial(rows.take, order), partial(rare.values.take, order)]
    rows, values = in_background(takes, cost, thread_count(runner.n_jobs))
    return SortedFeatures(starts, rows, values, sparse=True)
