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
from clusterval.distributed.chunks import Chunks, as_collection, trailing_shape
from clusterval.distributed.tasks import Scheduler, on_rows, one_thread, task
from clusterval.inputs.labels import check_label_shape, encode_labels
from clusterval.inputs.lazy import is_dask
from clusterval.inputs.partition import NoisePolicy, Partition
from clusterval.runtime.notices import MUTED
from clusterval.runtime.runner import Runner
from clusterval.statistics.groups import group_rows

Integers = NDArray[np.int64]

# Rows in a chunk of labels that were given in memory.
CHUNK_ROWS = 1 << 20


class Census(NamedTuple):
    """The distinct labels of one chunk, in label order."""

    codes: Integers
    """The code of each one's first row."""
    sizes: Integers
    is_spread: NDArray[np.bool_]
    """Whether each of its rows is a cluster, and so has the code after that of the last."""


@dataclass(frozen=True, eq=False)
class ChunkedPartition(Partition):
    """Its `names` and `sizes` are in memory, and its `codes` are a Dask array."""

    chunks: Chunks
    censuses: list[Census]

    @classmethod
    def of(cls, labels: Any, argument: str, runner: Runner) -> Self:
        """Check and encode labels, which may also be in memory, in one pass."""
        if not is_dask(labels):
            whole = encode_labels(labels, argument, runner)
            codes = da.from_array(whole.codes, CHUNK_ROWS, name=False)
            return replace(cls.of(codes, argument, runner), names=whole.names)
        scheduler, labels = Scheduler(runner.n_jobs), as_collection(labels, argument)
        if isinstance(labels, da.Array) and labels.ndim not in (1, 2):
            check_label_shape(labels.shape, argument)
        chunks = Chunks.of(labels, scheduler)
        check_label_shape((sum(chunks.lengths), *trailing_shape(labels)), argument)
        tasks = zip(chunks.starts, chunks.pieces, strict=True)
        found = scheduler.gather([on_rows(_distinct, *chunk, argument) for chunk in tasks])
        distinct = encode_labels(_joined([examples for examples, _ in found]), argument, runner)
        counts = [sizes for _, sizes in found]
        each = np.split(distinct.codes.astype(np.int64), np.cumsum(list(map(len, counts)))[:-1])
        censuses = [
            Census(numbers, sizes, np.zeros(len(sizes), bool))
            for numbers, sizes in zip(each, counts, strict=True)
        ]
        sizes = np.bincount(distinct.codes, np.concatenate(counts)).astype(np.int64)
        return cls(_numbered(chunks, censuses, np.int32), distinct.names, sizes, chunks, censuses)

    def with_noise(self, policy: NoisePolicy | None) -> "ChunkedPartition":
        """See `Partition`. The policy is applied to an outline, with one row for each cluster."""
        repeats, noise = np.ones(len(self.sizes), np.int64), self.noise_code
        spreads = policy == "singletons" and noise is not None
        if spreads:
            repeats[noise] = self.sizes[noise]
        rows = np.arange(len(repeats), dtype=np.int32).repeat(repeats)
        outline = Partition(rows, self.names, self.sizes)
        if (treated := outline.with_noise(policy)) is outline:
            return self
        codes = treated.codes[repeats.cumsum() - repeats].astype(np.int64)
        sizes = treated.sizes if spreads else self.sizes[codes >= 0]
        censuses = self._counting_from(codes, lambda old: spreads & (old == noise))
        numbered = _numbered(self.chunks, censuses, np.int32)
        return ChunkedPartition(numbered, treated.names, sizes, self.chunks, censuses)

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
        for codes, sizes, _ in self.censuses:
            spread = is_spread(codes)
            censuses.append(Census(firsts[codes], sizes, spread))
            firsts[codes[spread]] += sizes[spread]
        return censuses


def _distinct(labels: Any, argument: str) -> tuple[Any, Integers]:
    """One row with each label, still in its own type, and how many rows have it."""
    partition = encode_labels(labels, argument, runner := one_thread())
    rows = runner.run(FirstRows(partition.codes, len(partition.sizes))).found
    return labels.take(rows, axis=0), partition.sizes


def _joined(columns: list[Any]) -> Any:
    if isinstance(columns[0], np.ndarray):
        return np.concatenate(columns)
    from dask.dataframe.dispatch import concat

    # As computing the column would, with its categories, even if those are ordered and differ.
    return concat(columns, uniform=True, ignore_order=True)


def _numbered(chunks: Chunks, censuses: list[Census], dtype: Any) -> Any:
    pieces = [
        task(_number, piece, *census, np.dtype(dtype))
        for piece, census in zip(chunks.pieces, censuses, strict=True)
    ]
    return Chunks(pieces, chunks.lengths).as_array(dtype)


def _number(
    labels: Any, firsts: Integers, sizes: Integers, is_spread: NDArray[np.bool_], dtype: Any
) -> NDArray[Any]:
    token = MUTED.set(True)
    try:
        partition = encode_labels(labels, "labels", runner := one_thread())
    finally:
        MUTED.reset(token)
    if not np.array_equal(partition.sizes, sizes):
        raise ValueError("the labels changed between two computations of them; persist them first")
    numbers = firsts.astype(dtype).take(partition.codes)
    if is_spread.any():
        rows, starts = group_rows(partition, runner)
        numbers[rows] += (np.arange(len(rows)) - starts[:-1].repeat(sizes)) * is_spread.repeat(
            sizes
        )
    return numbers
