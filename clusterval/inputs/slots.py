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
"""(values, low, span): contiguous integers, where `value - low` is a slot below `span`."""


@dataclass(slots=True)
class Slots:
    """Rows share a slot exactly when their labels are equal. Some slots may be empty."""

    column: Column
    names: Callable[[], NDArray[Any]]
    """Gives each slot's label. A score needs none, so they are made on demand."""
    in_order: bool
    measure: Callable[[], "Slots"] | None = None
    """If the span is a guess, this makes the slots again from every row."""

    def in_label_order(self, runner: Runner) -> "Slots":
        """The same labels, with the slots sorted by name."""
        if self.in_order:
            return self
        names = self.names()
        order = label_order(names)
        job = runner.run(Renumber(self.column, _positions(order, len(order))))
        if job.escaped:
            return measured(self)[0].in_label_order(runner)
        return Slots((job.codes, 0, len(order)), lambda: names.take(order), True)

    def partition(self, runner: Runner) -> Partition:
        """Number the occupied slots in label order."""
        slots = self.in_label_order(runner)
        tally = runner.run(Tally(slots.column))
        if tally.escaped:
            return measured(slots)[0].partition(runner)
        sizes, names, positions = tally.totals(), slots.names(), None
        values, low, span = slots.column
        kept = sizes.nonzero()[0]
        if len(kept) < span:
            sizes, names = sizes.take(kept), names.take(kept)
            if kept[-1] - kept[0] < len(kept):
                low += int(kept[0])
            else:
                positions = _positions(kept, span)
        return Partition(runner.run(Renumber((values, low, span), positions)).codes, names, sizes)


def measured(*labelings: Slots) -> list[Slots]:
    """Replace guessed spans with true ones, after a job found a row outside its span."""
    if not any(slots.measure for slots in labelings):
        raise ValueError("the labels hold a code with no category, or changed while being read")
    return [slots.measure() if slots.measure else slots for slots in labelings]


def coded_slots(
    codes: NDArray[Any], span: int, names: Callable[[], NDArray[Any]], *, in_order: bool
) -> Slots:
    """Slots from another library's codes, which run from 0 to below `span`."""
    if not (codes.flags.c_contiguous and codes.flags.aligned):
        codes = codes.copy()
    return Slots((codes, 0, span), names, in_order)


def _positions(slots: NDArray[np.intp], span: int) -> NDArray[np.int32]:
    positions = np.empty(span, np.int32)
    positions[slots] = np.arange(len(slots), dtype=np.int32)
    return positions
