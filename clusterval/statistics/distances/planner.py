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
from clusterval.inputs.clustering import Clustering
from clusterval.runtime.runner import Runner
from clusterval.statistics.distances.nearness import Nearness
from clusterval.statistics.groups import Groups, group_rows

# Cells of demand in a batch, unless the rows outnumber them. Each can take 17 bytes.
BATCH_CELLS = 1 << 21
# Planning has a fixed cost of about this many nanoseconds; smaller jobs are swept.
PLANNING_COST = 400_000
# Bounds cost as much as measuring this many rows of each cluster.
BOUND_ROWS = 4

Demand = Callable[[NDArray[np.int64], range], NDArray[np.bool_]]
"""Given rows and clusters, a table of which rows need each cluster other than their own."""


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


class Planner:
    """A `Method` for any distance that has to be measured pair by pair.

    `bound` prepares the demand for some rows. Without it, every row needs every cluster.
    """

    needs_pairs = True

    def __init__(
        self,
        clustering: Clustering,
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
        members, measurer, partition = self._members, self._measurer, self._clustering.partition
        queries = members if rows is None else group_rows(partition, self._runner, rows)
        found = Nearness.unknown(len(partition.codes), measurer.precision, measurer.scales)
        n, k = len(members.rows), len(partition.sizes)
        prunes = self._bound is not None and k > 2 and n > BOUND_ROWS * k
        is_small = len(queries.rows) * n * measurer.pair_cost < PLANNING_COST
        if is_small or (not prunes and n < measurer.row_cost * k):
            measurer.sweep(queries.rows, members, range(k), found)
        else:
            demand = self._bound(queries.rows) if self._bound and prunes else self._need_all
            self._measure_batches(queries, demand, found)
        return found

    def _need_all(self, rows: NDArray[np.int64], clusters: range) -> NDArray[np.bool_]:
        numbers = np.arange(clusters.start, clusters.stop, dtype=np.int32)
        return numbers[:, None] != self._clustering.partition.codes[rows]

    def _measure_batches(self, queries: Groups, demand: Demand, found: Nearness) -> None:
        members, progress = self._members, self._runner.progress
        n, everything = len(members.rows), range(len(members.sizes))
        budget = max(BATCH_CELLS, n)
        # The members come first in every plan's list. One more entry takes a discarded write.
        listed = np.empty(n + min(budget, len(queries.rows) * len(everything)) + 1, np.int64)
        listed[:n] = members.rows
        own_pairs = float(np.dot(queries.sizes, members.sizes.astype(np.float64)))
        own_cost = own_pairs * self._measurer.pair_cost / (2 if queries is members else 1)
        all_pairs, met, spent = float(len(queries.rows)) * n - own_pairs, 0.0, 0.0
        for batch in batches(queries, everything, everything, budget):
            pairs = sum(self._pairs_between(queries, *ranges) for ranges in batch)
            if pairs == 0:
                continue
            sides = [Side(demand(queries.of(a), b), b, a) for a, b in batch]
            cost, measure = self._plan(queries, sides, pairs, listed, found)
            met, spent = met + pairs, spent + cost
            progress.expect(cost + spent * (all_pairs - met) / met + own_cost)
            measure()
        progress.expect(own_cost)
        self._measure_own(queries, listed, found)

    def _pairs_between(self, queries: Groups, askers: range, clusters: range) -> float:
        """The pairs of a query and a member of another cluster."""
        pairs = float(len(queries.of(askers))) * len(self._members.of(clusters))
        if askers == clusters:
            span = slice(askers.start, askers.stop + 1)
            asking, sizes = np.diff(queries.starts[span]), np.diff(self._members.starts[span])
            pairs -= float((asking * sizes.astype(np.float64)).sum())
        return pairs

    def _plan(
        self,
        queries: Groups,
        sides: list[Side],
        pairs: float,
        listed: NDArray[np.int64],
        found: Nearness,
    ) -> tuple[float, Callable[[], None]]:
        """The cheaper way to meet a batch's demand, and its cost."""
        members, measurer = self._members, self._measurer

        def sweep() -> None:
            for side in sides:
                measurer.sweep(queries.of(side.askers), members, side.clusters, found)

        def measure_blocks() -> None:
            sums = np.zeros(plan.n_listed)
            measurer.add_sums(listed, plan.blocks, sums)
            plan.read_back(sums, self._clustering.counts, found)

        if sum(np.count_nonzero(side.table) for side in sides) * measurer.row_cost > 2 * pairs:
            return pairs * measurer.pair_cost, sweep
        plan = self._runner.run(Plan(members, queries, sides, queries is members, listed))
        return plan.n_pairs * measurer.pair_cost, measure_blocks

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


def batches(
    queries: Groups, first: range, second: range, budget: int
) -> Iterator[list[tuple[range, range]]]:
    """Cover every pair of clusters from two ranges, which are the same or apart.

    A batch is the (askers, clusters) of one or two tables of demand, with at most `budget` cells
    in all. Two clusters' demands on each other always fall in the same batch.
    """
    batch = [(first, second)] if first == second else [(first, second), (second, first)]
    cells = sum(len(queries.of(askers)) * len(clusters) for askers, clusters in batch)
    if cells <= budget:
        yield batch
    elif first == second:
        low, high = _halves(first)
        for pair in (low, high), (low, low), (high, high):
            yield from batches(queries, *pair, budget)
    elif len(first) >= len(second):
        for half in _halves(first):
            yield from batches(queries, half, second, budget)
    else:
        for half in _halves(second):
            yield from batches(queries, first, half, budget)


def _halves(clusters: range) -> tuple[range, range]:
    return clusters[: len(clusters) // 2], clusters[len(clusters) // 2 :]
