"""Moves rows to given places among blocks, in batches: all that one source sends to one block.

A few batches go straight there. Many go in stages, as the rows of a Dask frame that is shuffled,
which takes fewer tasks. The order in which batches arrive changes nothing.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
from numpy.typing import NDArray

from clusterval.distributed.internals import Plan, frame_of, fused_plan_of
from clusterval.distributed.tasks import Parcel, Task, entry, task
from clusterval.runtime.extras import require

Columns = Sequence[NDArray[Any]]
Integers = NDArray[np.int64]

# Up to this many batches go straight to their blocks, at a task each.
DIRECT_BATCHES = 1024


@dataclass(frozen=True, eq=False)
class Batch(Parcel):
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
