"""Exact Euclidean nearness, from a task for each pair of blocks.

A task gives its two blocks to the in-memory planner, which prunes and shares pairs as it always
does. Against whole clusters a row gets its nearest. Against one part of a cluster it gets a share
of its mean distance, and the shares are added up. No table of rows by clusters is ever made.
"""

import operator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterval._kernels.plan import KeepNearer
from clusterval.distributed.chunks import Chunks
from clusterval.distributed.layout import Integers, Span, edges_of, families
from clusterval.distributed.moments import Floats, Model
from clusterval.distributed.sorting import Reader, sort_rows
from clusterval.distributed.tasks import (
    Parcel,
    Scheduler,
    Task,
    Turns,
    merged,
    one_thread,
    shared,
    task,
)
from clusterval.inputs.partition import Partition
from clusterval.inputs.points import Points
from clusterval.statistics.distances.bounds import Bounds
from clusterval.statistics.distances.nearness import Nearness
from clusterval.statistics.distances.planner import Demand, Planner
from clusterval.statistics.distances.tiles import TileMeasurer
from clusterval.statistics.groups import Groups
from clusterval.statistics.moments import Moments


@dataclass(frozen=True, eq=False)
class Block(Parcel):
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
class Shapes(Parcel):
    """The bounds on the clusters of one block, which it numbers from 0."""

    bounds: Bounds


@dataclass
class Excerpt:
    """A `Grouping` of some of the rows."""

    partition: Partition
    counts: Floats
    k: int
    weights: Floats | None = None


class Share(NamedTuple):
    """Part of the mean distance to one cluster, for the rows whose nearest it could be."""

    rows: Integers
    means: Floats
    measured: int
    size: int
    """The cluster's members, of which `measured` are in `means` so far."""


@dataclass(frozen=True, eq=False)
class Measured(Parcel):
    """What one block's rows have learnt from some blocks."""

    own: Floats | float = 0.0
    nearest: tuple[Integers, Integers, Floats] | None = None
    """Rows, the nearest of the whole clusters for each, and its mean distance."""
    shares: dict[int, Share] = field(default_factory=dict)


def measure_blocks(
    chunks: Chunks, places: Any, model: Model, spans: list[Span], scheduler: Scheduler
) -> list[tuple[Task, Task]]:
    """For each span, tasks that give its `Block`, and its `Measured` from all the blocks."""
    whole, d = shared(model), model.moments.parts.shape[2]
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


def nearness_of(block: Block, measured: dict[int, Measured]) -> Nearness:
    """Read the results of `measure_blocks`."""
    (result,) = measured.values()
    found = _nearest_of([result], len(block.rows), block.precision)
    return replace(found, own=found.own + result.own, scales=(block.scale,))


def _make_block(span: Span, read: Reader, source: Any, model: Model) -> Block:
    moments, codes, (values, rows) = model.moments, span.codes(), read(source)
    points = Points(values, moments.scale, model.precision)
    found = Bounds(moments).ceilings(points, codes, np.arange(len(codes)), one_thread())
    k = len(moments.counts)
    return Block(
        span, k, values, points.scale, points.precision, rows, found.nearest, found.neighbor
    )


def _find_shapes(block: Block, model: Model) -> Shapes:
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
    excerpt = Excerpt(Partition(codes, clusters, sizes), counts, first.k)
    points = first.points
    if first is not last:
        points = replace(points, values=np.concatenate([first.values, last.values]))
    measurer = TileMeasurer(points, excerpt, runner, "euclidean")
    are_siblings = first is not last and first.span.first == last.span.first
    bound = None if are_siblings else lambda rows: _demand(points, codes, blocks, shapes)
    planner = Planner(excerpt, _in_order(sizes), measurer, runner, bound)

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


def _demand(
    points: Points, codes: NDArray[np.int32], blocks: list[Block], shapes: list[Shapes]
) -> Demand:
    """Asks the bounds of whichever block holds the clusters, in that block's own numbering."""
    ceilings = np.concatenate([block.ceilings for block in blocks])
    likeliest = np.concatenate([block.likeliest for block in blocks])
    k = len(blocks[0].span.sizes)

    def demand(rows: Integers, clusters: range) -> NDArray[np.bool_]:
        side = int(clusters.start >= k)
        shift, neighbors = side * k, likeliest - blocks[side].span.first
        own = range(clusters.start - shift, clusters.stop - shift)
        limits = Nearness(ceilings, ceilings, neighbors, 0)
        return shapes[side].bounds.demand(points, codes - shift, rows, own, limits, one_thread())

    return demand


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


def _nearest_of(results: list[Measured], n: int, precision: str) -> Nearness:
    found, runner = Nearness.unknown(n, precision), one_thread()
    for result in results:
        if result.nearest:
            runner.run(KeepNearer(*result.nearest, found))
    return found
