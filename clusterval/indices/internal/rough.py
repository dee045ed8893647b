"""A rough silhouette for every row from the moments alone, and strata in which it errs alike.

A mean distance is taken as sqrt(|x - centroid|^2 + radius^2), where a cluster's radius is the mean
distance to its centroid. That is right at the centroid and far from it, and unlike the root mean
square it is not carried off by a few outliers.
"""

import numpy as np
from numpy.typing import NDArray

from clusterval.indices.internal.widths import widths
from clusterval.inputs.points import Points
from clusterval.runtime.runner import Runner
from clusterval.statistics.distances.bounds import Bounds
from clusterval.statistics.distances.centroids import nearest_centroids
from clusterval.statistics.moments import Moments

Floats = NDArray[np.float64]

# Rough silhouettes are tallied in this many equal cells, and the cells banded at these quantiles.
CELLS = 4096
BAND_EDGES = np.array([0.002, 0.02, 0.15, 0.5, 0.85, 0.98, 0.998])
# The largest clusters are strata of their own. The others are pooled with those whose size is
# within this factor.
SEPARATE_CLUSTERS = 12
SIZE_FACTOR = 4
# A neighbour this many times smaller than a row's own cluster puts the row in a stratum apart.
SMALL_NEIGHBOR = 16


def rough_widths(
    points: Points, codes: NDArray[np.int32], moments: Moments, sizes: Floats, runner: Runner
) -> tuple[Floats, NDArray[np.int64]]:
    """Each row's rough silhouette, and the cluster that seems its nearest."""
    rows = np.flatnonzero(codes >= 0)
    found = nearest_centroids(points, codes, rows, moments, moments.radius**2, runner)
    found.nearest[codes < 0] = 0
    own, nearest = np.sqrt(found.own, out=found.own), np.sqrt(found.nearest, out=found.nearest)
    return widths(own, nearest, codes, sizes, found.tie), found.neighbor


def largest_error(bounds: Bounds) -> float:
    """A bound on how far any row's silhouette is from its rough one.

    Both the true and the rough mean distance lie a known share below the root mean square, and a
    silhouette moves by no more than log(b / a) does.
    """
    moments = bounds.moments
    rms = np.sqrt(moments.spread)
    rough_shares = np.divide(moments.radius, rms, out=np.ones_like(rms), where=rms > 0)
    with np.errstate(divide="ignore"):
        return float(-np.log(rough_shares.min() * bounds.least_shares().min()))


def cells_of(rough: Floats) -> NDArray[np.intp]:
    """The cell, from 0 to `CELLS`, of each rough silhouette."""
    return ((rough + 1) * (CELLS / 2)).astype(np.intp)


class Strata:
    """Sorts rows by their cluster, the size of their neighbour, and their rough silhouette."""

    def __init__(self, sizes: Floats, tally: NDArray[np.int64]) -> None:
        """`tally` counts the rows in each cell."""
        self._bands = BAND_EDGES.searchsorted((tally.cumsum() - tally / 2) / tally.sum())
        pools = SEPARATE_CLUSTERS + (np.log(sizes) / np.log(SIZE_FACTOR)).astype(np.intp)
        largest = np.argsort(-sizes, kind="stable")[:SEPARATE_CLUSTERS]
        pools[largest] = np.arange(len(largest))
        self._per_pool = len(BAND_EDGES) + 1
        self._firsts = pools * 2 * self._per_pool
        self._sizes = sizes
        self.count = int(self._firsts.max()) + 2 * self._per_pool

    def of(
        self, codes: NDArray[np.int32], neighbors: NDArray[np.int64], cells: NDArray[np.intp]
    ) -> NDArray[np.int32]:
        """Each row's stratum, or -1 if it is left out."""
        strata, sizes = self._firsts.take(codes) + self._bands.take(cells), self._sizes
        if sizes.max() > SMALL_NEIGHBOR * sizes.min():
            strata += self._per_pool * (sizes.take(codes) > SMALL_NEIGHBOR * sizes.take(neighbors))
        strata[codes < 0] = -1
        return strata.astype(np.int32)
