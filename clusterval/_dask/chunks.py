"""A Dask collection as a list of runs of whole rows, and whether their order is known.

A join, a sort or a shuffle gives its rows in another order each time that it is computed. So the
order counts as known only if every step is on a list, or is a function that is seen to keep it.
"""

import sys
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple, Self
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.base import tokenize

from clusterval._dask.history import graph_with, history_of
from clusterval._dask.internals import Plan, empty_chunk, plan_of
from clusterval._dask.tasks import Scheduler, Task, as_array, pieces_of, task
from clusterval._inputs.containers import unsupported
from clusterval._inputs.pairing import row_index


class Order(NamedTuple):
    """What fixes the order of a collection's rows. The default is the order they were read in."""

    origins: frozenset[Hashable] = frozenset()
    """Results, such as persisted partitions, whose order is fixed but otherwise unknown."""
    unknown_step: str | None = None
    """A step that may give another order each time."""
    is_sorted: bool = False
    """Whether an origin is a pandas frame that `from_pandas` may have sorted."""

    def agrees_with(self, other: "Order") -> bool:
        """Whether rows at the same position in both can be taken for the same row."""
        return self.origins == other.origins and not (self.unknown_step or other.unknown_step)

    def doubt(self) -> str | None:
        """Why this may not be the order that the rows were read in, as the end of a sentence."""
        if self.unknown_step:
            return f"comes from a step, {self.unknown_step!r}, that is not known to keep the order"
        if self.is_sorted:
            return "comes from from_pandas, which sorts by the index unless it is given sort=False"
        if self.origins:
            return (
                "comes from a persisted frame, or a persisted array of unknown length, and Dask "
                "keeps no record of the steps before that"
            )
        return None


def order_of(collection: Any, plan: Plan | None, scheduler: Scheduler) -> Order:
    """Judge an array, or a frame with its plan. `map_partitions` among its steps costs a pass."""
    history = history_of(collection, plan, keeps_order)
    if history.unknown:
        return Order(unknown_step=history.unknown)

    def runnable(nodes: Iterable[Any]) -> list[Task]:
        named = {f"trial-{uuid4().hex}": node for node in nodes}
        graph = graph_with(history, named)
        return [Task(key, graph) for key in named]

    if history.trials:
        names, trials = zip(*history.trials, strict=True)
        if not all(passed := scheduler.gather(runnable(trials))):
            return Order(unknown_step=names[passed.index(False)])
    sorts = set()
    for parts in history.slices.values():
        found = scheduler.gather([task(_sorted_keys, part) for part in runnable(parts.values())])
        if all(found):
            sorts.add(frozenset(found))
    return Order(frozenset(history.origins | sorts), is_sorted=bool(sorts))


def keeps_order(function: Callable[..., Any], rows: Any, *arguments: Any, **keywords: Any) -> bool:
    """Call a function on a partition, and see whether it gives a row for each row, in order.

    The evidence is the index, or else the columns that pass through. A result with neither, such as
    a model's predictions, only has to be as long as the partition. A function that drops rows does
    not count, since it may drop others when Dask cuts the partitions differently.
    """
    given = rows.copy(deep=False) if hasattr(rows, "iloc") else rows  # It may sort in place.
    result = function(given, *arguments, **keywords)
    if np.ndim(result) == 0 or len(result) != len(rows):
        return False
    if not (len(rows) and hasattr(rows, "iloc") and hasattr(result, "iloc")):
        return True
    before, after = rows.index, result.index
    is_renumbered = after.dtype.kind in "iu" and np.array_equal(after, np.arange(len(after)))
    if after.is_(before) or (not is_renumbered and after.equals(before) and after.is_unique):
        return True
    rows, result = (each.to_frame() if each.ndim == 1 else each for each in (rows, result))
    # pandas numbers the columns that it is given no names for.
    if shared := [name for name in result if name in rows and isinstance(name, str)]:
        return bool(result[shared].set_axis(before).equals(rows[shared]))
    return is_renumbered or bool(after.equals(before))


def _sorted_keys(partition: Any) -> str | None:
    """A digest of the index, if sorting could have made it."""
    from pandas import RangeIndex

    index = partition.index
    if isinstance(index, RangeIndex) or not index.is_monotonic_increasing:
        return None
    return str(tokenize(index))


# Chunks of a few columns each are joined into whole rows, and cut shorter if that passes this size.
JOINED_BYTES = 1 << 27


@dataclass(frozen=True, eq=False)
class Source:
    """A user's Dask array, series or frame that `pair_rows` has passed, and stands in for it."""

    collection: Any
    order: Order = field(default_factory=Order)
    plan: Plan | None = None
    """That of a frame or series."""
    is_repeatable: bool = True
    """Whether the user gets the rows in this order too, on computing the input."""
    counted: list[int] = field(default_factory=list)
    """The lengths of a frame's partitions, once some pass has found them."""

    @classmethod
    def of(cls, collection: Any, scheduler: Scheduler, *, is_repeatable: bool = True) -> Self:
        """Plan a collection, and judge the order of its rows."""
        plan = plan_of(collection) if is_frame(collection) else None
        return cls(collection, order_of(collection, plan, scheduler), plan, is_repeatable)

    def partitions(self) -> list[Task]:
        """A task for each partition of a frame or series."""
        assert self.plan is not None
        return [Task(key, self.plan.graph) for key in self.plan.keys]

    def indexes(self) -> list[Task]:
        """A task for the index of each. Dask cannot always plan the index alone."""
        return [task(getattr, partition, "index") for partition in self.partitions()]

    def __dask_graph__(self) -> Any:
        """For `is_dask`. A frame's own would plan it again."""
        return self.plan.graph if self.plan else self.collection.dask

    def __getattr__(self, name: str) -> Any:
        if name not in ("ndim", "shape", "columns"):
            raise AttributeError(name)
        return getattr(self.collection, name)


@dataclass(frozen=True, eq=False)
class Chunks:
    """Tasks that each give some rows, in order. None is empty."""

    pieces: list[Task]
    lengths: list[int]
    source: Source | None = None
    source_lengths: list[int] = field(default_factory=list)
    """Those of the source's own chunks or partitions, empty ones included."""

    @classmethod
    def of(cls, source: Source, scheduler: Scheduler) -> Self:
        """Split what `as_source` returned. Counting rows of unknown number takes a pass."""
        if isinstance(collection := source.collection, da.Array):
            array = _with_whole_rows(collection)
            if scheduler.has_room(array.nbytes):
                array = array.persist()
            pieces, lengths = pieces_of(array, optimize=True), list(array.chunks[0])
        else:
            pieces, lengths = source.partitions(), source.counted or [np.nan]
        if np.isnan(lengths).any():
            lengths = scheduler.gather([task(len, piece) for piece in pieces])
        return cls.filled(pieces, lengths, source)

    @classmethod
    def filled(cls, pieces: list[Task], lengths: list[int], source: Source | None = None) -> Self:
        """Those of the pieces that have rows."""
        lengths, filled = list(map(int, lengths)), np.flatnonzero(lengths)
        return cls([pieces[i] for i in filled], [lengths[i] for i in filled], source, lengths)

    @property
    def starts(self) -> list[int]:
        """The number of each chunk's first row."""
        return list(accumulate(self.lengths[:-1], initial=0))

    def as_array(self, dtype: Any) -> Any:
        """Pieces that are 1-D arrays, as one Dask array."""
        return as_array(self.pieces, self.lengths, dtype)


def cut_like(array: Any, lengths: Any) -> list[Task]:
    """The pieces of a 1-D Dask array, cut to these lengths."""
    pieces = pieces_of(array.rechunk((tuple(lengths),), method="tasks"))
    # The chunks of `as_array` only rename results, and on a cluster that costs a round trip.
    renamed = [piece.layer[piece.key] for piece in pieces]
    return [
        Task(key, piece.layer) if isinstance(key, str) and key in piece.layer else piece
        for piece, key in zip(pieces, renamed, strict=True)
    ]


def as_source(value: Any, argument: str) -> Source:
    """A Dask array, series or frame; anything else that Dask backs is refused."""
    if isinstance(value, Source):
        return value
    if is_frame(value):
        return Source(value)
    array = value if isinstance(value, da.Array) else getattr(value, "data", None)
    if not isinstance(array, da.Array):
        what = f"a {type(value).__name__} as {argument}"
        raise unsupported(what, "pass a Dask array, series or frame")
    if not isinstance(chunk := empty_chunk(array), np.ndarray):
        what = f"a chunk of type {type(chunk).__name__} in {argument}"
        raise unsupported(what, "make the chunks numpy arrays with map_blocks")
    return Source(array)


def check_length(found: int, expected: int, argument: str) -> None:
    """Refuse a chunk whose rows would no longer line up with those of the other inputs."""
    if found != expected:
        raise ValueError(
            f"a chunk of {argument} has {found:,} rows in place of {expected:,}. If it is an array "
            "that misstates its chunks, call compute_chunk_sizes() on it; if it changes each time "
            "that it is computed, persist it first"
        )


def is_frame(value: Any) -> bool:
    """Whether this is a Dask frame, series or index."""
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(value, frames.Series | frames.DataFrame)


def has_index(value: Any) -> bool:
    """Whether this is a frame or a series, of pandas or of Dask."""
    if is_frame(value):
        return not isinstance(value, sys.modules["dask.dataframe"].Index)
    return row_index(value) is not None


def _with_whole_rows(array: Any) -> Any:
    if array.ndim < 2 or array.numblocks[1] == 1:
        return array
    if np.isnan(array.shape[0]) or array.dtype.hasobject:
        return array.rechunk({1: -1}, method="tasks")
    height = max(1, array.chunksize[0] * array.chunksize[1] // array.shape[1])
    fits = array.chunksize[0] * array.shape[1] * array.itemsize <= JOINED_BYTES
    return array.rechunk({1: -1} if fits else (height, -1), method="tasks")
