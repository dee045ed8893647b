"""Rules clusters out as a point's nearest, from their moments alone.

A point's mean distance to a cluster lies between two bounds that follow from the cluster's
centroid, spread and covariance (src/geometry/bounds.pxi derives them). A cluster whose lower
bound is above another's upper bound cannot be the nearest, so its members are never measured.
"""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.points import Points
from clusterval._runtime.machine import pair_kernels
from clusterval._runtime.threads import Runner
from clusterval._stats.distances.means import MeanDistances
from clusterval._stats.groups import Groups
from clusterval._stats.moments import Moments, nearest_centroids
from clusterval.typing import Codes, Floats, Integers, Mask

if TYPE_CHECKING:
    from clusterval._stats.clusters import ClusterStatistics


# Memory for covariances, which go to the largest clusters.
COVARIANCE_BYTES = 24 << 20
# Testing a point with a covariance costs about d / 2 + 32 distances, so smaller clusters than
# this many times that are simply measured.
MIN_SIZE_OVER_TEST = 2
# A cluster's spectrum costs what measuring about min(size, d) + 64 points against it does, so it
# is found only for this many times more queries than that.
MIN_QUERIES_OVER_SPECTRUM = 8
# Below this, the fourth moments of a cluster underflow.
LEAST_SPREAD = 2.0**-400
# Bounds are found in float64. For each row they cost as much as measuring it against this many
# rows of each cluster, and this many more.
BOUND_ROWS = {"float64": 4, "float32": 10}
BOUND_OVERHEAD = 500


def pruning_repays(n: int, k: int, precision: str) -> bool:
    """Whether n rows in k clusters are enough for the bounds to cost less than they save."""
    return n > BOUND_ROWS[precision] * k + BOUND_OVERHEAD


class MomentPruner:
    """The `Pruner` for the Euclidean distance. It computes nothing until it is asked."""

    def __init__(self, statistics: ClusterStatistics) -> None:
        self._statistics, self._codes = statistics, statistics.clustering.partition.codes

    def prepare(self, rows: Integers) -> None:
        """Find each row's ceiling: the least upper bound among the other clusters."""
        statistics = self._statistics
        bounds = statistics.bounds(len(rows))
        self._ceilings = bounds.ceilings(statistics.points, self._codes, rows, statistics.runner)

    def candidates(self, rows: Integers, clusters: range) -> Mask:
        """The clusters whose lower bounds are not above the rows' ceilings."""
        statistics = self._statistics
        return statistics.bounds().candidates(
            statistics.points, self._codes, rows, clusters, self._ceilings, statistics.runner
        )


class Bounds:
    """What is known of each cluster's shape. `moments` must have its skews."""

    def __init__(self, moments: Moments) -> None:
        assert moments.skews is not None
        self.moments = moments
        spread = moments.mean_sq_radius
        unit_skews = moments.skews / np.maximum(spread, LEAST_SPREAD)[:, None]
        skew = np.sqrt(np.einsum("cf,cf->c", unit_skews, unit_skews)) * spread
        variance = np.maximum(moments.mean_fourth_radius - spread * spread, 0)
        variance[(spread > 0) & (spread < LEAST_SPREAD)] = np.inf
        self.shapes = np.column_stack([spread, variance, skew, spread])
        self.covariance_of = np.full(len(spread), -1, np.int64)
        self.covariances: NDArray[np.floating] | None = None

    def tighten(
        self,
        points: Points,
        weights: Floats | None,
        members: Groups,
        n_queries: int,
        runner: Runner,
    ) -> None:
        """Find covariances and their top eigenvalues, where that many queries repay it."""
        if self.covariances is not None:
            return
        pairs = pair_kernels(points.precision)
        sizes, d = members.sizes, points.values.shape[1]
        side = np.minimum(sizes, min(d, pairs.COVARIANCE_LIMIT))
        repays = n_queries >= MIN_QUERIES_OVER_SPECTRUM * (side + 64)
        clusters = np.flatnonzero(
            repays & (sizes > 2) & (self.moments.mean_sq_radius > LEAST_SPREAD)
        )
        if len(clusters) == 0:
            return
        clusters = clusters[np.argsort(-sizes[clusters], kind="stable")]
        packed = pairs.triangle_size(d)
        room = COVARIANCE_BYTES // (packed * np.dtype(points.precision).itemsize)
        large = (side[clusters] == d) & (sizes[clusters] >= MIN_SIZE_OVER_TEST * (d / 2 + 32))
        kept = clusters[large][:room]
        self.covariance_of[kept] = np.arange(len(kept))
        self.covariances = np.zeros((len(kept), packed), points.precision)
        job = pairs.Covariances(
            points, weights, members, clusters, self.moments.as_targets, self.moments.counts,
            n_queries, self.shapes, self.covariance_of, self.covariances,
        )  # fmt: skip
        runner.run(job)

    def __add__(self, other: Bounds) -> Bounds:
        """Join bounds that were tightened on different members of the same clusters.

        Covariances about the same centroid add, and so do upper bounds on their top eigenvalues.
        """
        joined = copy(self)
        joined.shapes = self.shapes.copy()
        joined.shapes[:, 3] = np.minimum(self.shapes[:, 3] + other.shapes[:, 3], self.shapes[:, 0])
        ours, theirs = self.covariances, other.covariances
        if (
            ours is not None
            and theirs is not None
            and np.array_equal(self.covariance_of, other.covariance_of)
        ):
            joined.covariances = ours + theirs
        else:
            joined.covariance_of, joined.covariances = np.full_like(self.covariance_of, -1), None
        return joined

    def least_shares(self) -> Floats:
        """Shape (k,): no point's mean distance to a cluster is under this share of its RMS one.

        It is the lower bound of `Candidates`, at the distance from the centroid where it is worst.
        """
        spread = self.shapes[:, 0]
        unit = np.where(spread > 0, spread, 1)
        variance, skew, top = (
            self.shapes[:, 1] / unit / unit,
            self.shapes[:, 2] / unit**1.5,
            self.shapes[:, 3] / unit,
        )
        base, slope = variance + 2 * skew, 4 * top + 2 * skew
        is_inner = slope > 2 * base
        worst = np.divide(slope**2, 4 * (slope - base), out=base.copy(), where=is_inner)
        return 1 / np.sqrt(1 + worst)

    def ceilings(
        self, points: Points, codes: Codes, rows: Integers, runner: Runner
    ) -> MeanDistances:
        """Each row's least mean squared distance to another cluster, and which that is."""
        return nearest_centroids(
            points, codes, rows, self.moments, self.moments.mean_sq_radius, runner
        )

    def candidates(
        self,
        points: Points,
        codes: Codes,
        rows: Integers,
        clusters: range,
        ceilings: MeanDistances,
        runner: Runner,
    ) -> Mask:
        """Shape (clusters, rows): see `Pruner.candidates`."""
        candidates = np.empty((len(clusters), len(rows)), np.bool_)
        centroids = self.moments.as_targets
        numbers = np.arange(clusters.start, clusters.stop, dtype=np.int64)
        job = pair_kernels().Candidates(
            points, rows, codes, centroids, numbers, self.shapes, ceilings.nearest, candidates
        )
        runner.run(job)
        if self.covariance_of[clusters.start : clusters.stop].max() >= 0:
            refine = pair_kernels(points.precision).Refine(
                points, rows, centroids, clusters.start, self.shapes, self.moments.skews,
                self.covariance_of, self.covariances, ceilings.nearest, ceilings.neighbor,
                candidates,
            )  # fmt: skip
            runner.run(refine)
        return candidates
