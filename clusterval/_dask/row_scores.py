"""A score for each row in chunks. They stay on the workers, laid out to join back to the input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise
from operator import getitem
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clusterval._dask.blocks import (
    MAX_BLOCKS,
    Block,
    Measured,
    Span,
    cut_blocks,
    edges_of,
    families,
    means_of,
    measure_blocks,
)
from clusterval._dask.chunks import Chunks, cut_like, has_index
from clusterval._dask.history import Derived
from clusterval._dask.internals import Plan, empty_partition, frame_of
from clusterval._dask.moments import GlobalMoments, mean_squares
from clusterval._dask.shuffle import deliver, pack, unpack
from clusterval._dask.tasks import Scheduler, Task, graph_of, merged, shared, task
from clusterval._inputs.containers import unsupported
from clusterval._inputs.partition import LEFT_OUT, Partition
from clusterval._runtime.messages import require
from clusterval._stats.distances.angles import as_angular
from clusterval._stats.distances.means import Formula, MeanDistances
from clusterval._stats.row_scores import a_and_b, names_or_nan, summarise
from clusterval.typing import Codes, Floats, Integers

if TYPE_CHECKING:
    from clusterval._dask.statistics import ChunkedStatistics

Scores = list[NDArray[Any]]
"""Some rows' scores, a, b and neighbours' codes. Those of a block end with their numbers."""

# What the rows that are left out get.
BLANKS = np.nan, np.nan, np.nan, np.int64(LEFT_OUT)


class ChunkedRowScores:
    """`RowScores` whose arrays are Dask arrays."""

    def __init__(
        self, statistics: ChunkedStatistics, scores: list[Task], spans: list[Span] | None
    ) -> None:
        """From tasks that give the `Scores` of blocks if there are spans, or else of the chunks."""
        partition, lengths = statistics.clustering.partition, statistics.chunks.lengths
        if spans is None:
            in_order, spans = Chunks(scores, lengths), cut_blocks(partition.sizes, 8)
            by_cluster = _by_cluster(scores, cut_like(partition.places(), lengths), spans)
        else:  # These cost pairs, so they are computed once.
            by_cluster = scores = statistics.scheduler.keep(scores)
            in_order = _in_order(scores, lengths)
        inputs = statistics.chunks, partition.chunks, statistics.clustering.index
        self._layout, self._partition = RowLayout(*inputs, statistics.scheduler), partition
        self.values, self.a, self.b, self.neighbor_codes = (
            self._layout.array(in_order, i, np.asarray(blank).dtype)
            for i, blank in enumerate(BLANKS)
        )
        self.codes, self.mean = partition.codes, mean_of(statistics, scores)
        self._summaries = [
            task(
                partial(_summarise, [spans[i] for i in run]),
                [task(getitem, by_cluster[i], 0) for i in run],
            )
            for run in families(spans)
        ]
        self._summary: list[NDArray[Any]] = []

    def check_joinable(self, what: str) -> None:
        """See `RowScores`."""
        self._layout.check_joinable(what)

    def neighbor(self) -> Any:
        """See `RowScores`."""
        names, lengths = self._partition.names, self._layout.points.lengths
        if self._partition.sizes.sum() < sum(lengths):
            names = names_or_nan(names)
        table = shared(names)
        pieces = [task(_named, table, piece) for piece in cut_like(self.neighbor_codes, lengths)]
        return self._layout.array(Chunks(pieces, lengths), 0, names.dtype)

    def cluster_means(self) -> Floats:
        """See `RowScores`."""
        return self.summary()[1]

    def summary(self) -> list[NDArray[Any]]:
        """See `RowScores`. It is computed on first use."""
        if not self._summary:
            columns = zip(*self._layout.scheduler.gather(self._summaries), strict=True)
            self._summary = list(map(np.concatenate, columns))
        return self._summary

    def frame(self, columns: dict[str, Any]) -> Any:
        """See `RowScores`."""
        self._layout.check_joinable("the silhouette's .to_frame()", by_key=True)
        return self._layout.frame(columns)

    def for_plot(self) -> tuple[Codes, Floats]:
        """Refused, since a plot needs every value in one process."""
        raise unsupported("plot() of a silhouette", "its .clusters has each cluster's quartiles")


def scoring_tasks(
    statistics: ChunkedStatistics, formula: Formula
) -> tuple[list[Task], list[Span] | None]:
    """Tasks that give `Scores`: of blocks if there are spans, and otherwise of the chunks."""
    if not statistics.needs_pairs:
        return statistics.each(partial(_score_chunk, formula), statistics.metric_model), None
    places = statistics.clustering.partition.places()
    return block_scores(
        statistics.chunks, places, statistics.full_model, statistics.scheduler, formula
    )


def block_scores(
    chunks: Chunks, places: Any, model: GlobalMoments, scheduler: Scheduler, formula: Formula
) -> tuple[list[Task], list[Span]]:
    """Tasks that give the Euclidean `Scores` of each block, and the blocks."""
    counts, d = model.moments.counts, model.moments.centroid_hi_lo.shape[2]
    spans, sizes = cut_blocks(counts.astype(np.int64), d * model.storage.itemsize), shared(counts)
    measured = measure_blocks(chunks, places, model, spans, scheduler)
    return [task(partial(_score_block, formula), *block, sizes) for block in measured], spans


def _score_chunk(formula: Formula, chunk: Any, codes: Codes, model: GlobalMoments) -> Scores:
    means = mean_squares(chunk, codes, model)
    return scores_of(
        formula, as_angular(means) if model.is_angular else means, codes, model.moments.counts
    )


def _score_block(
    formula: Formula, block: Block, measured: dict[int, Measured], sizes: Floats
) -> Scores:
    return [*scores_of(formula, means_of(block, measured), block.span.codes(), sizes), block.rows]


def scores_of(formula: Formula, means: MeanDistances, codes: Codes, sizes: Floats) -> Scores:
    """Apply the formula to some rows, of which any may be left out."""
    values, left_out = formula(means, codes, sizes), codes < 0
    values[left_out], means.neighbor[left_out] = np.nan, LEFT_OUT
    return [values, *a_and_b(means, codes, sizes), means.neighbor]


def _named(names: NDArray[Any], codes: Integers) -> Scores:
    return [names.take(codes)]


def mean_of(statistics: ChunkedStatistics, scores: list[Task]) -> float:
    """The mean over the rows that are not left out."""
    total = merged(sum, [task(_sum_widths, piece) for piece in scores])
    return float(statistics.scheduler.compute(total)) / statistics.clustering.total


def _sum_widths(scores: Scores) -> float:
    return float(scores[0].sum(where=scores[3] != LEFT_OUT))


def _in_order(scores: list[Task], lengths: list[int]) -> Chunks:
    """Shuffle the scores of blocks back into the order of X."""
    step = -(-len(lengths) // MAX_BLOCKS)
    edges = np.append(np.cumsum([0, *lengths[:-1]])[::step], sum(lengths))
    sent = [task(_send_scores, piece, edges) for piece in scores]
    heights = np.diff(edges).tolist()
    delivered = zip(deliver(sent, len(heights)), heights, strict=True)
    return Chunks([task(_receive_scores, *block, len(BLANKS)) for block in delivered], heights)


def _by_cluster(scores: list[Task], places: list[Task], spans: list[Span]) -> list[Task]:
    """Shuffle the silhouettes of chunks into blocks."""
    edges = edges_of(spans)
    sent = [task(_send_widths, *chunk, edges) for chunk in zip(scores, places, strict=True)]
    delivered = zip(deliver(sent, len(spans)), np.diff(edges).tolist(), strict=True)
    return [task(_receive_scores, *block, 1) for block in delivered]


def _send_scores(scores: Scores, edges: Integers) -> Any:
    return pack(scores[-1], scores[:-1], edges)


def _send_widths(scores: Scores, places: Integers, edges: Integers) -> Any:
    return pack(places, scores[:1], edges)


def _receive_scores(batches: Any, n: int, n_columns: int) -> Scores:
    scores = [np.full(n, blank) for blank in BLANKS[:n_columns]]
    unpack(batches, scores)
    return scores


def _summarise(spans: list[Span], values: list[Floats]) -> list[NDArray[Any]]:
    sizes = np.sum([span.sizes for span in spans], axis=0)
    numbers = np.arange(len(sizes), dtype=np.int32)
    return summarise(np.concatenate(values), Partition(numbers.repeat(sizes), numbers, sizes), None)


@dataclass(frozen=True, eq=False)
class RowLayout:
    """How the rows of a call's inputs are cut, ordered and named."""

    points: Chunks
    labels: Chunks
    index: Any
    """The pandas index of an input that is in memory, or None."""
    scheduler: Scheduler

    def array(self, results: Chunks, column: int, dtype: Any) -> Any:
        """One of the 1-D arrays that each of some tasks gives, as a Dask array cut like X."""
        pieces = [task(self._derived(getitem), piece, column) for piece in results.pieces]
        whole = Chunks(pieces, results.lengths).as_array(dtype)
        return whole.rechunk((tuple(self.points.source_lengths),), method="tasks")

    def frame(self, columns: Mapping[str, Any]) -> Any:
        """Such arrays as a Dask frame, under the index of X or else of the labels."""
        pandas = require("pandas", "dask")
        require("dask.dataframe", "dask")
        indexes, lengths, empty_index, divisions = self._indexes()
        parts = zip(indexes, *(cut_like(array, lengths) for array in columns.values()), strict=True)
        make = self._derived(_partition)
        pieces = [task(make, tuple(columns), index, values) for index, *values in parts]
        plan = Plan(dict(graph_of(pieces, "rows")), [piece.key for piece in pieces], divisions)
        blank = {name: np.empty(0, array.dtype) for name, array in columns.items()}
        return frame_of(plan, pandas.DataFrame(blank, empty_index), "rows")

    def check_joinable(self, what: str, *, by_key: bool = False) -> None:
        """Refuse a result if the user could not tell which row each value belongs to."""
        if all(each.source is None or each.source.is_repeatable for each in self._inputs):
            return
        if (keys := self._keys) is None or not (keys.names_rows and (by_key or keys.rises)):
            raise ValueError(
                f"{what} could not be matched to the rows, which Dask may give in another order "
                "each time that it computes this frame. Persist the whole frame first, and pass "
                "columns of that"
            )

    @property
    def _inputs(self) -> tuple[Chunks, Chunks]:
        return self.points, self.labels

    @property
    def _indexed(self) -> Chunks | None:
        """The Dask input whose index the results carry."""
        inputs = self._inputs if self.index is None else [self.points]
        return next((x for x in inputs if x.source and has_index(x.source.collection)), None)

    @cached_property
    def _keys(self) -> Any:
        from clusterval._dask.keys import Keys

        indexed = self._indexed
        if indexed is None or indexed.source is None:
            return None if self.index is None else Keys.of(self.index.to_series(), self.scheduler)
        return Keys.of(indexed.source, self.scheduler)

    def _derived(self, function: Any) -> Derived:
        """So that a result that is passed back in pairs with what its inputs would."""
        orders = [each.source.order for each in self._inputs if each.source]
        return Derived(function, frozenset().union(*(order.origins for order in orders)))

    def _indexes(self) -> tuple[Sequence[Task], list[int], Any, tuple[Any, ...]]:
        """Tasks that give each partition's index, their lengths, an empty index, and divisions."""
        if (indexed := self._indexed) and (source := indexed.source) and source.plan:
            empty = empty_partition(source.collection).index
            return source.indexes(), indexed.source_lengths, empty, source.plan.divisions
        lengths, index = self.points.lengths, self.index
        if index is None:
            index = require("pandas", "dask").RangeIndex(sum(lengths))
        edges = list(accumulate(lengths, initial=0))
        divisions = (None,) * len(edges)
        if index.nlevels == 1 and index.is_monotonic_increasing and index.is_unique:
            divisions = tuple(index[[*edges[:-1], -1]].tolist())
        pieces = [shared(index[start:stop]) for start, stop in pairwise(edges)]
        return pieces, lengths, index[:0], divisions


def _partition(names: Sequence[str], index: Any, columns: Sequence[Any]) -> Any:
    return require("pandas", "dask").DataFrame(dict(zip(names, columns, strict=True)), index)
