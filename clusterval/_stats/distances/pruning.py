"""Rules clusters out as a point's nearest, from their moments alone.

A point's mean distance to a cluster lies between two bounds that follow from the cluster's
centroid, spread and covariance (src/silhouette/bounds.pxi derives them). A cluster whose lower
bound is above another's upper bound cannot be the nearest, so its members are never measured.
"""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np

from clusterval._inputs.points import Points
from clusterval._kernels.arguments import SHAPE, ClusterShapes, Groups, structs
from clusterval._runtime.machine import dense_kernels
from clusterval._runtime.threads import Runner
from clusterval._stats.distances.means import MeanDistances
from clusterval._stats.moments import Moments, nearest_centroids
from clusterval.typing import Codes, Floats, Integers, Mask

# Memory for covariances, which go to the largest clusters.
COVARIANCE_BYTES = 24 << 20
# They are relative to their trace and widened past their rounding, so this bounds any X.
COVARIANCE_TYPE = "float32"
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

    def __init__(
        self, points: Points, codes: Codes, bounds_for: Callable[[int], Bounds], runner: Runner
    ) -> None:
        """`bounds_for` gives the clusters' bounds, as tight as so many queries repay."""
        self._points, self._codes, self._bounds_for, self._runner = (
            points,
            codes,
            bounds_for,
            runner,
        )

    def prepare(self, rows: Integers) -> None:
        """Find each row's ceiling: the least upper bound among the other clusters."""
        self._bounds = self._bounds_for(len(rows))
        self._ceilings = self._bounds.ceilings(self._points, self._codes, rows, self._runner)

    def candidates(self, rows: Integers, clusters: range) -> Mask:
        """The clusters whose lower bounds are not above the rows' ceilings."""
        return self._bounds.candidates(
            self._points, self._codes, rows, clusters, self._ceilings, self._runner
        )


class Bounds(ClusterShapes):
    """Bounds on any point's mean distance to each cluster, from moments that have their skews."""

    def __init__(self, moments: Moments) -> None:
        assert moments.skews is not None
        self.moments, self.counts = moments, moments.counts
        self.centroids, self.skews = moments.centroid_hi_lo, moments.skews
        spread = moments.mean_sq_radius
        unit_skews = moments.skews / np.maximum(spread, LEAST_SPREAD)[:, None]
        skew = np.sqrt(np.einsum("cf,cf->c", unit_skews, unit_skews)) * spread
        variance = np.maximum(moments.mean_fourth_radius - spread * spread, 0)
        variance[(spread > 0) & (spread < LEAST_SPREAD)] = np.inf
        self.shapes = structs(SHAPE, spread=spread, variance=variance, skew=skew, top=spread)
        self.covariances, self.covariance_of = None, np.full(len(spread), -1, np.int64)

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
        dense = dense_kernels(COVARIANCE_TYPE)
        sizes, d = members.sizes, points.shape[1]
        side = np.minimum(sizes, min(d, dense.COVARIANCE_LIMIT))
        repays = n_queries >= MIN_QUERIES_OVER_SPECTRUM * (side + 64)
        clusters = np.flatnonzero(repays & (sizes > 2) & (self.shapes["spread"] > LEAST_SPREAD))
        if len(clusters) == 0:
            return
        clusters = clusters[np.argsort(-sizes[clusters], kind="stable")]
        packed = dense.triangle_size(d)
        room = COVARIANCE_BYTES // (packed * np.dtype(COVARIANCE_TYPE).itemsize)
        large = (side[clusters] == d) & (sizes[clusters] >= MIN_SIZE_OVER_TEST * (d / 2 + 32))
        kept = clusters[large][:room]
        self.covariance_of[kept] = np.arange(len(kept))
        self.covariances = np.zeros((len(kept), packed), COVARIANCE_TYPE)
        job = dense.Covariances(
            points, self, weights=weights, members=members, clusters=clusters, n_queries=n_queries
        )
        runner.run(job)

    def __add__(self, other: Bounds) -> Bounds:
        """Join bounds that were tightened on different members of the same clusters.

        Covariances about the same centroid add, and so do upper bounds on their top eigenvalues.
        """
        joined = copy(self)
        joined.shapes = self.shapes.copy()
        tops = self.shapes["top"] + other.shapes["top"]
        joined.shapes["top"] = np.minimum(tops, self.shapes["spread"])
        ours, theirs = self.covariances, other.covariances
        is_alike = np.array_equal(self.covariance_of, other.covariance_of)
        if is_alike and ours is not None and theirs is not None:
            joined.covariances = ours + theirs
        else:
            joined.covariance_of, joined.covariances = np.full_like(self.covariance_of, -1), None
        return joined

    def least_shares(self) -> Floats:
        """Shape (k,): the least ratio of a point's mean distance to a cluster to its RMS one.

        It is the lower bound of `Candidates`, at the distance from the centroid where it is worst.
        """
        shapes = self.shapes
        unit = np.where(shapes["spread"] > 0, shapes["spread"], 1)
        variance = shapes["variance"] / unit / unit
        skew, top = shapes["skew"] / unit**1.5, shapes["top"] / unit
        base, slope = variance + 2 * skew, 4 * top + 2 * skew
        is_inner = slope > 2 * base
        worst = np.divide(slope**2, 4 * (slope - base), out=base.copy(), where=is_inner)
        return 1 / np.sqrt(1 + worst)

    def ceilings(
        self, points: Points, codes: Codes, rows: Integers, runner: Runner
    ) -> MeanDistances:
        """Each row's least mean squared distance to another cluster, and which that is."""
        pairs = self.moments.to_centroids(points)
        found = nearest_centroids(pairs, codes, rows, self.moments.mean_sq_radius, runner)
        return replace(found, own=np.empty(0))  # It is never read, and would take 8 bytes a row.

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
        job = dense_kernels().Candidates(
            points, self, queries=rows, clusters=clusters, ceilings=ceilings, codes=codes
        )
        mask = runner.run(job).candidates
        if self.covariance_of[clusters.start : clusters.stop].max() >= 0:
            refine = dense_kernels(COVARIANCE_TYPE).Refine(
                points, self, queries=rows, clusters=clusters, ceilings=ceilings, candidates=mask
            )
            runner.run(refine)
        return mask
