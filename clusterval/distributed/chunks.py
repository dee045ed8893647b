"""A Dask collection as a list of runs of whole rows."""

import sys
from dataclasses import dataclass
from itertools import accumulate, combinations
from typing import Any, Self

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array

from clusterval.distributed.order import check_array_order, ordered_partitions
from clusterval.distributed.tasks import Scheduler, Task, as_array, pieces_of, task
from clusterval.inputs.alignment import misaligned
from clusterval.inputs.lazy import is_dask, unsupported

# Chunks of a few columns each are joined into whole rows, and cut shorter if that passes this size.
JOINED_BYTES = 1 << 27


@dataclass(frozen=True, eq=False)
class Chunks:
    """Tasks that each give some rows, in order. None is empty."""

    pieces: list[Task]
    lengths: list[int]

    @classmethod
    def of(cls, collection: Any, scheduler: Scheduler) -> Self:
        """Split what `as_collection` returned. Counting rows of unknown number takes a pass."""
        if isinstance(collection, da.Array):
            check_array_order(collection)
            array = _with_whole_rows(collection)
            if scheduler.has_room(array.nbytes):
                array = array.persist()
            pieces, lengths = pieces_of(array, optimize=True), list(array.chunks[0])
        else:
            pieces, lengths = ordered_partitions(collection), [np.nan]
        if np.isnan(lengths).any():
            lengths = scheduler.gather([task(len, piece) for piece in pieces])
        filled = np.flatnonzero(lengths)
        return cls([pieces[i] for i in filled], [int(lengths[i]) for i in filled])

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


def as_collection(value: Any, argument: str) -> Any:
    """A Dask array, series or frame; anything else that Dask backs is refused."""
    if _is_frame(value):
        return value
    array = value if isinstance(value, da.Array) else getattr(value, "data", None)
    if not isinstance(array, da.Array):
        what = f"a {type(value).__name__} as {argument}"
        raise unsupported(what, "pass a Dask array, series or frame")
    if not isinstance(chunk := meta_from_array(array), np.ndarray):
        what = f"a chunk of type {type(chunk).__name__} in {argument}"
        raise unsupported(what, "make the chunks numpy arrays with map_blocks")
    return array


def trailing_shape(collection: Any) -> tuple[int, ...]:
    """The shape of one row."""
    return tuple(collection.shape[1:])


def check_indexes(n_jobs: int | None, **inputs: Any) -> None:
    """As `check_alignment`, by comparing hashes of the keys."""
    pandas = sys.modules.get("pandas")
    in_memory = (pandas.Series, pandas.DataFrame) if pandas else ()
    indexed = {
        name: value
        for name, value in inputs.items()
        if isinstance(value, in_memory) or (_is_frame(value) and _has_index(value))
    }
    if len(indexed) < 2:
        return
    scheduler = Scheduler(n_jobs)
    hashes = {name: _hashed_index(value.index, scheduler) for name, value in indexed.items()}
    for (first, keys), (second, other_keys) in combinations(hashes.items(), 2):
        if len(keys) == len(other_keys) > 0:
            differ = keys != other_keys
            reordered = differ.any() & (keys.sum() == other_keys.sum())
            if (row := scheduler.run(da.where(reordered, differ.argmax(), -1))) >= 0:
                advice = (
                    "To pair rows by key, join them in one frame; to pair them by position, "
                    f"pass {second}.values"
                )
                raise misaligned(first, second, int(row), advice)


def _is_frame(value: Any) -> bool:
    frames = sys.modules.get("dask.dataframe")
    return frames is not None and isinstance(value, frames.Series | frames.DataFrame)


def _has_index(frame: Any) -> bool:
    return not isinstance(frame, sys.modules["dask.dataframe"].Index)


def _hashed_index(index: Any, scheduler: Scheduler) -> Any:
    if not is_dask(index):
        return da.from_array(_hash_keys(index), name=False)
    chunks = Chunks.of(index, scheduler)
    if not chunks.pieces:
        return ()
    hashed = [task(_hash_keys, piece) for piece in chunks.pieces]
    return Chunks(hashed, chunks.lengths).as_array(np.uint64)


def _hash_keys(index: Any) -> Any:
    from pandas.util import hash_pandas_object

    return hash_pandas_object(index).to_numpy()


def _with_whole_rows(array: Any) -> Any:
    if array.ndim < 2 or array.numblocks[1] == 1:
        return array
    if np.isnan(array.shape[0]) or array.dtype.hasobject:
        return array.rechunk({1: -1}, method="tasks")
    height = max(1, array.chunksize[0] * array.chunksize[1] // array.shape[1])
    fits = array.chunksize[0] * array.shape[1] * array.itemsize <= JOINED_BYTES
    return array.rechunk({1: -1} if fits else (height, -1), method="tasks")
