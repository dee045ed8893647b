"""The largest distance between two rows of one cluster.

Two rows are no farther apart than the sum of their radii about the centroid. So after a first
guess, only the outermost rows are measured, each against those that are far enough out.
"""

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.partition import Partition
from clusterval.runtime.dispatch import kernels
from clusterval.runtime.runner import Runner
from clusterval.statistics.extremes.gauge import Gauge
from clusterval.statistics.extremes.spans import only, spans_of
from clusterval.statistics.groups import Groups

# Rows in a task. Fewer follow the bound more closely, and load their targets more often.
HEIGHT = 128
# The bound is widened by this share, to cover the rounding of the radii.
SLACK = 2.0**-36


def largest_diameter(gauge: Gauge, partition: Partition, members: Groups, runner: Runner) -> float:
    """In the gauge's own measure."""
    if gauge.form != "sqeuclidean":
        spans = spans_of(members, 4 * HEIGHT)
        return _farthest(gauge, members.rows, spans, spans[:, 3], runner)
    radii = np.zeros(len(partition.codes))
    runner.run(kernels("extremes").Balls(gauge.points, members, radii))
    outermost = radii.argmax()
    if radii[outermost] == 0:
        return 0.0
    cluster = int(partition.codes[outermost])
    listed = np.r_[outermost, members.of(range(cluster, cluster + 1))]
    span = np.array([[0, 1, 0, len(listed)]], np.int64)
    guess = _farthest(gauge, listed, span, span[:, 3], runner)
    reach = np.sqrt(guess) * (1 - SLACK)

    listed_radii = radii[members.rows]
    widest = np.maximum.reduceat(listed_radii, members.starts[:-1]).repeat(members.sizes)
    outer = only(members, listed_radii + widest >= reach)
    listed = runner.run(kernels("extremes").Sort(gauge.points, outer, -radii)).found
    spans = spans_of(outer, HEIGHT)
    ends = _ends_within(radii[listed], spans, reach)
    needed = ends > spans[:, 0]
    return max(guess, _farthest(gauge, listed, spans[needed], ends[needed], runner))


def _ends_within(
    radii: NDArray[np.float64], spans: NDArray[np.int64], reach: float
) -> NDArray[np.int64]:
    """Where, in each span's cluster, the falling radii leave the span short of `reach`."""
    low, high, least = spans[:, 0], spans[:, 3], reach - radii[spans[:, 0]]
    while (open_ := low < high).any():
        middle = (low + high) // 2
        enough = open_ & (radii.take(middle, mode="clip") >= least)
        low, high = np.where(enough, middle + 1, low), np.where(enough, high, middle)
    return low


def _farthest(
    gauge: Gauge,
    listed: NDArray[np.int64],
    spans: NDArray[np.int64],
    ends: NDArray[np.int64],
    runner: Runner,
) -> float:
    ends = np.ascontiguousarray(ends)
    job = kernels("extremes").Farthest(gauge.points, gauge.form, gauge.p, listed, spans, ends)
    return float(runner.run(job).found.max(initial=0))
