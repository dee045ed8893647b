"""Whether the rows of a Dask collection are in an order that another input can share.

A join, a sort or a shuffle gives its rows in another order each time that it is computed. So the
order counts as known only if every step is on a list, or is a function that is seen to keep it.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
from dask.base import tokenize

from clusterval.distributed.internals import Plan, graph_of_trials, history_of, needed_by
from clusterval.distributed.tasks import Scheduler, Task, task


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
    if history.trials:
        keys = [f"trial-{uuid4().hex}" for _ in history.trials]
        graph = graph_of_trials(history, keys)
        passed = scheduler.gather([Task(key, graph) for key in keys])
        if not all(passed):
            return Order(unknown_step=history.trials[passed.index(False)][0])
    sorts = set()
    for keys in history.slices.values():
        graph = needed_by(keys, history.graph)
        found = scheduler.gather([task(_sorted_keys, Task(key, graph)) for key in keys])
        if all(found):
            sorts.add(tuple(found))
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
