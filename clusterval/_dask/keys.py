"""The rule of `inputs.alignment` for indexes that are in chunks, and so are compared by hashes."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.util import hash_array, hash_pandas_object

from clusterval._dask.chunks import Chunks, Source, cut_like
from clusterval._dask.internals import empty_partition
from clusterval._dask.shuffle import deliver, pack
from clusterval._dask.tasks import Scheduler, shared, task
from clusterval.typing import Integers

Hashes = Integers

# Keys that one task searches for repeats. More means fewer tasks, and more memory in each.
BUCKET_KEYS = 1 << 22


class Outline(NamedTuple):
    """What one chunk of an index is like."""

    n: int
    first: Any = None
    last: Any = None
    never_falls: bool = True
    rises: bool = True
    counts: bool = False
    """Whether each key after the first is 0, or one more than the last."""


@dataclass(frozen=True, eq=False)
class Keys:
    """The index of a Dask or pandas input."""

    chunks: Chunks
    outlines: list[Outline]
    empty: Any
    """A pandas index of the same type and names."""
    divisions: tuple[Any, ...]
    scheduler: Scheduler

    @classmethod
    def of(cls, value: Any, scheduler: Scheduler) -> Self:
        """Outline the index of a pandas object or of a frame's `Source`, in one pass."""
        if isinstance(value, Source) and value.plan:
            pieces, divisions = value.indexes(), value.plan.divisions
            outlines = scheduler.gather([task(_outline, piece) for piece in pieces])
            empty = empty_partition(value.collection).index
            value.counted[:] = [outline.n for outline in outlines]
        else:
            pieces, outlines = [shared(value.index)], [_outline(value.index)]
            empty, divisions = value.index[:0], (None, None)
        chunks = Chunks.filled(pieces, [outline.n for outline in outlines])
        return cls(chunks, [each for each in outlines if each.n], empty, divisions, scheduler)

    @property
    def n(self) -> int:
        """The number of rows."""
        return sum(self.chunks.lengths)

    @property
    def is_default(self) -> bool:
        """Whether it only numbers the rows. Dask starts again from 0 in each file or partition."""
        runs_on = (b.first in (0, a.last + 1) for a, b in pairwise(self.outlines))
        counts = all(each.counts for each in self.outlines) and all(runs_on)
        return counts and self.outlines[0].first == 0 and (self._is_numbering or self.rises)

    @property
    def rises(self) -> bool:
        """Whether each key is above the last."""
        steps = (_is_below(a.last, b.first) for a, b in pairwise(self.outlines))
        return all(each.rises for each in self.outlines) and all(steps)

    @property
    def could_be_filtered(self) -> bool:
        """Whether it increases, as a default index does after a filter."""
        if not all(each.never_falls for each in self.outlines):
            return False
        if all(a.last == b.first or _is_below(a.last, b.first) for a, b in pairwise(self.outlines)):
            return True
        # Numbers that start again in each partition repeat. Keys in another order do not.
        return self._is_numbering and not self.is_unique

    @cached_property
    def is_unique(self) -> bool:
        """Whether no key repeats."""
        return self.rises or _count_distinct([self._hashes()], self.scheduler)[0] == self.n

    @property
    def names_rows(self) -> bool:
        """Whether a key is the same row however the rows are ordered: a join numbers them anew."""
        is_renumbered = self._is_numbering and self.divisions[0] is None and self.is_default
        return self.n > 0 and not is_renumbered and self.is_unique

    def first_difference(self, other: "Keys") -> int | None:
        """The first row at which two equally long indexes differ, or None."""
        lengths = max(self.chunks.lengths, other.chunks.lengths, key=len)
        sides = (cut_like(side.as_array(np.int64), lengths) for side in self._hashes_with(other))
        found = self.scheduler.gather([task(_differ, *pair) for pair in zip(*sides, strict=True)])
        starts = np.cumsum([0, *lengths])
        return next((int(starts[i] + row) for i, row in enumerate(found) if row is not None), None)

    def may_share_a_key(self, other: "Keys") -> bool:
        """False only if the two are known to have no key in common."""
        if self.empty.nlevels > 1 or other.empty.nlevels > 1:  # Any level could hold the keys.
            return True
        *each, together = _count_distinct(self._hashes_with(other), self.scheduler)
        return together < sum(each)

    @property
    def _is_numbering(self) -> bool:
        return self.empty.dtype.kind in "iu" and self.empty.name is None

    def _hashes_with(self, other: "Keys") -> list[Chunks]:
        """Ids that one side holds as numbers and the other as text are still the same ids."""
        is_text = [isinstance(side.outlines[0].first, str) for side in (self, other)]
        return [side._hashes(as_numbers=not all(is_text)) for side in (self, other)]

    def _hashes(self, *, as_numbers: bool = False) -> Chunks:
        pieces = [task(_hash_keys, piece, as_numbers) for piece in self.chunks.pieces]
        return Chunks(pieces, self.chunks.lengths)


def _outline(index: Any) -> Outline:
    if not len(index):
        return Outline(0)
    never_falls, counts = index.is_monotonic_increasing, False
    if index.dtype.kind in "iu" and not index.hasnans:
        numbers = index.to_numpy(np.int64)
        counts = bool(((numbers[1:] == 0) | (np.diff(numbers) == 1)).all())
    rises = never_falls and index.is_unique
    return Outline(len(index), index[0], index[-1], never_falls, rises, counts)


def _is_below(first: Any, second: Any) -> bool:
    try:
        return bool(first < second)
    except TypeError:  # Keys of mixed types have no order.
        return False


def _hash_keys(index: Any, as_numbers: bool) -> Hashes:
    """Hashes from 0 to 2**63, which are equal for equal keys whatever their dtypes."""
    levels = (index.get_level_values(i) for i in range(index.nlevels))
    hashes = pd.DataFrame({i: _hash_level(level, as_numbers) for i, level in enumerate(levels)})
    return (hash_pandas_object(hashes, index=False).to_numpy() >> np.uint64(1)).view(np.int64)


def _hash_level(keys: Any, as_numbers: bool) -> NDArray[np.uint64]:
    if isinstance(keys, pd.CategoricalIndex) or keys.dtype == object:
        keys = pd.Index(np.asarray(keys)).infer_objects()
    if as_numbers and keys.inferred_type == "string":
        with suppress(ValueError):
            keys = pd.to_numeric(keys)
    if keys.dtype.kind in "iub" and not keys.hasnans:
        return hash_array(keys.to_numpy(np.int64))
    if keys.dtype.kind in "iubf":
        values = keys.to_numpy(float, na_value=np.nan)
        is_whole = (values == np.floor(values)) & (np.abs(values) < 2**63)
        whole = np.where(is_whole, values, 0).astype(np.int64)
        return hash_array(np.where(is_whole, whole, values.view(np.int64)))
    if keys.dtype.kind in "mM":
        times = pd.DatetimeIndex(keys) if keys.dtype.kind == "M" else pd.TimedeltaIndex(keys)
        return hash_array(times.as_unit("ns").asi8)
    return hash_array(keys.to_numpy(object), categorize=False)


def _differ(first: Hashes, second: Hashes) -> int | None:
    differ = first != second
    return int(differ.argmax()) if differ.any() else None


def _count_distinct(sides: list[Chunks], scheduler: Scheduler) -> list[int]:
    """The number of distinct hashes on each side, and then on all together."""
    n_buckets = -(-sum(sum(side.lengths) for side in sides) // BUCKET_KEYS)
    edges = np.arange(n_buckets + 1, dtype=np.int64) * ((2**63 - 1) // n_buckets)
    edges[-1] = 2**63 - 1
    sent = [task(_send, piece, i, edges) for i, side in enumerate(sides) for piece in side.pieces]
    counts = [task(_count, batches, len(sides)) for batches in deliver(sent, n_buckets)]
    return np.sum(scheduler.gather(counts), axis=0).tolist()


def _send(hashes: Hashes, side: int, edges: Hashes) -> Any:
    return pack(hashes, [np.full(len(hashes), side, np.int8)], edges)


def _count(batches: Any, n_sides: int) -> list[int]:
    if not (batches := list(filter(None, batches))):
        return [0] * (n_sides + 1)
    hashes = np.concatenate([batch.places for batch in batches])
    sides = np.concatenate([batch.columns[0] for batch in batches])
    return [
        len(pd.unique(each)) for each in (*(hashes[sides == i] for i in range(n_sides)), hashes)
    ]
