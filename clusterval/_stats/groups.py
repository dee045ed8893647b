"""Rows ordered by cluster, and cut into tasks."""

from collections.abc import Iterator

import numpy as np

from clusterval._inputs.partition import Partition
from clusterval._kernels.arguments import BLOCK, SPAN, Groups, Structs, structs
from clusterval._kernels.counting import GroupRows
from clusterval._runtime.threads import Runner
from clusterval.typing import Integers, Mask


def group_rows(partition: Partition, runner: Runner, rows: Integers | None = None) -> Groups:
    """Sort `rows` by cluster, stably. The default is every row that is not left out."""
    k = len(partition.sizes)
    sizes = partition.sizes if rows is None else np.bincount(partition.codes[rows], minlength=k)
    return runner.run(GroupRows(partition.codes, rows=rows, sizes=sizes)).groups


def spans_of(groups: Groups, height: int) -> Structs:
    """Cut each group into runs of up to `height` rows, and return a `SPAN` for each run."""
    n_runs = -(-groups.sizes // height)
    first, last = groups.starts[:-1].repeat(n_runs), groups.starts[1:].repeat(n_runs)
    start = first + height * (np.arange(len(first)) - (n_runs.cumsum() - n_runs).repeat(n_runs))
    stop = np.minimum(start + height, last)
    return structs(SPAN, start=start, stop=stop, cluster_start=first, cluster_stop=last)


def runs_within(sizes: Integers, most: int) -> Iterator[slice]:
    """Pack sizes, in order, into runs that total at most `most`. A larger one is a run alone."""
    totals, first = np.append(0, sizes.cumsum()), 0
    while first < len(sizes):
        stop = max(int(totals.searchsorted(totals[first] + most, "right")) - 1, first + 1)
        yield slice(first, stop)
        first = stop


def even_cuts(size: int, most: int) -> Integers:
    """The ends, from 0 to `size`, of the fewest even parts that are no longer than `most`."""
    count = -(-size // most)
    return size * np.arange(count + 1) // count


def blocks_between(query_starts: Integers, target_starts: Integers, *, shared: bool) -> Structs:
    """A `BLOCK` for each cluster that has queries. Both arrays of starts have shape (k + 1,)."""
    queries = {"query_start": query_starts[:-1], "query_stop": query_starts[1:]}
    targets = {"target_start": target_starts[:-1], "target_stop": target_starts[1:]}
    return structs(BLOCK, **queries, **targets, shared=shared)[np.diff(query_starts) > 0]


def keep_rows(groups: Groups, kept: Mask) -> Groups:
    """The same groups with only some rows. `kept` runs parallel to `groups.rows`."""
    places = np.flatnonzero(kept)
    return Groups(groups.rows[places], places.searchsorted(groups.starts).astype(np.int64))
