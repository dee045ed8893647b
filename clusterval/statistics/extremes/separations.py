"""The least distance from a cluster to any other."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterval.runtime.dispatch import kernels
from clusterval.runtime.runner import Runner
from clusterval.statistics.extremes.gauge import Gauge
from clusterval.statistics.groups import Groups

Floats = NDArray[np.float64]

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
    owners: NDArray[np.int32]
    """Each cell's one cluster, or `MIXED`."""
    centres: Floats
    radii: Floats


def cut_into_cells(
    gauge: Gauge, codes: NDArray[np.int32], members: Groups, runner: Runner
) -> Cells:
    """Cut up each large cluster by itself, and the rest of the rows together."""
    n, d, extremes = len(members.rows), gauge.points.values.shape[1], kernels("extremes")
    is_low = d <= LOW_DIMENSION
    most = max(CELL_ROWS, math.isqrt(n) if is_low else n // LARGE_CELLS)
    large = members.sizes >= (n if is_low else max(OWN_CELL_ROWS, math.isqrt(n) // 4))
    in_large = large.repeat(members.sizes)
    rows = np.r_[members.rows[in_large], members.rows[~in_large]]
    starts = np.unique(np.r_[0, members.sizes[large].cumsum(), n])
    opens = np.zeros(n, bool)
    rows = runner.run(extremes.Cut(gauge.points, Groups(rows, starts), most, opens)).found
    groups = Groups(rows, np.r_[np.flatnonzero(opens), n])
    low, high = (end.reduceat(codes[rows], groups.starts[:-1]) for end in (np.minimum, np.maximum))
    centres = np.zeros((len(low), d))
    radii = np.zeros(len(codes))
    runner.run(extremes.Balls(gauge.points, groups, radii, centres))
    radii = np.maximum.reduceat(radii[rows], groups.starts[:-1])
    return Cells(groups, np.where(low == high, low, np.int32(MIXED)), centres, radii)


def separations(
    gauge: Gauge,
    codes: NDArray[np.int32],
    members: Groups,
    runner: Runner,
    cores: Floats | None = None,
    *,
    overall: bool = False,
) -> Floats:
    """For each cluster, the least max(distance, both `cores`) from its `members` to another's.

    If `overall`, every cluster gets the least of these, which takes less work.
    """
    cells = cut_into_cells(gauge, codes, members, runner)
    listed_codes = codes[cells.groups.rows]
    found = np.full(len(members.sizes), np.inf)
    for guess in (True, False):
        least = found[listed_codes]
        job = kernels("extremes").Separations(
            gauge.points, gauge.form, gauge.p, cells, codes, cores, least, overall, guess
        )
        runner.run(job)
        if overall:
            found.fill(least.min())
        else:
            np.minimum.at(found, listed_codes, least)
    return found
