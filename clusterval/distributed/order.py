"""X and the labels are computed apart and pair by position, so their rows need a fixed order.

Left to itself, Dask shuffles a frame's rows in the order in which they happen to arrive, and cuts
a Parquet file's rows differently for each choice of columns, which then changes a join or a sample.
"""

import re
from collections.abc import Mapping
from typing import Any

import dask
from dask import task_spec

from clusterval.distributed.tasks import OUR_LAYERS, Task, pieces_of
from clusterval.inputs.lazy import unsupported

# The names of the tasks that deliver rows as they arrive, and of any that rearrange a frame's rows.
UNORDERED = re.compile("(disk|p2p)shuffle-|hashjoinp2p-")
REARRANGING = re.compile(f"{UNORDERED.pattern}|(simple|task)shuffle-|broadcastjoin-")


def ordered_partitions(frame: Any) -> list[Task]:
    """The partitions of a frame, with rows that do not depend on timing or on its columns."""
    with dask.config.set({"dataframe.shuffle.method": "tasks"}):
        pieces = pieces_of(frame.simplify())  # Reads only the columns needed, and cuts nothing.
    if _computes(pieces[0].layer, UNORDERED):
        raise _no_fixed_order("a frame shuffled by the 'disk' or 'p2p' method")
    return pieces


def check_array_order(array: Any) -> None:
    """Refuse an array made from a shuffled frame, since it is too late to fix its order."""
    for name, layer in array.dask.layers.items():
        is_suspect = layer.is_materialized() and not str(name).startswith(OUR_LAYERS)
        if is_suspect and _computes(layer, REARRANGING):
            raise _no_fixed_order("an array made from a joined, sorted or shuffled frame")


def _computes(graph: Mapping[Any, Any], names: re.Pattern[str]) -> bool:
    """Persisted results keep the names of their tasks, but do not count."""
    return any(
        isinstance(key, tuple)
        and names.match(str(key[0]))
        and isinstance(value, task_spec.Task | tuple)
        for key, value in graph.items()
    )


def _no_fixed_order(what: str) -> ValueError:
    advice = (
        "its rows can come in another order each time, and so be paired with the wrong labels. "
        "Persist or save the whole frame first, and select the columns from that"
    )
    return unsupported(what, advice)
