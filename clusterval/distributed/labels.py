"""Labels in chunks become a partition whose codes are a Dask array.

Each chunk reports its distinct labels. Those are then encoded together, like any labels in memory,
which settles their order and tells each chunk what its own numbers stand for.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import dask.array as da
import numpy as np
from numpy.typing import NDArray

from clusterval._kernels.plan import FirstRows
from clusterval.distributed.chunks import Chunks, as_source, check_length
from clusterval.distributed.internals import joined_partitions
from clusterval.distributed.tasks import Scheduler, on_rows, one_thread, task
from clusterval.inputs.labels import check_label_shape, encode_labels, encode_reference, no_classes
from clusterval.inputs.lazy import is_dask
from clusterval.inputs.partition import LEFT_OUT, Partition
from clusterval.runtime.notices import MUTED
from clusterval.runtime.runner import Runner
from clusterval.statistics.groups import group_rows

Integers = NDArray[np.int64]
Encoder = Callable[[Any, str, Runner], Partition]

# Rows in a chunk of labels that were given in memory.
CHUNK_ROWS = 1 << 20
# Rows of a chunk whose labels each pass compares with the first. More makes each task larger.
PROBED_ROWS = 64


class Census(NamedTuple):
    """The distinct labels of one chunk, in label order."""

    codes: Integers
    """The code of each one's first row."""
    sizes: Integers
    is_spread: NDArray[np.bool_]
    """Whether each of its rows is a cluster, and so has the code after that of the last."""
    probe: bytes
    """The codes of a few rows, to notice labels that are different the next time."""


@dataclass(frozen=True, eq=False, kw_only=True)
class ChunkedPartition(Partition):
    """Its `names` and `sizes` are in memory, and its `codes` are a Dask array."""

    chunks: Chunks
    censuses: list[Census]

    @classmethod
    def of(
        cls, labels: Any, argument: str, runner: Runner, encode: Encoder = encode_labels
    ) -> Self:
        """Check and encode labels, which may also be in memory, in one pass."""
        if not is_dask(labels):
            whole = encode(labels, argument, runner)
            if not len(whole.sizes):
                raise no_classes(argument)
            codes = da.from_array(whole.codes, CHUNK_ROWS, name=False)
            if whole.sizes.sum() < len(codes):
                codes = da.ma.masked_equal(codes, LEFT_OUT)
            return replace(cls.of(codes, argument, runner, encode), names=whole.names)
        scheduler, labels = Scheduler(runner.n_jobs), as_source(labels, argument)
        if labels.ndim not in (1, 2):
            check_label_shape(labels.shape, argument)
        chunks = Chunks.of(labels, scheduler)
        check_label_shape((sum(chunks.lengths), *labels.shape[1:]), argument)
        tasks = zip(chunks.starts, chunks.pieces, chunks.lengths, strict=True)
        found = scheduler.gather([on_rows(_distinct, *chunk, argument, encode) for chunk in tasks])
        if not any(len(sizes) for _, sizes, _ in found):
            raise no_classes(argument)
        examples = _joined([examples for examples, *_ in found])
        # Objects that are all different would be taken for a list of groups.
        token = MUTED.set(np.asarray(examples[:1]).dtype == object)
        try:
            distinct = encode(examples, argument, runner)
        finally:
            MUTED.reset(token)
        counts = [sizes for _, sizes, _ in found]
        each = np.split(distinct.codes.astype(np.int64), np.cumsum(list(map(len, counts)))[:-1])
        censuses = [
            Census(numbers, sizes, np.zeros(len(sizes), bool), probe)
            for numbers, (_, sizes, probe) in zip(each, found, strict=True)
        ]
        sizes = np.bincount(distinct.codes, np.concatenate(counts)).astype(np.int64)
        codes = _numbered(chunks, censuses, np.int32)
        return cls(codes, distinct.names, sizes, chunks=chunks, censuses=censuses)

    def without_noise(self) -> Partition:
        """See `Partition`."""
        if self.is_noise is None:
            return self
        kept = ~self.is_noise
        firsts = np.where(kept, kept.cumsum() - 1, LEFT_OUT)
        outline = Partition(self.codes, self.names[kept], self.sizes[kept])
        return self._recoded(outline, self._counting_from(firsts, lambda old: old < 0))

    def with_noise_as_singletons(self) -> Partition:
        """See `Partition`."""
        if (is_noise := self.is_noise) is None:
            return self
        repeats = np.where(is_noise, self.sizes, 1)
        groups: tuple[Any, ...] = self.names, self.sizes // repeats, is_noise
        outline = Partition(self.codes, *(each.repeat(repeats) for each in groups))
        censuses = self._counting_from(repeats.cumsum() - repeats, is_noise.__getitem__)
        return self._recoded(outline, censuses)

    def _recoded(self, outline: Partition, censuses: list[Census]) -> Self:
        """The clusters of the outline, with the codes that the censuses give."""
        codes = _numbered(self.chunks, censuses, np.int32)
        return replace(self, **vars(outline) | {"codes": codes}, censuses=censuses)

    def places(self) -> Any:
        """Where each row comes if they are sorted by cluster, stably; -1 if it is left out."""
        starts = np.append(self.sizes.cumsum() - self.sizes, -1)
        censuses = self._counting_from(starts, lambda codes: codes >= 0)
        return _numbered(self.chunks, censuses, np.int64)

    def _counting_from(
        self, firsts: Integers, is_spread: Callable[[Integers], NDArray[np.bool_]]
    ) -> list[Census]:
        """Give cluster c the number `firsts[c]`, or, if spread, its rows the numbers from there."""
        firsts, censuses = firsts.copy(), []
        for codes, sizes, _, probe in self.censuses:
            spread = is_spread(codes)
            censuses.append(Census(firsts[codes], sizes, spread, probe))
            firsts[codes[spread]] += sizes[spread]
        return censuses


def _distinct(labels: Any, n: int, argument: str, encode: Encoder) -> tuple[Any, Integers, bytes]:
    """One row with each label, still in its own type, how many rows have it, and a probe."""
    check_length(len(labels), n, argument)
    partition = encode(labels, argument, runner := one_thread())
    rows = runner.run(FirstRows(partition.codes, len(partition.sizes))).found
    return labels.take(rows, axis=0), partition.sizes, _probe(partition)


def _probe(partition: Partition) -> bytes:
    return partition.codes[:: 1 + len(partition.codes) // PROBED_ROWS].tobytes()


def _joined(columns: list[Any]) -> Any:
    if isinstance(columns[0], np.ndarray):
        return np.concatenate(columns)
    return joined_partitions(columns)


def _numbered(chunks: Chunks, censuses: list[Census], dtype: Any) -> Any:
    pieces = [
        task(_number, piece, *census, np.dtype(dtype))
        for piece, census in zip(chunks.pieces, censuses, strict=True)
    ]
    return Chunks(pieces, chunks.lengths).as_array(dtype)


def _number(
    labels: Any,
    firsts: Integers,
    sizes: Integers,
    is_spread: NDArray[np.bool_],
    probe: bytes,
    dtype: Any,
) -> NDArray[Any]:
    token = MUTED.set(True)
    try:
        partition = encode_reference(labels, "labels", runner := one_thread())
    finally:
        MUTED.reset(token)
    if not np.array_equal(partition.sizes, sizes) or _probe(partition) != probe:
        raise ValueError("the labels changed between two computations of them; persist them first")
    numbers = np.append(firsts, LEFT_OUT).astype(dtype).take(partition.codes)
    if is_spread.any():
        rows, starts = group_rows(partition, runner)
        numbers[rows] += (np.arange(len(rows)) - starts[:-1].repeat(sizes)) * is_spread.repeat(
            sizes
        )
    return numbers
