"""Exact Euclidean mean distances, from a task for each pair of blocks.

Rows are sorted by cluster and cut into blocks: whole clusters, or one part of a large one. A task
gives its two blocks to the in-memory planner, which prunes and shares pairs as it always does.
Against whole clusters a row gets its nearest. Against one part of a cluster it gets a share of its
mean distance, and the shares are added up. No table of rows by clusters is ever made.
"""

import operator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import combinations_with_replacement, groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterval._dask.chunks import Chunks
from clusterval._dask.moments import GlobalMoments
from clusterval._dask.shuffle import Reader, sort_rows
from clusterval._dask.tasks import Scheduler, Task, TaskPayload, Turns, merged, shared, task
from clusterval._inputs.partition import Partition
from clusterval._inputs.points import Points
from clusterval._kernels.arguments import Groups
from clusterval._kernels.plan import KeepNearer
from clusterval._runtime.threads import one_thread
from clusterval._stats.distances.means import MeanDistances
from clusterval._stats.distances.measurers import measurer_for
from clusterval._stats.distances.planner import ClusteringSlice, Planner
from clusterval._stats.distances.pruning import Bounds
from clusterval._stats.groups import even_cuts, runs_within
from clusterval._stats.moments import Moments
from clusterval.typing import Codes, Floats, Integers, Mask

# A task measures two blocks. Smaller ones share the work more evenly, and cost more to schedule.
BLOCK_ROWS = 1 << 16
BLOCK_BYTES = 1 << 25
# Blocks grow rather than pass this number, which keeps the tasks for their pairs under 33,000.
MAX_BLOCKS = 256


class Span(NamedTuple):
    """The clusters in one block."""

    first: int
    sizes: Integers
    """How many rows each has in the block."""
    is_part: bool

    @property
    def clusters(self) -> slice:
        """Selects them from all the clusters."""
        return slice(self.first, self.first + len(self.sizes))

    def codes(self) -> Codes:
        """Each row's cluster."""
        return np.arange(self.first, self.clusters.stop, dtype=np.int32).repeat(self.sizes)


def cut_blocks(sizes: Integers, row_bytes: int) -> list[Span]:
    """The blocks for clusters of these sizes. They do not depend on the workers or the chunks."""
    height = max(1, min(BLOCK_ROWS, BLOCK_BYTES // row_bytes), int(sizes.sum()) // MAX_BLOCKS)
    while len(spans := _cut(sizes, height)) > MAX_BLOCKS:
        height += height // 16 + 1
    return spans


def edges_of(spans: list[Span]) -> Integers:
    """The place of each block's first row, and then the number of rows."""
    return np.cumsum([0, *(span.sizes.sum() for span in spans)], dtype=np.int64)


def families(spans: list[Span]) -> list[list[int]]:
    """The blocks in runs that hold whole clusters: one block, or all the parts of one cluster."""
    return [list(run) for _, run in groupby(range(len(spans)), lambda i: spans[i].first)]


def _cut(sizes: Integers, height: int) -> list[Span]:
    spans = []
    for run in runs_within(sizes, height):
        if (size := int(sizes[run.start])) > height:
            spans += [
                Span(run.start, part, True) for part in np.diff(even_cuts(size, height))[:, None]
            ]
        else:
            spans.append(Span(run.start, sizes[run], False))
    return spans


@dataclass(frozen=True, eq=False)
class Block(TaskPayload):
    """Rows sorted by cluster, with their `Bounds.ceilings`."""

    span: Span
    k: int
    values: NDArray[Any]
    scale: float
    precision: str
    rows: Integers
    """Their numbers in X."""
    ceilings: Floats
    likeliest: Integers

    @property
    def points(self) -> Points:
        """The rows as kernels read them."""
        return Points(self.values, self.scale, self.precision)


@dataclass(frozen=True, eq=False)
class Shapes(TaskPayload):
    """The bounds on the clusters of one block, which it numbers from 0."""

    bounds: Bounds


class Share(NamedTuple):
    """Part of the mean distance to one cluster, for the rows whose nearest it could be."""

    rows: Integers
    means: Floats
    measured: int
    size: int
    """The cluster's members, of which `measured` are in `means` so far."""


@dataclass(frozen=True, eq=False)
class Measured(TaskPayload):
    """What one block's rows have learnt from some blocks."""

    own: Floats | float = 0.0
    nearest: tuple[Integers, Integers, Floats] | None = None
    """Rows, the nearest of the whole clusters for each, and its mean distance."""
    shares: dict[int, Share] = field(default_factory=dict)


def measure_blocks(
    chunks: Chunks, places: Any, model: GlobalMoments, spans: list[Span], scheduler: Scheduler
) -> list[tuple[Task, Task]]:
    """For each span, tasks that give its `Block`, and its `Measured` from all the blocks."""
    whole, d = shared(model), model.moments.centroid_hi_lo.shape[2]
    shuffled = sort_rows(
        chunks, places, edges_of(spans), np.dtype((model.storage, (d,))), scheduler
    )
    blocks = [
        task(partial(_make_block, span, read), source, whole)
        for span, (read, source) in zip(spans, shuffled, strict=True)
    ]
    shapes = []
    for family in families(spans):
        parts = [task(_find_shapes, blocks[i], whole) for i in family]
        shapes += [parts[0] if len(parts) == 1 else merged(_add_shapes, parts)] * len(parts)
    # Without this wait, each short step in making a late block would queue behind a long meeting.
    ready = merged(all, [task(bool, shape) for shape in dict.fromkeys(shapes)])
    meetings: list[list[Task]] = [[] for _ in spans]
    pairs = sorted(combinations_with_replacement(range(len(spans)), 2), key=lambda p: p[0] != p[1])
    turns = Turns(len(pairs), ready, scheduler)
    for pair in pairs:
        sides = sorted(set(pair))
        needs = [blocks[i] for i in sides], [shapes[i] for i in sides]
        meeting = turns.task(len(sides) - 3, _meet, sides, *needs)
        for i in sides:
            meetings[i].append(meeting)
    return [
        (
            blocks[i],
            merged(partial(_combine, i, int(span.sizes.sum()), model.precision), meetings[i]),
        )
        for i, span in enumerate(spans)
    ]


def means_of(block: Block, measured: dict[int, Measured]) -> MeanDistances:
    """Read the results of `measure_blocks`."""
    (result,) = measured.values()
    found = _nearest_of([result], len(block.rows), block.precision)
    return replace(found, own=found.own + result.own, scales=(block.scale,))


def _make_block(span: Span, read: Reader, source: Any, model: GlobalMoments) -> Block:
    moments, codes, (values, rows) = model.moments, span.codes(), read(source)
    points = Points(values, moments.scale, model.precision)
    found = Bounds(moments).ceilings(points, codes, np.arange(len(codes)), one_thread())
    k = len(moments.counts)
    return Block(
        span, k, values, points.scale, points.precision, rows, found.nearest, found.neighbor
    )


def _find_shapes(block: Block, model: GlobalMoments) -> Shapes:
    whole, here = model.moments, block.span.clusters
    arrays = {name: array[here] for name, array in vars(whole).items() if name != "scale"}
    bounds = Bounds(Moments(**arrays, scale=whole.scale))
    n = int(whole.counts.sum())
    bounds.tighten(block.points, None, _in_order(block.span.sizes), n, one_thread())
    return Shapes(bounds)


def _add_shapes(parts: list[Shapes]) -> Shapes:
    return Shapes(reduce(operator.add, (part.bounds for part in parts)))


def _in_order(sizes: Integers) -> Groups:
    return Groups(np.arange(sizes.sum()), np.append(0, sizes.cumsum()))


def _meet(
    numbers: list[int], blocks: list[Block], shapes: list[Shapes], _turn: bool
) -> dict[int, Measured]:
    """Measure a block against itself, or two against each other."""
    first, last, runner = blocks[0], blocks[-1], one_thread()
    sizes = np.concatenate([block.span.sizes for block in blocks])
    clusters = np.concatenate([np.r_[block.span.clusters] for block in blocks])
    counts = np.concatenate([shape.bounds.moments.counts for shape in shapes])
    codes = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
    excerpt = ClusteringSlice(Partition(codes, clusters, sizes), counts, first.k)
    points = first.points
    if first is not last:
        points = replace(points, stored=np.concatenate([first.values, last.values]))
    measurer = measurer_for(points, excerpt, runner, "euclidean", (points.scale,))
    are_siblings = first is not last and first.span.first == last.span.first
    pruner = None if are_siblings else BlockPruner(points, codes, blocks, shapes)
    planner = Planner(excerpt, _in_order(sizes), measurer, runner, pruner)

    def result(rows: slice, target: Block, size: float) -> Measured:
        means = found.nearest[rows]
        if are_siblings:
            return Measured(own=means.copy())
        asked = np.flatnonzero(means < np.inf)
        if target.span.is_part and first is not last:
            share = Share(asked, means[asked], len(target.rows), int(size))
            return Measured(shares={target.span.first: share})
        return Measured(nearest=(asked, clusters[found.neighbor[rows][asked]], means[asked]))

    if first is last:
        found = planner()
        return {numbers[0]: replace(result(slice(None), first, counts[0]), own=found.own)}
    k, n = len(first.span.sizes), len(first.rows)
    found = planner.between(range(k), range(k, len(sizes)))
    return {
        numbers[0]: result(slice(n), last, counts[-1]),
        numbers[1]: result(slice(n, None), first, counts[0]),
    }


class BlockPruner:
    """A `Pruner` that asks the bounds of whichever block holds the clusters, in its numbering."""

    def __init__(
        self, points: Points, codes: Codes, blocks: list[Block], shapes: list[Shapes]
    ) -> None:
        self._points, self._codes, self._blocks, self._shapes = points, codes, blocks, shapes

    def prepare(self, rows: Integers) -> None:
        """The blocks already have their rows' ceilings."""
        self._ceilings = np.concatenate([block.ceilings for block in self._blocks])
        self._likeliest = np.concatenate([block.likeliest for block in self._blocks])

    def candidates(self, rows: Integers, clusters: range) -> Mask:
        """See `Pruner`."""
        k = len(self._blocks[0].span.sizes)
        side = int(clusters.start >= k)
        shift, neighbors = side * k, self._likeliest - self._blocks[side].span.first
        own = range(clusters.start - shift, clusters.stop - shift)
        limits = MeanDistances(self._ceilings, self._ceilings, neighbors, 0)
        return self._shapes[side].bounds.candidates(
            self._points, self._codes - shift, rows, own, limits, one_thread()
        )


def _combine(
    number: int, n: int, precision: str, meetings: list[dict[int, Measured]]
) -> dict[int, Measured]:
    results = [meeting[number] for meeting in meetings]
    shares: dict[int, Share] = {}
    for result in results:
        for cluster, share in result.shares.items():
            shares[cluster] = _add_shares(shares[cluster], share, n) if cluster in shares else share
    for cluster, (rows, means, measured, size) in list(shares.items()):
        if measured == size:
            results.append(Measured(nearest=(rows, np.full(len(rows), cluster, np.int64), means)))
            del shares[cluster]
    found = _nearest_of(results, n, precision)
    rows = np.flatnonzero(found.nearest < np.inf)
    nearest = rows, found.neighbor[rows], found.nearest[rows]
    return {number: Measured(sum(result.own for result in results), nearest, shares)}


def _add_shares(first: Share, second: Share, n: int) -> Share:
    """A row that the bounds excused from either part cannot be nearest to the cluster."""
    means = np.full(n, np.inf)
    means[first.rows] = first.means
    means = means[second.rows] + second.means
    kept = means < np.inf
    return Share(second.rows[kept], means[kept], first.measured + second.measured, first.size)


def _nearest_of(results: list[Measured], n: int, precision: str) -> MeanDistances:
    found, runner = MeanDistances.unknown(n, precision), one_thread()
    for result in results:
        if result.nearest:
            rows, clusters, distances = result.nearest
            runner.run(KeepNearer(found, rows=rows, clusters=clusters, distances=distances))
    return found
