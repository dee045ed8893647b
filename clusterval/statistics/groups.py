"""Rows ordered by cluster."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterval._kernels.plan import Group
from clusterval.inputs.partition import Partition
from clusterval.runtime.runner import Runner


class Groups(NamedTuple):
    """Cluster c has `rows[starts[c] : starts[c + 1]]`."""

    rows: NDArray[np.int64]
    starts: NDArray[np.int64]

    def of(self, clusters: range) -> NDArray[np.int64]:
        """The rows of a range of clusters."""
        return self.rows[self.starts[clusters.start] : self.starts[clusters.stop]]

    @property
    def sizes(self) -> NDArray[np.int64]:
        """Each cluster's number of rows."""
        return self.starts[1:] - self.starts[:-1]


def group_rows(
    partition: Partition, runner: Runner, rows: NDArray[np.int64] | None = None
) -> Groups:
    """Sort `rows` by cluster, stably. The default is every row that is not left out."""
    k = len(partition.sizes)
    sizes = partition.sizes if rows is None else np.bincount(partition.codes[rows], minlength=k)
    starts = np.zeros(k + 1, np.int64)
    sizes.cumsum(out=starts[1:])
    grouped = np.empty(starts[-1], np.int64)
    runner.run(Group(partition.codes, rows, starts.copy(), grouped))
    return Groups(grouped, starts)
