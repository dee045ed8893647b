"""Labels as small integers: the form that every kind of label takes on its way to a partition.

Integer labels and categorical codes are in that form already, and are counted where they lie.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._kernels.counting import Renumber, Tally
from clusterval.inputs.label_order import label_order
from clusterval.inputs.partition import Partition
from clusterval.runtime.runner import Runner

Column = tuple[NDArray[Any], int, int]
"""(values, low, span): contiguous signed integers, where `value - low` is a slot below `span`."""


@dataclass(slots=True)
class Slots:
    """Rows share a slot exactly when their labels are equal. Some slots may be empty."""

    column: Column
    names: Callable[[], NDArray[Any]]
    """Gives each slot's label. A score needs none, so they are made on demand."""
    in_order: bool

    def in_label_order(self, runner: Runner) -> "Slots":
        """The same labels, with the slots sorted by name."""
        if self.in_order:
            return self
        names = self.names()
        order = label_order(names)
        codes = runner.run(Renumber(self.column, _positions(order, len(order)))).codes
        return Slots((codes, 0, len(order)), lambda: names.take(order), True)

    def partition(self, runner: Runner) -> Partition:
        """Number the occupied slots in label order."""
        slots = self.in_label_order(runner)
        sizes, names = runner.run(Tally(slots.column)).totals(), slots.names()
        positions = None
        if np.count_nonzero(sizes) < len(sizes):
            kept, positions = occupied_slots(sizes)
            sizes, names = sizes.take(kept), names.take(kept)
        return Partition(runner.run(Renumber(slots.column, positions)).codes, names, sizes)


def coded_slots(
    codes: NDArray[Any], span: int, names: Callable[[], NDArray[Any]], *, in_order: bool
) -> Slots:
    """Slots from another library's codes, which run from 0 to below `span`."""
    signed = np.require(codes, requirements="CA").view(f"i{codes.itemsize}")
    return Slots((signed, 0, span), names, in_order)


def occupied_slots(sizes: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """The slots that hold a row, and a look-up from each of those to its place among them."""
    kept = (sizes != 0).nonzero()[0]
    return kept, _positions(kept, len(sizes))


def _positions(slots: NDArray[np.intp], span: int) -> NDArray[np.int32]:
    positions = np.empty(span, np.int32)
    positions[slots] = np.arange(len(slots), dtype=np.int32)
    return positions
