"""Rows ordered by cluster, and cut into tasks."""

from typing import NamedTuple

import numpy as np

from clusterval._inputs.partition import Partition
from clusterval._kernels.plan import Group
from clusterval._runtime.threads import Runner
from clusterval.typing import Integers, Mask


class Groups(NamedTuple):
    """Cluster c has `rows[starts[c] : starts[c + 1]]`."""

    rows: Integers
    starts: Integers

    def of(self, clusters: range) -> Integers:
        """The rows of a range of clusters."""
        return self.rows[self.starts[clusters.start] : self.starts[clusters.stop]]

    @property
    def sizes(self) -> Integers:
        """Each cluster's number of rows."""
        return self.starts[1:] - self.starts[:-1]


def group_rows(partition: Partition, runner: Runner, rows: Integers | None = None) -> Groups:
    """Sort `rows` by cluster, stably. The default is every row that is not left out."""
    k = len(partition.sizes)
    sizes = partition.sizes if rows is None else np.bincount(partition.codes[rows], minlength=k)
    starts = np.zeros(k + 1, np.int64)
    sizes.cumsum(out=starts[1:])
    grouped = np.empty(starts[-1], np.int64)
    runner.run(Group(partition.codes, rows, starts.copy(), grouped))
    return Groups(grouped, starts)


def cut_ranges(table: Integers, column: int, limit: int) -> Integers:
    """Repeat each line for every part, of at most `limit`, of the range that starts at `column`."""
    n_parts = -((table[:, column] - table[:, column + 1]) // limit)
    parts = table.repeat(n_parts, axis=0)
    parts[:, column] += limit * (
        np.arange(len(parts)) - (n_parts.cumsum() - n_parts).repeat(n_parts)
    )
    parts[:, column + 1] = np.minimum(parts[:, column + 1], parts[:, column] + limit)
    return parts


def spans_of(groups: Groups, height: int) -> Integers:
    """For each run of up to `height` rows: its start and stop, then those of its group."""
    return cut_ranges(np.column_stack([groups.starts[:-1], groups.starts[1:]] * 2), 0, height)


def keep_rows(groups: Groups, kept: Mask) -> Groups:
    """The same groups with only some rows. `kept` runs parallel to `groups.rows`."""
    places = np.flatnonzero(kept)
    return Groups(groups.rows[places], places.searchsorted(groups.starts).astype(np.int64))
