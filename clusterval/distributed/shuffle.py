"""Moves rows to given places among blocks, with the shuffle of Dask's data frames.

A frame's row here is a whole batch: all that one source sends to one block. So the shuffle costs
the same for any number of features, and the order in which batches arrive changes nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
from numpy.typing import NDArray

from clusterval.distributed.tasks import Parcel, Task
from clusterval.runtime.extras import require

Columns = Sequence[NDArray[Any]]
Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Batch(Parcel):
    """Some rows' places in their block, and their columns."""

    places: Integers
    columns: Columns


def pack(places: Integers, columns: Columns, edges: Integers) -> Any:
    """Address rows to blocks: block i has the places from `edges[i]`. The place -1 is nowhere."""
    numbers = (edges.searchsorted(places, side="right")).astype(np.uint16)
    counts = np.bincount(numbers, minlength=len(edges))
    rows = np.split(numbers.argsort(kind="stable"), counts.cumsum()[:-1])[1:]
    blocks = np.flatnonzero(counts[1:])
    batches = [
        Batch(places[rows[i]] - edges[i], [column.take(rows[i], axis=0) for column in columns])
        for i in blocks
    ]
    return _frame(blocks, batches)


def deliver(packed: list[Task], n_blocks: int) -> list[Task]:
    """From tasks that `pack`, one for each block to `unpack`."""
    frames = require("dask.dataframe", "dask")
    keys, unknown = [source.key for source in packed], [None] * (len(packed) + 1)
    with dask.config.set({"dataframe.convert-string": False}):  # Batches are objects, not text.
        # The frame is given only the keys of its sources, since it would hash their whole graph.
        frame = frames.from_graph({}, _frame([], []), unknown, keys, "batches")
        frame = frame.set_index(
            "block", divisions=list(range(n_blocks + 1)), shuffle_method="tasks"
        )
        frame = frame.optimize()
        shuffle = Task(None, frame.__dask_graph__(), packed)
    return [Task(key, {}, [shuffle]) for key in frame.__dask_keys__()]


def unpack(frame: Any, columns: Columns) -> None:
    """Write the rows that were delivered to a block into its columns."""
    for batch in frame["batch"]:
        for column, values in zip(columns, batch.columns, strict=True):
            column[batch.places] = values


def _frame(blocks: Any, batches: list[Batch]) -> Any:
    columns = {"block": np.array(blocks, np.int64), "batch": np.array(batches, object)}
    return require("pandas", "dask").DataFrame(columns)
