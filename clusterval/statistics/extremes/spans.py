"""Groups of rows, cut into tasks."""

import numpy as np
from numpy.typing import NDArray

from clusterval.statistics.groups import Groups
from clusterval.statistics.ranges import cut_ranges


def spans_of(groups: Groups, height: int) -> NDArray[np.int64]:
    """For each run of up to `height` rows: its start and stop, then those of its group."""
    return cut_ranges(np.column_stack([groups.starts[:-1], groups.starts[1:]] * 2), 0, height)


def only(groups: Groups, kept: NDArray[np.bool_]) -> Groups:
    """The same groups with only the rows that are kept, which is given in their order."""
    places = np.flatnonzero(kept)
    return Groups(groups.rows[places], places.searchsorted(groups.starts).astype(np.int64))
