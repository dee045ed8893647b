"""A Dask collection as a list of runs of whole rows."""

import sys
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, Self

import dask.array as da
import numpy as np

from clusterval.distributed.internals import Plan, empty_chunk, plan_of
from clusterval.distributed.order import Order, order_of
from clusterval.distributed.tasks import Scheduler, Task, as_array, pieces_of, task
from clusterval.inputs.alignment import row_index
from clusterval.inputs.lazy import unsupported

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
