"""Groups of rows, cut into tasks."""

import numpy as np
from numpy.typing import NDArray

from clusterval.statistics.groups import Groups


def spans_of(groups: Groups, height: int) -> NDArray[np.int64]:
    """For each run of up to `height` rows: its start and stop, then those of its group."""
    counts = -(-groups.sizes // height)
    first, last = groups.starts[:-1].repeat(counts), groups.starts[1:].repeat(counts)
    starts = first + height * (np.arange(len(first)) - (counts.cumsum() - counts).repeat(counts))
    return np.column_stack([starts, np.minimum(starts + height, last), first, last])


def only(groups: Groups, kept: NDArray[np.bool_]) -> Groups:
    """The same groups with only the rows that are kept, which is given in their order."""
    places = np.flatnonzero(kept)
    return Groups(groups.rows[places], places.searchsorted(groups.starts).astype(np.int64))
