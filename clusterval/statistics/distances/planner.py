"""Decides which blocks of pairs to measure. A `Measurer` measures them.

Every row needs its own cluster, and whichever others the bounds cannot rule out. That demand is
worked out a batch of clusters at a time, so no n x k table exists. Rows of two clusters that need
each other share their pairs. Where clusters are so small that listing rows would cost more than
measuring them all, the batch is swept whole.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from clusterval._kernels.plan import Plan
from clusterval.inputs.partition import Partition
from clusterval.runtime.runner import Runner
from clusterval.statistics.distances.nearness import Nearness
from clusterval.statistics.groups import Groups, group_rows

# A batch lists this many rows, or 1.5 n if that is more, at 16 bytes each. Its demand tables have
# a byte a cell, and this many times more cells. Larger batches load the rows less often.
BATCH_ROWS = 1 << 20
CELLS_PER_ROW = 8
# Planning has a fixed cost of about this many nanoseconds; smaller jobs are swept.
PLANNING_COST = 400_000
# Bounds are found in float64. For each row they cost as much as measuring it against this many
# rows of each cluster, and this many more.
BOUND_ROWS = {"float64": 4, "float32": 10}
BOUND_OVERHEAD = 500

Demand = Callable[[NDArray[np.int64], range], NDArray[np.bool_]]
"""Given rows and clusters, a table of which rows need each cluster other than their own."""


class Grouping(Protocol):
    """A `Clustering`, or some rows of one. Then `counts` and `k` are still those of the whole."""

    partition: Partition
    weights: NDArray[np.float64] | None
    counts: NDArray[np.float64]
    k: int


class Measurer(Protocol):
    """Turns pairs of rows into weighted sums of distances."""

    precision: str
    scales: tuple[float, ...]
    pair_cost: float
    """Roughly, nanoseconds a distance."""
    row_cost: int
    """How many distances it costs to bring a row into a block."""

    def add_sums(
        self, listed: NDArray[np.int64], blocks: NDArray[np.int64], sums: NDArray[np.float64]
    ) -> None:
        """Measure blocks (src/blocks.pxd) of `listed`, adding to the same places in `sums`."""

    def sweep(
        self, rows: NDArray[np.int64], members: Groups, clusters: range, found: Nearness
    ) -> None:
        """Measure the rows against every member of the clusters, and update `found`."""


class Side(NamedTuple):
    """Which queries of the `askers` clusters need each of `clusters`."""

    table: NDArray[np.bool_]
    clusters: range
    askers: range


class Batch(NamedTuple):
    """The demand between two ranges of clusters, in one or both directions."""

    sides: list[Side]
    n_needs: int
    n_pairs: float
    """Of a query and a member of another cluster, needed or not."""
    is_swept: bool


class Planner:
    """A `Method` for any distance that has to be measured pair by pair.

    `bound` prepares the demand for some rows. Without it, every row needs every cluster.
    """

    needs_pairs = True

    def __init__(
        self,
        clustering: Grouping,
        members: Groups,
        measurer: Measurer,
        runner: Runner,
        bound: Callable[[NDArray[np.int64]], Demand] | None = None,
    ) -> None:
        self._clustering = clustering
        self._members = members
        self._measurer = measurer
        self._runner = runner
        self._bound = bound

    def __call__(self, rows: NDArray[np.int64] | None = None) -> Nearness:
        """See `Method`."""
        members, partition = self._members, self._clustering.partition
        queries = members if rows is None else group_rows(partition, self._runner, rows)
        everything = range(len(partition.sizes))
        return self._measure(queries, (everything, everything))

    def between(self, first: range, second: range) -> Nearness:
        """Measure the rows of each of two separate ranges of clusters against the other's."""
        return self._measure(self._members, (first, second))

    def _measure(self, queries: Groups, ranges: tuple[range, range]) -> Nearness:
        members, measurer, partition = self._members, self._measurer, self._clustering.partition
        found = Nearness.unknown(len(partition.codes), measurer.precision, measurer.scales)
        n, k = len(members.rows), len(partition.sizes)
        repays = n > BOUND_ROWS[measurer.precision] * k + BOUND_OVERHEAD
        prunes = self._bound is not None and self._clustering.k > 2 and repays
        is_small = len(queries.rows) * n * measurer.pair_cost < PLANNING_COST
        if is_small or (not prunes and n < measurer.row_cost * k):
            for askers, clusters in _directions(ranges):
                measurer.sweep(queries.of(askers), members, clusters, found)
        else:
            demand = self._bound(queries.rows) if self._bound and prunes else self._need_all
            self._measure_batches(queries, demand, ranges, found)
        return found

    def _need_all(self, rows: NDArray[np.int64], clusters: range) -> NDArray[np.bool_]:
        numbers = np.arange(clusters.start, clusters.stop, dtype=np.int32)
        return numbers[:, None] != self._clustering.partition.codes[rows]

    def _measure_batches(
        self, queries: Groups, demand: Demand, ranges: tuple[range, range], found: Nearness
    ) -> None:
        members, measurer, progress = self._members, self._measurer, self._runner.progress
        n, everything = len(members.rows), range(len(members.sizes))
        room = min(max(BATCH_ROWS, 3 * n // 2), len(queries.rows) * len(everything))
        listed = np.empty(n + room + 1, np.int64)
        listed[:n] = members.rows
        all_pairs = self._pairs_between(queries, everything, everything)
        own_pairs = (len(queries.rows) * n - all_pairs) / (2 if queries is members else 1)
        met, start = 0.0, progress.done
        for batch in self._batches(queries, demand, ranges, room):
            plan = None
            if not batch.is_swept:
                plan = Plan(
                    members, queries, batch.sides, batch.n_needs, queries is members, listed
                )
                self._runner.run(plan)
            # The batches to come should cost, pair for pair, what those so far did with bounds.
            cost = (plan.n_pairs if plan else batch.n_pairs) * measurer.pair_cost
            met += batch.n_pairs
            to_come = (progress.done - start + cost) * (all_pairs / met - 1)
            progress.expect(cost + to_come + own_pairs * measurer.pair_cost)
            if plan:
                sums = np.zeros(plan.n_listed)
                measurer.add_sums(listed, plan.blocks, sums)
                plan.read_back(sums, self._clustering.counts, found)
            else:
                for side in batch.sides:
                    measurer.sweep(queries.of(side.askers), members, side.clusters, found)
        if ranges[0] == ranges[1]:
            progress.expect(own_pairs * measurer.pair_cost)
            self._measure_own(queries, listed, found)

    def _batches(
        self, queries: Groups, demand: Demand, ranges: tuple[range, range], room: int
    ) -> Iterator[Batch]:
        """Cover every pair of clusters from two ranges, which are the same or apart.

        Two clusters' demands on each other always fall in the same batch.
        """
        directions = _directions(ranges)
        n_pairs = sum(self._pairs_between(queries, a, b) for a, b in directions)
        if n_pairs == 0:
            return
        if sum(len(queries.of(a)) * len(b) for a, b in directions) <= CELLS_PER_ROW * room:
            sides = [Side(demand(queries.of(a), b), b, a) for a, b in directions]
            n_needs = sum(int(np.count_nonzero(side.table)) for side in sides)
            is_swept = n_needs * self._measurer.row_cost > 2 * n_pairs
            if is_swept or n_needs <= room:
                yield Batch(sides, n_needs, n_pairs, is_swept)
                return
            del sides
        for part in _parts(*ranges):
            yield from self._batches(queries, demand, part, room)

    def _pairs_between(self, queries: Groups, askers: range, clusters: range) -> float:
        """The pairs of a query and a member of another cluster."""
        pairs = float(len(queries.of(askers))) * len(self._members.of(clusters))
        if askers == clusters:
            span = slice(askers.start, askers.stop + 1)
            asking, sizes = np.diff(queries.starts[span]), np.diff(self._members.starts[span])
            pairs -= float((asking * sizes.astype(np.float64)).sum())
        return pairs

    def _measure_own(self, queries: Groups, listed: NDArray[np.int64], found: Nearness) -> None:
        members, clustering = self._members, self._clustering
        shared = queries is members
        offset = 0 if shared else len(members.rows)
        listed[offset : offset + len(queries.rows)] = queries.rows
        asking, starts = queries.starts + offset, members.starts
        flags = np.full(len(starts) - 1, shared)
        blocks = np.column_stack([asking[:-1], asking[1:], starts[:-1], starts[1:], flags])
        sums = np.zeros(offset + len(queries.rows))
        self._measurer.add_sums(listed, blocks[queries.sizes > 0], sums)
        found.own[queries.rows] = sums[offset:] / clustering.counts.repeat(queries.sizes)


def _directions(ranges: tuple[range, range]) -> list[tuple[range, range]]:
    return [ranges] if ranges[0] == ranges[1] else [ranges, ranges[::-1]]


def _parts(first: range, second: range) -> list[tuple[range, range]]:
    if first == second:
        low, high = _halves(first)
        return [(low, high), (low, low), (high, high)]
    shorter, longer = sorted([first, second], key=len)
    return [(shorter, half) for half in _halves(longer)]


def _halves(clusters: range) -> tuple[range, range]:
    return clusters[: len(clusters) // 2], clusters[len(clusters) // 2 :]
