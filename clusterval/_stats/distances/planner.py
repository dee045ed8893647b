"""Decides which blocks of pairs to measure. A `Measurer` measures them.

Every row needs its own cluster, and its candidates: the other clusters that a `Pruner` cannot rule
out as its nearest. Candidates are found for a batch of clusters at a time, so no n x k table
exists. Rows of two clusters that need each other share their pairs. Where clusters are so small
that listing the rows would cost more than measuring them all, a batch measures every pair.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from clusterval._inputs.partition import Partition
from clusterval._kernels.arguments import CandidateMask, Groups, Structs
from clusterval._kernels.plan import Plan
from clusterval._runtime.threads import Runner
from clusterval._stats.distances.means import MeanDistances
from clusterval._stats.distances.pruning import pruning_repays
from clusterval._stats.groups import blocks_between, group_rows, runs_within
from clusterval.typing import Codes, Floats, Integers, Mask

# A batch lists at least this many rows, at 16 bytes each. It lists n if that is more, or 1.5 n for
# a measurer that shares pairs, which then loads the rows less often. Its masks of candidates have
# a byte a cell, and this many times more cells.
BATCH_ROWS = 1 << 20
CELLS_PER_ROW = 8


class Grouping(Protocol):
    """A `Clustering`, or a `ClusteringSlice`."""

    partition: Partition
    weights: Floats | None
    counts: Floats
    k: int


@dataclass
class ClusteringSlice:
    """Some rows of a clustering. `counts` and `k` are still those of the whole."""

    partition: Partition
    counts: Floats
    k: int
    weights: Floats | None = None


class Pruner(Protocol):
    """Rules clusters out as a row's nearest, without measuring their members."""

    def prepare(self, rows: Integers) -> None:
        """Get ready to be asked about any of these rows."""

    def candidates(self, rows: Integers, clusters: range) -> Mask:
        """Shape (clusters, rows): whether the cluster is not the row's, and may be its nearest."""


class NoPruning(NamedTuple):
    """A `Pruner` under which every row needs every cluster."""

    codes: Codes

    def prepare(self, rows: Integers) -> None:
        """There is nothing to prepare."""

    def candidates(self, rows: Integers, clusters: range) -> Mask:
        return np.arange(clusters.start, clusters.stop, dtype=np.int32)[:, None] != self.codes[rows]


class Measurer(Protocol):
    """Turns pairs of rows into weighted sums of distances."""

    precision: str
    scales: tuple[float, ...]
    pair_cost: float
    """Roughly, nanoseconds a distance."""
    row_cost: int
    """How many distances it costs to bring a row into a block."""
    planning_cost: int
    """Nanoseconds of pairs below which it is quicker to measure them all than to plan."""
    shares_pairs: bool
    """Whether it takes blocks in which the queries and the targets both get their sums."""

    def add_sums(self, row_ids: Integers, blocks: Structs, sums: Floats) -> None:
        """Measure each `BLOCK` of `row_ids`, and add its sums to the same places in `sums`."""

    def measure_all(
        self, rows: Integers, members: Groups, clusters: range, means: MeanDistances
    ) -> None:
        """Measure the rows against every member of the clusters, and update `means`."""


class Batch(NamedTuple):
    """The candidates between two ranges of clusters, in one or both directions."""

    masks: list[CandidateMask]
    n_pairs: float
    """The pairs of a query and a member of another cluster, needed or not."""
    measures_all: bool
    """Whether so many are needed that it is quicker to measure them all."""


class Planner:
    """Finds mean distances to the clusters' `members`, pair by pair."""

    def __init__(
        self,
        clustering: Grouping,
        members: Groups,
        measurer: Measurer,
        runner: Runner,
        pruner: Pruner | None = None,
    ) -> None:
        self._clustering = clustering
        self._members = members
        self._measurer = measurer
        self._runner = runner
        self._pruner = pruner

    def __call__(self, rows: Integers | None = None) -> MeanDistances:
        """Measure some distinct rows, or by default the members themselves."""
        partition = self._clustering.partition
        return self.measure(
            self._members if rows is None else group_rows(partition, self._runner, rows)
        )

    def measure(self, queries: Groups) -> MeanDistances:
        """The same for rows that are already grouped by their clusters."""
        everything = range(len(self._clustering.partition.sizes))
        return self._measure(queries, (everything, everything))

    def between(self, first: range, second: range) -> MeanDistances:
        """Measure the rows of each of two separate ranges of clusters against the other's."""
        return self._measure(self._members, (first, second))

    def _measure(self, queries: Groups, ranges: tuple[range, range]) -> MeanDistances:
        members, measurer, partition = self._members, self._measurer, self._clustering.partition
        means = MeanDistances.unknown(len(partition.codes), measurer.precision, measurer.scales)
        n, k = len(members.rows), len(partition.sizes)
        repays = self._clustering.k > 2 and pruning_repays(n, k, measurer.precision)
        pruner = self._pruner if repays else None
        is_small = len(queries.rows) * n * measurer.pair_cost < measurer.planning_cost
        if is_small or (pruner is None and n < measurer.row_cost * k):
            for query_clusters, clusters in _directions(ranges):
                measurer.measure_all(queries.of(query_clusters), members, clusters, means)
        else:
            pruner = pruner or NoPruning(partition.codes)
            pruner.prepare(queries.rows)
            self._measure_batches(queries, pruner, ranges, means)
        return means

    def _measure_batches(
        self, queries: Groups, pruner: Pruner, ranges: tuple[range, range], means: MeanDistances
    ) -> None:
        members, measurer, progress = self._members, self._measurer, self._runner.progress
        n, n_queries, everything = len(members.rows), len(queries.rows), range(len(members.sizes))
        share = queries is members and measurer.shares_pairs
        wanted = 3 * n_queries // 2 if measurer.shares_pairs else n_queries
        room = min(max(BATCH_ROWS, wanted), n_queries * len(everything))
        row_ids = np.empty(n + room + 1, np.int64)
        row_ids[:n] = members.rows
        all_pairs = self._pairs_between(everything, everything) if share else float(n_queries) * n
        own_pairs = (n_queries * n - all_pairs) / 2
        met, start = 0.0, progress.done
        batches = (
            self._mutual_batches(pruner, ranges, room)
            if share
            else self._one_way_batches(queries, pruner, ranges, room)
        )
        for batch in batches:
            plan = None
            if not batch.measures_all:
                plan = Plan(
                    batch.masks, members=members, queries=queries, share=share, row_ids=row_ids
                )
                self._runner.run(plan)
            # The batches to come should cost, pair for pair, what those so far did with bounds.
            cost = (plan.n_pairs if plan else batch.n_pairs) * measurer.pair_cost
            met += batch.n_pairs
            to_come = (progress.done - start + cost) * (all_pairs / met - 1)
            progress.expect(cost + to_come + own_pairs * measurer.pair_cost)
            if plan:
                sums = np.zeros(plan.n_row_ids)
                measurer.add_sums(row_ids, plan.blocks, sums)
                plan.read_back(
                    sums=sums,
                    counts=self._clustering.counts,
                    codes=self._clustering.partition.codes,
                    means=means,
                )
            else:
                for mask in batch.masks:
                    rows = queries.of(mask.query_clusters)
                    measurer.measure_all(rows, members, mask.clusters, means)
        if share and ranges[0] == ranges[1]:
            progress.expect(own_pairs * measurer.pair_cost)
            self._measure_own(means)

    def _one_way_batches(
        self, queries: Groups, pruner: Pruner, ranges: tuple[range, range], room: int
    ) -> Iterator[Batch]:
        """Give each cluster one block of all the queries that need it, its own rows among them."""
        codes, sizes = self._clustering.partition.codes, self._members.sizes
        for query_clusters, clusters in _directions(ranges):
            rows = queries.of(query_clusters)
            step = CELLS_PER_ROW * room // max(len(rows), 1)
            for some in (
                (clusters[i : i + step] for i in range(0, len(clusters), step)) if len(rows) else ()
            ):
                table = pruner.candidates(rows, some)
                if query_clusters == clusters:
                    own = np.arange(queries.starts[some.start], queries.starts[some.stop])
                    table[codes[rows[own]] - some.start, own] = True
                    del own  # Or it would be held while the batches are measured.
                needs = np.count_nonzero(table, axis=1)
                for run in runs_within(needs, room):
                    mask = CandidateMask(table[run], some[run], query_clusters)
                    n_pairs = len(rows) * float(sizes[some.start : some.stop][run].sum())
                    listing = needs[run].sum() * self._measurer.row_cost
                    yield Batch([mask], n_pairs, listing > 2 * n_pairs)

    def _mutual_batches(
        self, pruner: Pruner, ranges: tuple[range, range], room: int
    ) -> Iterator[Batch]:
        """Cover every pair of clusters from two ranges, which are the same or apart.

        A batch's masks fit in `room` row ids, and hold both directions of each pair of clusters.
        """
        queries, directions = self._members, _directions(ranges)
        n_pairs = sum(self._pairs_between(a, b) for a, b in directions)
        if n_pairs == 0:
            return
        if sum(len(queries.of(a)) * len(b) for a, b in directions) <= CELLS_PER_ROW * room:
            masks = [
                CandidateMask(pruner.candidates(queries.of(a), b), b, a) for a, b in directions
            ]
            n_needs = sum(int(np.count_nonzero(mask.table)) for mask in masks)
            measures_all = n_needs * self._measurer.row_cost > 2 * n_pairs
            if measures_all or n_needs <= room:
                yield Batch(masks, n_pairs, measures_all)
                return
            del masks
        for part in _parts(*ranges):
            yield from self._mutual_batches(pruner, part, room)

    def _pairs_between(self, first: range, second: range) -> float:
        """How many ordered pairs there are of members of different clusters in these ranges."""
        pairs = float(len(self._members.of(first))) * len(self._members.of(second))
        if first == second:
            sizes = np.diff(self._members.starts[first.start : first.stop + 1]).astype(float)
            pairs -= float((sizes * sizes).sum())
        return pairs

    def _measure_own(self, means: MeanDistances) -> None:
        """Measure the pairs within each cluster."""
        members = self._members
        sums = np.zeros(len(members.rows))
        self._measurer.add_sums(
            members.rows, blocks_between(members.starts, members.starts, shared=True), sums
        )
        means.own[members.rows] = sums / self._clustering.counts.repeat(members.sizes)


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
