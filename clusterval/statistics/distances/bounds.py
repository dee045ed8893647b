"""Rules clusters out as a point's nearest, from their moments (see src/geometry/bounds.pxi)."""

from copy import copy

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.points import Points
from clusterval.runtime.dispatch import pair_kernels
from clusterval.runtime.runner import Runner
from clusterval.statistics.distances.centroids import nearest_centroids
from clusterval.statistics.distances.nearness import Nearness
from clusterval.statistics.groups import Groups
from clusterval.statistics.moments import Moments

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


class Bounds:
    """What is known of each cluster's shape. `moments` must have its skews."""

    def __init__(self, moments: Moments) -> None:
        assert moments.skews is not None
        self.moments = moments
        spread = moments.spread
        unit_skews = moments.skews / np.maximum(spread, LEAST_SPREAD)[:, None]
        skew = np.sqrt(np.einsum("cf,cf->c", unit_skews, unit_skews)) * spread
        variance = np.maximum(moments.fourth - spread * spread, 0)
        variance[(spread > 0) & (spread < LEAST_SPREAD)] = np.inf
        self.shapes = np.column_stack([spread, variance, skew, spread])
        self.slots = np.full(len(spread), -1, np.int64)
        self.covariances: NDArray[np.floating] | None = None

    def tighten(
        self,
        points: Points,
        weights: NDArray[np.float64] | None,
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
        clusters = np.flatnonzero(repays & (sizes > 2) & (self.moments.spread > LEAST_SPREAD))
        if len(clusters) == 0:
            return
        clusters = clusters[np.argsort(-sizes[clusters], kind="stable")]
        packed = pairs.triangle_size(d)
        room = COVARIANCE_BYTES // (packed * np.dtype(points.precision).itemsize)
        large = (side[clusters] == d) & (sizes[clusters] >= MIN_SIZE_OVER_TEST * (d / 2 + 32))
        kept = clusters[large][:room]
        self.slots[kept] = np.arange(len(kept))
        self.covariances = np.zeros((len(kept), packed), points.precision)
        job = pairs.Covariances(
            points, weights, members, clusters, self.moments.as_targets, self.moments.counts,
            n_queries, self.shapes, self.slots, self.covariances,
        )  # fmt: skip
        runner.run(job)

    def __add__(self, other: "Bounds") -> "Bounds":
        """Join bounds that were tightened on different members of the same clusters.

        Covariances about the same centroid add, and so do upper bounds on their top eigenvalues.
        """
        joined = copy(self)
        joined.shapes = self.shapes.copy()
        joined.shapes[:, 3] = np.minimum(self.shapes[:, 3] + other.shapes[:, 3], self.shapes[:, 0])
        ours, theirs = self.covariances, other.covariances
        if ours is not None and theirs is not None and np.array_equal(self.slots, other.slots):
            joined.covariances = ours + theirs
        else:
            joined.slots, joined.covariances = np.full_like(self.slots, -1), None
        return joined

    def least_shares(self) -> NDArray[np.float64]:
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
        self, points: Points, codes: NDArray[np.int32], rows: NDArray[np.int64], runner: Runner
    ) -> Nearness:
        """Each row's least mean squared distance to another cluster, and which that is."""
        return nearest_centroids(points, codes, rows, self.moments, self.moments.spread, runner)

    def demand(
        self,
        points: Points,
        codes: NDArray[np.int32],
        rows: NDArray[np.int64],
        clusters: range,
        ceilings: Nearness,
        runner: Runner,
    ) -> NDArray[np.bool_]:
        """For each cluster, the rows of other clusters whose nearest it could be."""
        demand = np.empty((len(clusters), len(rows)), np.bool_)
        centroids = self.moments.as_targets
        numbers = np.arange(clusters.start, clusters.stop, dtype=np.int64)
        job = pair_kernels().Candidates(
            points, rows, codes, centroids, numbers, self.shapes, ceilings.nearest, demand
        )
        runner.run(job)
        if self.slots[clusters.start : clusters.stop].max() >= 0:
            refine = pair_kernels(points.precision).Refine(
                points, rows, centroids, clusters.start, self.shapes, self.moments.skews,
                self.slots, self.covariances, ceilings.nearest, ceilings.neighbor, demand,
            )  # fmt: skip
            runner.run(refine)
        return demand
