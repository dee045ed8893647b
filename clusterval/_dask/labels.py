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

from clusterval._dask.chunks import Chunks, as_source, check_length
from clusterval._dask.internals import joined_partitions
from clusterval._dask.tasks import Scheduler, on_rows, task
from clusterval._inputs.containers import is_dask
from clusterval._inputs.labels import check_label_shape, encode_labels, encode_reference, no_classes
from clusterval._inputs.partition import LEFT_OUT, Labeling, Partition
from clusterval._kernels.counting import FirstRows
from clusterval._runtime.messages import muted
from clusterval._runtime.threads import Runner, one_thread
from clusterval._stats.groups import group_rows
from clusterval.typing import Integers, Mask

Encoder = Callable[[Any, str, Runner], Partition]

# Rows in a chunk of labels that were given in memory.
CHUNK_ROWS = 1 << 20
# Rows of a chunk whose labels each pass compares with the first. More makes each task larger.
PROBED_ROWS = 64


class ChunkLabels(NamedTuple):
    """The distinct labels of one chunk, in label order."""

    codes: Integers
    """The code of each one's first row."""
    sizes: Integers
    is_spread: Mask
    """Whether each of its rows is a cluster, and so has the code after that of the last."""
    probe: bytes
    """The codes of a few rows, to notice labels that are different the next time."""


@dataclass(frozen=True, eq=False)
class ChunkedPartition(Labeling):
    """Its `names` and `sizes` are in memory, and its `codes` are a Dask array."""

    codes: Any
    names: NDArray[Any]
    sizes: Integers
    chunks: Chunks
    chunk_labels: list[ChunkLabels]
    is_noise: Mask | None = None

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
        with muted(np.asarray(examples[:1]).dtype == object):
            distinct = encode(examples, argument, runner)
        counts = [sizes for _, sizes, _ in found]
        each = np.split(distinct.codes.astype(np.int64), np.cumsum(list(map(len, counts)))[:-1])
        chunk_labels = [
            ChunkLabels(numbers, sizes, np.zeros(len(sizes), bool), probe)
            for numbers, (_, sizes, probe) in zip(each, found, strict=True)
        ]
        sizes = np.bincount(distinct.codes, np.concatenate(counts)).astype(np.int64)
        codes = _numbered(chunks, chunk_labels, np.int32)
        return cls(codes, distinct.names, sizes, chunks=chunks, chunk_labels=chunk_labels)

    def without_noise(self) -> Self:
        """See `Labeling`."""
        if self.is_noise is None:
            return self
        kept = ~self.is_noise
        counted = self._counting_from(
            np.where(kept, kept.cumsum() - 1, LEFT_OUT), lambda old: old < 0
        )
        return self._recoded(counted, names=self.names[kept], sizes=self.sizes[kept], is_noise=None)

    def with_noise_as_singletons(self) -> Self:
        """See `Labeling`."""
        if (is_noise := self.is_noise) is None:
            return self
        repeats = np.where(is_noise, self.sizes, 1)
        return self._recoded(
            self._counting_from(repeats.cumsum() - repeats, is_noise.__getitem__),
            names=self.names.repeat(repeats),
            sizes=(self.sizes // repeats).repeat(repeats),
            is_noise=is_noise.repeat(repeats),
        )

    def _recoded(self, chunk_labels: list[ChunkLabels], **clusters: Any) -> Self:
        codes = _numbered(self.chunks, chunk_labels, np.int32)
        return replace(self, codes=codes, chunk_labels=chunk_labels, **clusters)

    def places(self) -> Any:
        """Where each row comes if they are sorted by cluster, stably; -1 if it is left out."""
        starts = np.append(self.sizes.cumsum() - self.sizes, -1)
        chunk_labels = self._counting_from(starts, lambda codes: codes >= 0)
        return _numbered(self.chunks, chunk_labels, np.int64)

    def _counting_from(
        self, firsts: Integers, is_spread: Callable[[Integers], Mask]
    ) -> list[ChunkLabels]:
        """Give cluster c the number `firsts[c]`, or, if spread, its rows the numbers from there."""
        firsts, chunk_labels = firsts.copy(), []
        for codes, sizes, _, probe in self.chunk_labels:
            spread = is_spread(codes)
            chunk_labels.append(ChunkLabels(firsts[codes], sizes, spread, probe))
            firsts[codes[spread]] += sizes[spread]
        return chunk_labels


def _distinct(labels: Any, n: int, argument: str, encode: Encoder) -> tuple[Any, Integers, bytes]:
    """One row with each label, still in its own type, how many rows have it, and a probe."""
    check_length(len(labels), n, argument)
    partition = encode(labels, argument, runner := one_thread())
    rows = runner.run(FirstRows(partition.codes, len(partition.sizes))).first_rows
    return labels.take(rows, axis=0), partition.sizes, _probe(partition)


def _probe(partition: Partition) -> bytes:
    return partition.codes[:: 1 + len(partition.codes) // PROBED_ROWS].tobytes()


def _joined(columns: list[Any]) -> Any:
    if isinstance(columns[0], np.ndarray):
        return np.concatenate(columns)
    return joined_partitions(columns)


def _numbered(chunks: Chunks, chunk_labels: list[ChunkLabels], dtype: Any) -> Any:
    pieces = [
        task(_number, piece, *census, np.dtype(dtype))
        for piece, census in zip(chunks.pieces, chunk_labels, strict=True)
    ]
    return Chunks(pieces, chunks.lengths).as_array(dtype)


def _number(
    labels: Any,
    firsts: Integers,
    sizes: Integers,
    is_spread: Mask,
    probe: bytes,
    dtype: Any,
) -> NDArray[Any]:
    with muted():
        partition = encode_reference(labels, "labels", runner := one_thread())
    if not np.array_equal(partition.sizes, sizes) or _probe(partition) != probe:
        raise ValueError("the labels changed between two computations of them; persist them first")
    numbers = np.append(firsts, LEFT_OUT).astype(dtype).take(partition.codes)
    if is_spread.any():
        rows, starts = group_rows(partition, runner)
        numbers[rows] += (np.arange(len(rows)) - starts[:-1].repeat(sizes)) * is_spread.repeat(
            sizes
        )
    return numbers
