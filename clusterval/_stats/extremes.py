"""Statistics that single pairs of points decide: diameters, separations and spanning trees.

Dunn's index and DBCV are formulas over these.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from clusterval._inputs.partition import Partition
from clusterval._inputs.points import Points
from clusterval._runtime.machine import kernels
from clusterval._runtime.threads import Runner
from clusterval._stats.clusters import ClusterStatistics
from clusterval._stats.distances.angles import PARALLEL
from clusterval._stats.groups import Groups, group_rows, keep_rows, spans_of
from clusterval.typing import Codes, Floats, Integers


class KernelMetric(NamedTuple):
    """The user's distance is a multiple of what the kernels measure, or of its square root."""

    points: Points
    form: str
    p: float = 0.0
    rooted: bool = False
    zero: float = 0.0
    """Measurements up to this count as 0."""

    @classmethod
    def of(cls, statistics: ClusterStatistics) -> Self:
        """How to measure the distance of a clustering's data, which the index has accepted."""
        data = statistics.data
        if data.distance.measures == "angle":
            return cls(statistics.unit_rows(), "sqeuclidean", zero=PARALLEL)
        if data.distance.extremes == "direct":
            return cls(statistics.points, str(data.metric), data.options.get("p", 0.0))
        return cls(statistics.points, "sqeuclidean", rooted=data.distance.extremes == "rooted")

    def distances(self, measured: Floats) -> Floats:
        """The user's distances, up to one common factor."""
        measured = np.where(measured > self.zero, measured, 0)
        return np.sqrt(measured) if self.rooted else measured


# Rows in a task. Fewer follow the bound more closely, and load their targets more often.
DIAMETER_ROWS = 128
# The bound is widened by this share, to cover the rounding of the radii.
SLACK = 2.0**-36


def largest_diameter(
    metric: KernelMetric, partition: Partition, members: Groups, runner: Runner
) -> float:
    """The largest distance within any cluster, squared if the kernel works in squares.

    Two rows are no farther apart than the sum of their radii about the centroid. So after a first
    guess, only the outermost rows are measured, each against those that are far enough out.
    """
    if metric.form != "sqeuclidean":
        spans = spans_of(members, 4 * DIAMETER_ROWS)
        return _farthest(metric, members.rows, spans, spans[:, 3], runner)
    radii = np.zeros(len(partition.codes))
    runner.run(kernels("extremes").Balls(metric.points, members, radii))
    outermost = radii.argmax()
    if radii[outermost] == 0:
        return 0.0
    cluster = int(partition.codes[outermost])
    row_ids = np.r_[outermost, members.of(range(cluster, cluster + 1))]
    span = np.array([[0, 1, 0, len(row_ids)]], np.int64)
    guess = _farthest(metric, row_ids, span, span[:, 3], runner)
    reach = np.sqrt(guess) * (1 - SLACK)

    listed_radii = radii[members.rows]
    widest = np.maximum.reduceat(listed_radii, members.starts[:-1]).repeat(members.sizes)
    outer = keep_rows(members, listed_radii + widest >= reach)
    row_ids = runner.run(kernels("extremes").Sort(metric.points, outer, -radii)).found
    spans = spans_of(outer, DIAMETER_ROWS)
    ends = _ends_within(radii[row_ids], spans, reach)
    needed = ends > spans[:, 0]
    return max(guess, _farthest(metric, row_ids, spans[needed], ends[needed], runner))


def _ends_within(radii: Floats, spans: Integers, reach: float) -> Integers:
    """Where, in each span's cluster, the falling radii leave the span short of `reach`."""
    low, high, least = spans[:, 0], spans[:, 3], reach - radii[spans[:, 0]]
    while (open_ := low < high).any():
        middle = (low + high) // 2
        enough = open_ & (radii.take(middle, mode="clip") >= least)
        low, high = np.where(enough, middle + 1, low), np.where(enough, high, middle)
    return low


def _farthest(
    metric: KernelMetric,
    row_ids: Integers,
    spans: Integers,
    ends: Integers,
    runner: Runner,
) -> float:
    ends = np.ascontiguousarray(ends)
    job = kernels("extremes").Farthest(metric.points, metric.form, metric.p, row_ids, spans, ends)
    return float(runner.run(job).found.max(initial=0))


# In this many dimensions or fewer, a small cell has a small ball, whatever its rows' clusters.
# In more, only the line between two clusters rules much out, and cells are cut to share the work.
LOW_DIMENSION = 5
CELL_ROWS = 256
LARGE_CELLS = 16
# Clusters with fewer rows than this share their cells, so that k does not set the number of cells.
OWN_CELL_ROWS = 48
MIXED = -1


class Cells(NamedTuple):
    """Compact sets of rows, each inside a ball."""

    groups: Groups
    owners: Codes
    """Each cell's one cluster, or `MIXED`."""
    centres: Floats
    radii: Floats


def cut_into_cells(metric: KernelMetric, codes: Codes, members: Groups, runner: Runner) -> Cells:
    """Cut up each large cluster by itself, and the rest of the rows together."""
    n, d, extremes = len(members.rows), metric.points.values.shape[1], kernels("extremes")
    is_low = d <= LOW_DIMENSION
    most = max(CELL_ROWS, math.isqrt(n) if is_low else n // LARGE_CELLS)
    large = members.sizes >= (n if is_low else max(OWN_CELL_ROWS, math.isqrt(n) // 4))
    in_large = large.repeat(members.sizes)
    rows = np.r_[members.rows[in_large], members.rows[~in_large]]
    starts = np.unique(np.r_[0, members.sizes[large].cumsum(), n])
    opens = np.zeros(n, bool)
    rows = runner.run(extremes.Cut(metric.points, Groups(rows, starts), most, opens)).found
    groups = Groups(rows, np.r_[np.flatnonzero(opens), n])
    low, high = (end.reduceat(codes[rows], groups.starts[:-1]) for end in (np.minimum, np.maximum))
    centres = np.zeros((len(low), d))
    radii = np.zeros(len(codes))
    runner.run(extremes.Balls(metric.points, groups, radii, centres))
    radii = np.maximum.reduceat(radii[rows], groups.starts[:-1])
    return Cells(groups, np.where(low == high, low, np.int32(MIXED)), centres, radii)


def separations(
    metric: KernelMetric,
    codes: Codes,
    members: Groups,
    runner: Runner,
    core_distances: Floats | None = None,
    *,
    overall: bool = False,
) -> Floats:
    """For each cluster, the least max(distance, both core distances) from its rows to another's.

    If `overall`, every cluster gets the least of these, which takes less work.
    """
    cells = cut_into_cells(metric, codes, members, runner)
    listed_codes = codes[cells.groups.rows]
    found = np.full(len(members.sizes), np.inf)
    for guess in (True, False):
        least = found[listed_codes]
        job = kernels("extremes").Separations(
            metric.points,
            metric.form,
            metric.p,
            cells,
            codes,
            core_distances,
            least,
            overall,
            guess,
        )
        runner.run(job)
        if overall:
            found.fill(least.min())
        else:
            np.minimum.at(found, listed_codes, least)
    return found


# Rows in a task of core distances: enough to spread the cost of loading their cluster.
CORE_ROWS = 512


class Density(NamedTuple):
    """Mutual reachability distances, one for each cluster, up to a common factor."""

    sparseness: Floats
    """The heaviest internal edge of its minimum spanning tree."""
    separation: Floats
    """The least from an internal node of that tree to one of another cluster's."""


def cluster_density(metric: KernelMetric, partition: Partition, runner: Runner) -> Density:
    """Every cluster needs two rows. They are taken in the order of their coordinates."""
    extremes, members = kernels("extremes"), group_rows(partition, runner)
    members = Groups(runner.run(extremes.Sort(metric.points, members, None)).found, members.starts)
    core_distances = np.zeros(len(partition.codes))
    form, spans = "euclidean" if metric.rooted else "sqeuclidean", spans_of(members, CORE_ROWS)
    find_cores = extremes.Cores(
        metric.points, form, metric.zero, members.rows, spans, core_distances
    )
    trees = extremes.SpanningTrees(metric.points, members, core_distances)
    runner.progress.expect(find_cores.cost + trees.cost)
    runner.run(find_cores)
    if metric.rooted:
        np.square(core_distances, out=core_distances)
    if runner.run(trees).out_of_memory:
        raise MemoryError("cannot allocate the working memory for a cluster's spanning tree")
    internal = keep_rows(members, trees.internal[members.rows])
    separation = separations(metric, partition.codes, internal, runner, core_distances)
    return Density(metric.distances(trees.sparseness), metric.distances(separation))
