"""Results with a value for each row, laid out so that they can be joined back to the input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from operator import getitem
from typing import Any

import numpy as np

from clusterval.distributed.chunks import Chunks, cut_like, has_index
from clusterval.distributed.internals import Derived, Plan, empty_partition, frame_of
from clusterval.distributed.tasks import Scheduler, Task, graph_of, shared, task
from clusterval.runtime.extras import require


@dataclass(frozen=True, eq=False)
class RowLayout:
    """How the rows of a call's inputs are cut, ordered and named."""

    points: Chunks
    labels: Chunks
    index: Any
    """The pandas index of an input that is in memory, or None."""
    scheduler: Scheduler

    def array(self, results: Chunks, column: int, dtype: Any) -> Any:
        """One of the 1-D arrays that each of some tasks gives, as a Dask array cut like X."""
        pieces = [task(self._derived(getitem), piece, column) for piece in results.pieces]
        whole = Chunks(pieces, results.lengths).as_array(dtype)
        return whole.rechunk((tuple(self.points.source_lengths),), method="tasks")

    def frame(self, columns: Mapping[str, Any]) -> Any:
        """Such arrays as a Dask frame, under the index of X or else of the labels."""
        pandas = require("pandas", "dask")
        require("dask.dataframe", "dask")
        indexes, lengths, empty_index, divisions = self._indexes()
        parts = zip(indexes, *(cut_like(array, lengths) for array in columns.values()), strict=True)
        make = self._derived(_partition)
        pieces = [task(make, tuple(columns), index, values) for index, *values in parts]
        plan = Plan(dict(graph_of(pieces, "rows")), [piece.key for piece in pieces], divisions)
        blank = {name: np.empty(0, array.dtype) for name, array in columns.items()}
        return frame_of(plan, pandas.DataFrame(blank, empty_index), "rows")

    def check_joinable(self, what: str, *, by_key: bool = False) -> None:
        """Refuse a result if the user could not tell which row each value belongs to."""
        if all(each.source is None or each.source.is_repeatable for each in self._inputs):
            return
        if (keys := self._keys) is None or not (keys.names_rows and (by_key or keys.rises)):
            raise ValueError(
                f"{what} could not be matched to the rows, which Dask may give in another order "
                "each time that it computes this frame. Persist the whole frame first, and pass "
                "columns of that"
            )

    @property
    def _inputs(self) -> tuple[Chunks, Chunks]:
        return self.points, self.labels

    @property
    def _indexed(self) -> Chunks | None:
        """The Dask input whose index the results carry."""
        inputs = self._inputs if self.index is None else [self.points]
        return next((x for x in inputs if x.source and has_index(x.source.collection)), None)

    @cached_property
    def _keys(self) -> Any:
        from clusterval.distributed.keys import Keys

        indexed = self._indexed
        if indexed is None or indexed.source is None:
            return None if self.index is None else Keys.of(self.index.to_series(), self.scheduler)
        return Keys.of(indexed.source, self.scheduler)

    def _derived(self, function: Any) -> Derived:
        """So that a result that is passed back in pairs with what its inputs would."""
        orders = [each.source.order for each in self._inputs if each.source]
        return Derived(function, frozenset().union(*(order.origins for order in orders)))

    def _indexes(self) -> tuple[Sequence[Task], list[int], Any, tuple[Any, ...]]:
        """Tasks that give each partition's index, their lengths, an empty index, and divisions."""
        if (indexed := self._indexed) and (source := indexed.source) and source.plan:
            empty = empty_partition(source.collection).index
            return source.indexes(), indexed.source_lengths, empty, source.plan.divisions
        lengths, index = self.points.lengths, self.index
        if index is None:
            index = require("pandas", "dask").RangeIndex(sum(lengths))
        edges = list(accumulate(lengths, initial=0))
        divisions = (None,) * len(edges)
        if index.nlevels == 1 and index.is_monotonic_increasing and index.is_unique:
            divisions = tuple(index[[*edges[:-1], -1]].tolist())
        pieces = [shared(index[start:stop]) for start, stop in pairwise(edges)]
        return pieces, lengths, index[:0], divisions


def _partition(names: Sequence[str], index: Any, columns: Sequence[Any]) -> Any:
    return require("pandas", "dask").DataFrame(dict(zip(names, columns, strict=True)), index)
