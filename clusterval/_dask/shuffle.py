"""Moves rows to given places among blocks, in batches: all that one source sends to one block.

A few batches go straight there. Many go in stages, as the rows of a Dask frame that is shuffled,
which takes fewer tasks. The order in which batches arrive changes nothing.
"""

import mmap
import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import numpy as np
from numpy.typing import NDArray

from clusterval._dask.chunks import Chunks, check_length, cut_like
from clusterval._dask.internals import Plan, frame_of, fused_plan_of
from clusterval._dask.tasks import Scheduler, Task, TaskPayload, entry, merged, shared, task
from clusterval._inputs.points import as_matrix
from clusterval._runtime.messages import require
from clusterval.typing import Integers

Columns = Sequence[NDArray[Any]]

# Up to this many batches go straight to their blocks, at a task each.
DIRECT_BATCHES = 1024


@dataclass(frozen=True, eq=False)
class Batch(TaskPayload):
    """Some rows' places in their block, and their columns."""

    places: Integers
    columns: Columns


def pack(places: Integers, columns: Columns, edges: Integers) -> dict[int, Batch]:
    """Address rows to blocks: block i has the places from `edges[i]`. The place -1 is nowhere."""
    numbers = (edges.searchsorted(places, side="right")).astype(np.uint16)
    counts = np.bincount(numbers, minlength=len(edges))
    rows = np.split(numbers.argsort(kind="stable"), counts.cumsum()[:-1])[1:]
    return {
        i: Batch(places[rows[i]] - edges[i], [column.take(rows[i], axis=0) for column in columns])
        for i in np.flatnonzero(counts[1:]).tolist()
    }


def deliver(packed: list[Task], n_blocks: int) -> Sequence[Task | list[Task]]:
    """From tasks that `pack`, what each block is to `unpack`."""
    if len(packed) * n_blocks <= DIRECT_BATCHES:
        return [[entry(source, i) for source in packed] for i in range(n_blocks)]
    require("dask.dataframe", "dask")
    packed = [task(_frame, source) for source in packed]
    # The frame is given only the keys of its sources, since it would hash their whole graph.
    sources = Plan({}, [source.key for source in packed], (None,) * (len(packed) + 1))
    with dask.config.set({"dataframe.convert-string": False}):  # Batches are objects, not text.
        frame = frame_of(sources, _frame({}), "batches").set_index(
            "block", divisions=list(range(n_blocks + 1)), shuffle_method="tasks"
        )
        graph, keys, _ = fused_plan_of(frame["batch"])
    shuffle = Task(None, graph, packed)
    return [Task(key, {}, [shuffle]) for key in keys]


def unpack(batches: Iterable[Batch | None], columns: Columns) -> None:
    """Write the rows that were delivered to a block into its columns."""
    for batch in filter(None, batches):
        for column, values in zip(columns, batch.columns, strict=True):
            column[batch.places] = values


def _frame(batches: dict[int, Batch]) -> Any:
    blocks, column = np.array(list(batches), np.int64), np.array(list(batches.values()), object)
    return require("pandas", "dask").DataFrame({"block": blocks, "batch": column})


# The local scheduler cannot spill, so it keeps a sorted copy larger than this in a file.
MEMORY_BYTES = 1 << 26


class Rows(NamedTuple):
    """Some rows of X, and their numbers there."""

    values: NDArray[Any]
    numbers: Integers


Reader = Callable[[Any], Rows]


def sort_rows(
    chunks: Chunks, places: Any, edges: Integers, row_type: np.dtype[Any], scheduler: Scheduler
) -> list[tuple[Reader, Task | list[Task]]]:
    """For each block, how to read its rows from what tasks give. See `pack` for the places."""
    sources = zip(chunks.pieces, cut_like(places, chunks.lengths), chunks.starts, strict=True)
    n, ranges = int(edges[-1]), list(pairwise(edges.tolist()))
    if scheduler.shares_memory() and n * row_type.itemsize > MEMORY_BYTES:
        file = task(_map_file, n, row_type, dask.config.get("temporary-directory", None))
        filled = merged(_any_of, [task(_write_rows, *source, file) for source in sources])
        return [(partial(_read_rows, *block), filled) for block in ranges]
    addresses = shared(edges)
    delivered = deliver([task(_send_rows, *source, addresses) for source in sources], len(ranges))
    return [
        (partial(_receive_rows, stop - start, row_type), batches)
        for batches, (start, stop) in zip(delivered, ranges, strict=True)
    ]


def _send_rows(chunk: Any, places: Integers, start: int, edges: Integers) -> Any:
    check_length(len(chunk), len(places), "X")
    return pack(places, [as_matrix(chunk)[0], np.arange(start, start + len(places))], edges)


def _receive_rows(n: int, row_type: np.dtype[Any], batches: Any) -> Rows:
    rows = Rows(np.empty(n, row_type), np.empty(n, np.int64))
    unpack(batches, rows)
    return rows


def _map_file(n: int, row_type: np.dtype[Any], directory: str | None) -> Rows:
    """Room for all the rows, in one file without a name that lasts as long as they do."""
    size = n * (8 + row_type.itemsize)
    if directory:
        os.makedirs(directory, exist_ok=True)
    with tempfile.TemporaryFile(dir=directory) as file:
        try:  # Filling the disk through the map would kill the process instead.
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), 0, size)
            file.truncate(size)
        except OSError as error:
            message = (
                f"cannot keep {size:,} bytes of sorted rows in {directory or tempfile.gettempdir()}"
                f" ({error.strerror}); set Dask's temporary-directory to a place with room"
            )
            raise OSError(error.errno, message) from error
        memory = mmap.mmap(file.fileno(), size)
    return Rows(np.frombuffer(memory, row_type, n, 8 * n), np.frombuffer(memory, np.int64, n))


def _write_rows(chunk: Any, places: Integers, start: int, file: Rows) -> Rows:
    check_length(len(chunk), len(places), "X")
    kept = np.flatnonzero(places >= 0)
    values = as_matrix(chunk)[0]
    file.values[places[kept]] = values if len(kept) == len(values) else values[kept]
    file.numbers[places[kept]] = start + kept
    return file


def _any_of(files: list[Rows]) -> Rows:
    return files[0]


def _read_rows(start: int, stop: int, file: Rows) -> Rows:
    """The numbers are copied because they go into the result, which must not keep the file."""
    return Rows(file.values[start:stop], file.numbers[start:stop].copy())
