"""The silhouette of rows in chunks. Per-point results stay on the workers, as Dask arrays."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from operator import getitem
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.distributed.blocks import Block, Measured, measure_blocks, nearness_of
from clusterval.distributed.chunks import Chunks, cut_like
from clusterval.distributed.geometry import ChunkedGeometry, mean_squares
from clusterval.distributed.layout import MAX_BLOCKS, Integers, Span, cut_blocks, edges_of, families
from clusterval.distributed.moments import Codes, Floats, Model
from clusterval.distributed.rows import RowLayout
from clusterval.distributed.shuffle import deliver, pack, unpack
from clusterval.distributed.tasks import Scheduler, Task, merged, shared, task
from clusterval.indices.internal.silhouette import (
    mean_silhouette,
    sampled_mean,
    silhouette_notes,
    silhouette_of,
)
from clusterval.indices.internal.silhouette_result import (
    ClusterSilhouettes,
    Silhouette,
    names_or_nan,
    summarise,
)
from clusterval.indices.internal.widths import a_and_b, widths
from clusterval.inputs.lazy import unsupported
from clusterval.inputs.partition import LEFT_OUT, Partition
from clusterval.statistics.distances.angles import as_angular
from clusterval.statistics.distances.nearness import Nearness

Scores = list[NDArray[Any]]
"""Some rows' silhouettes, a, b and neighbours' codes. Those of a block end with their numbers."""

# What the rows that are left out get.
BLANKS = np.nan, np.nan, np.nan, np.int64(LEFT_OUT)


@dataclass(frozen=True, eq=False, repr=False)
class ChunkedSilhouette(Silhouette):
    """A `Silhouette` whose `values`, `a`, `b`, `neighbor` and `codes` are Dask arrays."""

    summaries: list[Task] = field(kw_only=True)
    layout: RowLayout = field(kw_only=True)

    def __getattribute__(self, name: str) -> Any:
        if name in ("values", "a", "b", "neighbor", "codes"):
            self.layout.check_joinable(f"the silhouette's .{name}")
        return super().__getattribute__(name)

    @cached_property
    def neighbor(self) -> Any:
        """The label of each point's nearest other cluster."""
        return self._neighbor()

    def _neighbor(self) -> Any:
        names, lengths = self.partition.names, self.layout.points.lengths
        if self.partition.sizes.sum() < sum(lengths):
            names = names_or_nan(names)
        table = shared(names)
        pieces = [task(_named, table, piece) for piece in cut_like(self.neighbor_codes, lengths)]
        return self.layout.array(Chunks(pieces, lengths), 0, names.dtype)

    @property
    def macro_score(self) -> float:
        """The mean over clusters."""
        return float(self.clusters.mean.mean())

    @cached_property
    def clusters(self) -> ClusterSilhouettes:
        """The summary of each cluster, which is computed on first use."""
        _, *columns = zip(*self.layout.scheduler.gather(self.summaries), strict=True)
        return ClusterSilhouettes(self.partition.names, *map(np.concatenate, columns))

    def to_frame(self) -> Any:
        """A Dask frame with a row for each point, under the index of X or else of the labels."""
        self.layout.check_joinable("the silhouette's .to_frame()", by_key=True)
        values, a, b = (vars(self)[name] for name in ("values", "a", "b"))
        columns = {"silhouette": values, "a": a, "b": b, "neighbor": self._neighbor()}
        return self.layout.frame(columns)

    def plot(self, ax: Any = None) -> Any:
        """Refused, since a plot needs every value in one process."""
        raise unsupported("plot() of a silhouette", "its .clusters has each cluster's quartiles")


@mean_silhouette.register
def chunked_mean(geometry: ChunkedGeometry) -> float:
    """See `mean_silhouette`."""
    return _mean(geometry, _scores(geometry)[0])


@sampled_mean.register
def _sampled_mean(geometry: ChunkedGeometry, sample_size: int, random_state: Any) -> float:
    raise unsupported("sample_size", "use estimate_silhouette, which is more precise")


@silhouette_of.register
def _silhouette_of(geometry: ChunkedGeometry) -> Silhouette:
    scores, spans = _scores(geometry)
    partition, lengths = geometry.partition, geometry.chunks.lengths
    if spans is None:
        in_order, spans = Chunks(scores, lengths), cut_blocks(partition.sizes, 8)
        by_cluster = _by_cluster(scores, cut_like(partition.places(), lengths), spans)
    else:  # These cost pairs, so they are computed once.
        by_cluster = scores = geometry.scheduler.keep(scores)
        in_order = _in_order(scores, lengths)
    inputs = geometry.chunks, partition.chunks, geometry.clustering.index
    layout = RowLayout(*inputs, geometry.scheduler)
    values, a, b, neighbors = (
        layout.array(in_order, i, np.asarray(blank).dtype) for i, blank in enumerate(BLANKS)
    )
    summaries = [
        task(
            partial(_summarise, [spans[i] for i in run]),
            [task(getitem, by_cluster[i], 0) for i in run],
        )
        for run in families(spans)
    ]
    return ChunkedSilhouette(
        _mean(geometry, scores),
        values,
        a,
        b,
        silhouette_notes(geometry.clustering),
        partition=partition,
        k=geometry.clustering.k,
        coverage=geometry.clustering.coverage,
        neighbor_codes=neighbors,
        weights=None,
        summaries=summaries,
        layout=layout,
    )


def block_scores(
    chunks: Chunks, places: Any, model: Model, scheduler: Scheduler
) -> tuple[list[Task], list[Span]]:
    """Tasks that give the Euclidean `Scores` of each block, and the blocks."""
    counts, row_bytes = model.moments.counts, model.moments.parts.shape[2] * model.storage.itemsize
    spans, sizes = cut_blocks(counts.astype(np.int64), row_bytes), shared(counts)
    measured = measure_blocks(chunks, places, model, spans, scheduler)
    return [task(_score_block, *block, sizes) for block in measured], spans


def _scores(geometry: ChunkedGeometry) -> tuple[list[Task], list[Span] | None]:
    """Tasks that give `Scores`: of blocks if there are spans, and otherwise of the chunks."""
    if (metric := geometry.space.metric) == "euclidean":
        places = geometry.partition.places()
        return block_scores(geometry.chunks, places, geometry.full_model, geometry.scheduler)
    model = geometry.angular_model if metric == "cosine" else geometry.model
    return geometry.each(_score_chunk, model), None


def _mean(geometry: ChunkedGeometry, scores: list[Task]) -> float:
    total = merged(sum, [task(_sum_widths, piece) for piece in scores])
    return float(geometry.scheduler.compute(total)) / geometry.clustering.total


def _named(names: NDArray[Any], codes: Integers) -> Scores:
    return [names.take(codes)]


def _sum_widths(scores: Scores) -> float:
    return float(scores[0].sum(where=scores[3] != LEFT_OUT))


def _score_chunk(chunk: Any, codes: Codes, model: Model) -> Scores:
    found = mean_squares(chunk, codes, model)
    return _score(as_angular(found) if model.is_angular else found, codes, model.moments.counts)


def _score_block(block: Block, measured: dict[int, Measured], sizes: Floats) -> Scores:
    return [*_score(nearness_of(block, measured), block.span.codes(), sizes), block.rows]


def _score(found: Nearness, codes: Codes, sizes: Floats) -> Scores:
    values, left_out = widths(found.own, found.nearest, codes, sizes, found.tie), codes < 0
    values[left_out], found.neighbor[left_out] = np.nan, LEFT_OUT
    return [values, *a_and_b(found, codes, sizes), found.neighbor]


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


def _summarise(spans: list[Span], values: list[Floats]) -> ClusterSilhouettes:
    sizes = np.sum([span.sizes for span in spans], axis=0)
    numbers = np.arange(len(sizes), dtype=np.int32)
    return summarise(np.concatenate(values), Partition(numbers.repeat(sizes), numbers, sizes), None)
