"""Cuts the rows, sorted by cluster, into blocks: whole clusters, or one part of a large one."""

from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

# A task measures two blocks. Smaller ones share the work more evenly, and cost more to schedule.
BLOCK_ROWS = 1 << 16
BLOCK_BYTES = 1 << 25
# Blocks grow rather than pass this number, which keeps the tasks for their pairs under 33,000.
MAX_BLOCKS = 256


class Span(NamedTuple):
    """The clusters in one block."""

    first: int
    sizes: Integers
    """How many rows each has in the block."""
    is_part: bool

    @property
    def clusters(self) -> slice:
        """Selects them from all the clusters."""
        return slice(self.first, self.first + len(self.sizes))

    def codes(self) -> NDArray[np.int32]:
        """Each row's cluster."""
        return np.arange(self.first, self.clusters.stop, dtype=np.int32).repeat(self.sizes)


def cut_blocks(sizes: Integers, row_bytes: int) -> list[Span]:
    """The blocks for clusters of these sizes. They do not depend on the workers or the chunks."""
    height = max(1, min(BLOCK_ROWS, BLOCK_BYTES // row_bytes), int(sizes.sum()) // MAX_BLOCKS)
    while len(spans := _cut(sizes, height)) > MAX_BLOCKS:
        height += height // 16 + 1
    return spans


def edges_of(spans: list[Span]) -> Integers:
    """The place of each block's first row, and then the number of rows."""
    return np.cumsum([0, *(span.sizes.sum() for span in spans)], dtype=np.int64)


def families(spans: list[Span]) -> list[list[int]]:
    """The blocks in runs that hold whole clusters: one block, or all the parts of one cluster."""
    return [list(run) for _, run in groupby(range(len(spans)), lambda i: spans[i].first)]


def _cut(sizes: Integers, height: int) -> list[Span]:
    stops, first, spans = sizes.cumsum(), 0, []
    while first < len(sizes):
        if (size := int(sizes[first])) > height:
            n_parts = -(-size // height)
            heights = np.diff(size * np.arange(n_parts + 1) // n_parts)
            spans += [Span(first, part, True) for part in heights[:, None]]
            first += 1
        else:
            stop = int(stops.searchsorted(stops[first] - size + height, side="right"))
            spans.append(Span(first, sizes[first:stop], False))
            first = stop
    return spans
