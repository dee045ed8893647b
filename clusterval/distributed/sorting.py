"""Sorts the rows of X into blocks: among the workers, or in a file if there is only one process."""

import mmap
import os
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import numpy as np
from numpy.typing import NDArray

from clusterval.distributed.chunks import Chunks, check_length, cut_like
from clusterval.distributed.layout import Integers
from clusterval.distributed.shuffle import deliver, pack, unpack
from clusterval.distributed.tasks import Scheduler, Task, merged, shared, task
from clusterval.inputs.points import as_matrix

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
