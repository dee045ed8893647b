"""Statistics that single pairs of points decide: diameters, separations and spanning trees.

Dunn's index and DBCV are formulas over these.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.data import DistanceMatrix
from clusterval._inputs.partition import Partition
from clusterval._inputs.points import Points
from clusterval._kernels.arguments import SPAN, Cells, Groups, Pairs, Structs
from clusterval._runtime.machine import kernels
from clusterval._runtime.threads import Runner
from clusterval._stats.clusters import ClusterStatistics
from clusterval._stats.distances.angles import PARALLEL
from clusterval._stats.groups import group_rows, keep_rows, spans_of
from clusterval.typing import Codes, Floats, Integers

# Large precomputed distances are read at this scale, which leaves room above the largest float.
MATRIX_SCALE = 2.0**-54


class KernelMetric(NamedTuple):
    """What kernels measure. The user's distance is a multiple of it, or of its root."""

    points: Points
    form: str
    p: float = 0.0
    rooted: bool = False
    zero: float = 0.0
    """Measurements up to this count as 0."""
    matrix: NDArray[Any] | None = None
    """Precomputed distances. The `points` are then the rows' numbers, which keep cells compact."""
    own_means: Floats | None = None
    """With a `matrix`, shape (n,): each row's mean distance to its cluster, as kernels scale it."""

    @classmethod
    def of(cls, statistics: ClusterStatistics) -> Self:
        """How to measure the distance of a clustering's data, which the index has accepted."""
        data = statistics.data
        if isinstance(data.rows, DistanceMatrix):
            own = statistics.method().own  # Finding these checks the matrix.
            scale = MATRIX_SCALE if own.max() > 1 else 1.0
            numbers = Points(np.arange(data.n, dtype=float)[:, None], scale)
            return cls(numbers, "manhattan", matrix=data.values, own_means=own * scale)
        if data.distance.measures == "angle":
            return cls(statistics.row_major(statistics.unit_rows()), "sqeuclidean", zero=PARALLEL)
        points = statistics.row_major()
        if data.distance.extremes == "direct":
            return cls(points, str(data.metric), data.options.get("p", 0.0))
        return cls(points, "sqeuclidean", rooted=data.distance.extremes == "rooted")

    @property
    def pairs(self) -> Pairs[Points]:
        return Pairs(self.points, self.points, self.form, self.p, matrix=self.matrix)

    def distances(self, measured: Floats) -> Floats:
        """Turn what a kernel measured into the user's distances, up to one common factor."""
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
        return _farthest(metric, members.rows, spans_of(members, 4 * DIAMETER_ROWS), runner)
    radii = runner.run(kernels("extremes").Balls(metric.points, members)).radii
    outermost = radii.argmax()
    if radii[outermost] == 0:
        return 0.0
    cluster = int(partition.codes[outermost])
    row_ids = np.r_[outermost, members.of(range(cluster, cluster + 1))]
    guess = _farthest(metric, row_ids, np.array([(0, 1, 0, len(row_ids))], SPAN), runner)
    reach = np.sqrt(guess) * (1 - SLACK)

    member_radii = radii[members.rows]
    widest = np.maximum.reduceat(member_radii, members.starts[:-1]).repeat(members.sizes)
    outer = keep_rows(members, member_radii + widest >= reach)
    row_ids = runner.run(kernels("extremes").Sort(metric.points, outer, keys=-radii)).order
    spans = spans_of(outer, DIAMETER_ROWS)
    spans["cluster_stop"] = _ends_within(radii[row_ids], spans, reach)
    needed = spans[spans["cluster_stop"] > spans["start"]]
    return max(guess, _farthest(metric, row_ids, needed, runner))


def _ends_within(radii: Floats, spans: Structs, reach: float) -> Integers:
    """For each span, the first row whose radius and the span's largest add up to under `reach`.

    The radii fall within each cluster, so this is a binary search for all the spans at once.
    """
    low, high, least = spans["start"], spans["cluster_stop"], reach - radii[spans["start"]]
    while (open_ := low < high).any():
        middle = (low + high) // 2
        enough = open_ & (radii.take(middle, mode="clip") >= least)
        low, high = np.where(enough, middle + 1, low), np.where(enough, high, middle)
    return low


def _farthest(metric: KernelMetric, row_ids: Integers, spans: Structs, runner: Runner) -> float:
    job = kernels("extremes").Farthest(metric.pairs, row_ids=row_ids, spans=spans)
    return float(runner.run(job).largest.max(initial=0))


# In this many dimensions or fewer, a small cell has a small ball, whatever its rows' clusters.
# In more, only the line between two clusters rules much out, and cells are cut to share the work.
LOW_DIMENSION = 5
CELL_ROWS = 256
LARGE_CELLS = 16
# Clusters with fewer rows than this share their cells, so that k does not set the number of cells.
OWN_CELL_ROWS = 48


def cut_into_cells(metric: KernelMetric, codes: Codes, members: Groups, runner: Runner) -> Cells:
    """Cut up each large cluster by itself, and the rest of the rows together."""
    n, d, extremes = len(members.rows), metric.points.shape[1], kernels("extremes")
    is_low = d <= LOW_DIMENSION
    max_size = max(CELL_ROWS, math.isqrt(n) if is_low else n // LARGE_CELLS)
    large = members.sizes >= (n if is_low else max(OWN_CELL_ROWS, math.isqrt(n) // 4))
    in_large = large.repeat(members.sizes)
    rows = np.r_[members.rows[in_large], members.rows[~in_large]]
    starts = np.unique(np.r_[0, members.sizes[large].cumsum(), n])
    cut = runner.run(extremes.Cut(metric.points, Groups(rows, starts), max_size=max_size))
    rows, starts = groups = Groups(cut.order, np.flatnonzero(cut.is_start))
    low, high = (end.reduceat(codes[rows], starts[:-1]) for end in (np.minimum, np.maximum))
    balls = runner.run(extremes.Balls(metric.points, groups, keep_centres=True))
    radii = np.maximum.reduceat(balls.radii[rows], starts[:-1])
    return Cells(groups, np.where(low == high, low, np.int32(-1)), balls.centres, radii)


def separations(
    metric: KernelMetric,
    codes: Codes,
    members: Groups,
    runner: Runner,
    core_distances: Floats | None = None,
    *,
    overall: bool = False,
) -> Floats:
    """Shape (k,): the least max(distance, both core distances) from each cluster to another.

    If `overall`, every cluster gets the least of these, which takes less work.
    """
    cells = cut_into_cells(metric, codes, members, runner)
    cell_codes = codes[cells.groups.rows]
    by_cluster = np.full(len(members.sizes), np.inf)
    for guess in (True, False):
        least = by_cluster[cell_codes]
        job = kernels("extremes").Separations(
            metric.pairs,
            cells=cells,
            codes=codes,
            core_distances=core_distances,
            least=least,
            overall=overall,
            guess=guess,
        )
        runner.run(job)
        if overall:
            by_cluster.fill(least.min())
        else:
            np.minimum.at(by_cluster, cell_codes, least)
    return by_cluster


# Rows in a task of core distances: enough to spread the cost of loading their cluster.
CORE_ROWS = 512


class Density(NamedTuple):
    """Mutual reachability distances, each of shape (k,), up to a common factor."""

    sparseness: Floats
    """The heaviest internal edge of its minimum spanning tree."""
    separation: Floats
    """The least from an internal node of that tree to one of another cluster's."""


def cluster_density(
    metric: KernelMetric, partition: Partition, dimension: int, runner: Runner
) -> Density:
    """DBCV's statistics, of clusters of two rows or more.

    So that the order of the rows changes nothing, ties go by their coordinates or, where there are
    none, by the sum of their core distance and their mean distance to the cluster.
    """
    extremes, members = kernels("extremes"), group_rows(partition, runner)

    def in_order(keys: Floats | None) -> Groups:
        job = extremes.Sort(metric.points, members, keys=keys)
        return Groups(runner.run(job).order, members.starts)

    if metric.own_means is None:
        members = in_order(None)
    find_cores = extremes.CoreDistances(
        metric.pairs._replace(form="euclidean") if metric.rooted else metric.pairs,
        row_ids=members.rows,
        spans=spans_of(members, CORE_ROWS),
        zero=metric.zero,
        dimension=dimension,
    )
    runner.progress.expect(1.5 * find_cores.cost)  # The trees measure half as many pairs again.
    core_distances = runner.run(find_cores).core_distances
    if metric.rooted:
        np.square(core_distances, out=core_distances)
    if metric.own_means is not None:
        members = in_order(core_distances + metric.own_means)
    trees = extremes.SpanningTrees(metric.pairs, members, core_distances=core_distances)
    if runner.run(trees).out_of_memory:
        raise MemoryError("cannot allocate the working memory for a cluster's spanning tree")
    internal = keep_rows(members, trees.internal[members.rows])
    separation = separations(metric, partition.codes, internal, runner, core_distances)
    return Density(metric.distances(trees.sparseness), metric.distances(separation))
