"""How sparse each cluster gets inside, and how sparse the way to any other is."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.partition import Partition
from clusterval.runtime.dispatch import kernels
from clusterval.runtime.runner import Runner
from clusterval.statistics.extremes.gauge import Gauge
from clusterval.statistics.extremes.separations import separations
from clusterval.statistics.extremes.spans import only, spans_of
from clusterval.statistics.groups import Groups, group_rows

# Rows in a task of core distances: enough to spread the cost of loading their cluster.
HEIGHT = 512


class Density(NamedTuple):
    """Mutual reachability distances, one for each cluster, up to a common factor."""

    sparseness: NDArray[np.float64]
    """The heaviest internal edge of its minimum spanning tree."""
    separation: NDArray[np.float64]
    """The least from an internal node of that tree to one of another cluster's."""


def cluster_density(gauge: Gauge, partition: Partition, runner: Runner) -> Density:
    """Every cluster needs two rows. They are taken in the order of their coordinates."""
    extremes, members = kernels("extremes"), group_rows(partition, runner)
    members = Groups(runner.run(extremes.Sort(gauge.points, members, None)).found, members.starts)
    cores = np.zeros(len(partition.codes))
    form, spans = "euclidean" if gauge.rooted else "sqeuclidean", spans_of(members, HEIGHT)
    find_cores = extremes.Cores(gauge.points, form, gauge.zero, members.rows, spans, cores)
    trees = extremes.SpanningTrees(gauge.points, members, cores)
    runner.progress.expect(find_cores.cost + trees.cost)
    runner.run(find_cores)
    if gauge.rooted:
        np.square(cores, out=cores)
    if runner.run(trees).out_of_memory:
        raise MemoryError("cannot allocate the working memory for a cluster's spanning tree")
    internal = only(members, trees.internal[members.rows])
    separation = separations(gauge, partition.codes, internal, runner, cores)
    return Density(gauge.distances(trees.sparseness), gauge.distances(separation))
