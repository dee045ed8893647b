"""Cluster moments of chunks, merged in centred form so that nothing cancels far from the origin."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._dask.chunks import check_length
from clusterval._dask.tasks import TaskPayload
from clusterval._inputs.partition import Partition
from clusterval._inputs.points import Points, as_matrix, choose_scale, magnitude_range
from clusterval._runtime.threads import one_thread
from clusterval._stats.clusters import power_means
from clusterval._stats.distances.angles import check_unit_rows, unit_rows
from clusterval._stats.distances.means import MeanDistances
from clusterval._stats.moments import (
    Moments,
    centroids_hi_lo,
    cluster_moments,
    hi_lo,
    nearest_centroids,
    radius_sums,
)
from clusterval.typing import Codes, Floats, Integers


@dataclass(frozen=True, eq=False)
class GlobalMoments(TaskPayload):
    """What a task knows of the whole clustering: how to read rows, and the moments."""

    moments: Moments
    precision: str
    storage: np.dtype[Any]
    is_angular: bool

    def points(self, chunk: Any, codes: Codes) -> Points:
        """A chunk that `chunk_moments` has checked, on the scale of the whole."""
        check_length(len(chunk), len(codes), "X")
        points = Points(as_matrix(chunk)[0], self.moments.scale, self.precision)
        return _at_unit_length(points, codes) if self.is_angular else points


@dataclass(frozen=True, eq=False)
class ChunkMoments(TaskPayload):
    """What one pass finds in some rows. Parts and spreads are as in `Moments`."""

    least: float
    largest: float
    precision: str
    storage: np.dtype[Any]
    is_angular: bool
    clusters: Integers
    """Those that these rows belong to."""
    counts: Floats
    parts: Floats
    spread: Floats

    @property
    def scale(self) -> float:
        """The scale that these rows would have if they were all of X."""
        return 1.0 if self.is_angular else choose_scale(self.least, self.largest, self.precision)[0]

    @property
    def may_underflow(self) -> bool:
        """See `Points`."""
        return not self.is_angular and choose_scale(self.least, self.largest, self.precision)[2]

    def model(self) -> GlobalMoments:
        """For the moments of all the rows. The moments that take a second pass are NaN."""
        unknown = np.full(len(self.counts), np.nan)
        moments = Moments(self.counts, self.parts, unknown, self.spread, unknown, None, self.scale)
        precision = choose_scale(self.least, self.largest, self.precision)[1]
        return GlobalMoments(moments, precision, self.storage, self.is_angular)


def _at_unit_length(points: Points, codes: Codes) -> Points:
    return check_unit_rows(unit_rows(points, one_thread(), centre=False), codes, centre=False)


def present(codes: Codes) -> Partition:
    """The partition of these rows alone. Its names are the codes that occur."""
    k = int(codes.max(initial=-1)) + 1
    return Partition(codes, np.arange(k), np.zeros(k, np.int64)).without_rows(codes < 0)


def chunk_moments(chunk: Any, codes: Codes, is_angular: bool) -> ChunkMoments:
    """Check a chunk, and find its moments on a scale of its own."""
    check_length(len(chunk), len(codes), "X")
    runner, partition = one_thread(), present(codes)
    values, precision = as_matrix(chunk)
    magnitudes = magnitude_range(values, runner)
    if codes.min() < 0:  # Rows left out must not set the scale.
        magnitudes = magnitude_range(values * (codes >= 0)[:, None], runner)
    points = Points(values, *choose_scale(*magnitudes, precision))
    if is_angular:
        points = _at_unit_length(points, codes)
    found = np.empty(0), np.empty((0, 2, values.shape[1])), np.empty(0)
    if len(partition.sizes):
        moments = cluster_moments(points, partition, runner)
        found = moments.counts, moments.centroid_hi_lo, moments.mean_sq_radius
    return ChunkMoments(*magnitudes, precision, values.dtype, is_angular, partition.names, *found)


def merge_moments(chunks: list[ChunkMoments]) -> ChunkMoments:
    """A whole's spread is the mean of its parts', plus that of their centroids about its own."""
    whole = replace(
        chunks[0],
        least=min((part.least for part in chunks if part.least), default=0.0),
        largest=max(part.largest for part in chunks),
        precision=max(part.precision for part in chunks),
        storage=np.result_type(*(part.storage for part in chunks)),
    )
    shifts = [(part, math.frexp(whole.scale)[1] - math.frexp(part.scale)[1]) for part in chunks]
    with np.errstate(under="ignore"):
        parts = np.concatenate([np.ldexp(part.parts, shift) for part, shift in shifts])
        spreads = np.concatenate([np.ldexp(part.spread, 2 * shift) for part, shift in shifts])
    if not len(parts):
        return whole
    weights = np.concatenate([part.counts for part in chunks])
    partition = present(np.concatenate([part.clusters for part in chunks]).astype(np.int32))
    codes, d = partition.codes, parts.shape[2]
    means = centroids_hi_lo(Points(parts.reshape(len(parts), -1)), partition, one_thread(), weights)
    centroids = hi_lo(means[:, 0, :d], means[:, 1, :d] + means[:, 0, d:])
    offsets = (parts - centroids[codes]).sum(axis=1)
    spreads += np.einsum("cf,cf->c", offsets, offsets)
    counts = np.bincount(codes, weights).astype(np.float64)
    spread = np.bincount(codes, weights * spreads) / counts
    return replace(whole, clusters=partition.names, counts=counts, parts=centroids, spread=spread)


def sum_radii(chunk: Any, codes: Codes, model: GlobalMoments) -> Floats:
    """The second pass: `radius_sums` about the centroids of the whole, side by side."""
    points, parts = model.points(chunk, codes), model.moments.centroid_hi_lo
    powers, skews = radius_sums(points, codes, parts, one_thread(), skews=True)
    assert skews is not None
    return np.hstack([powers, skews])


def with_radii(model: GlobalMoments, sums: Floats) -> GlobalMoments:
    """The model, completed by the total of `sum_radii`."""
    means = sums / model.moments.counts[:, None]
    radius, fourth, skews = means[:, 0].copy(), means[:, 2].copy(), means[:, 3:].copy()
    return replace(
        model,
        moments=replace(model.moments, mean_radius=radius, mean_fourth_radius=fourth, skews=skews),
    )


def radius_norms(chunk: Any, codes: Codes, model: GlobalMoments, q: float) -> Floats:
    """Each cluster's number of rows here, and the power mean of their radii."""
    radii, moments, scored = np.empty(len(codes)), model.moments, codes >= 0
    radius_sums(
        model.points(chunk, codes), codes, moments.centroid_hi_lo, one_thread(), radii=radii
    )
    return _power_means(radii[scored], codes[scored], None, len(moments.counts), q)


def merge_norms(q: float, chunks: list[Floats]) -> Floats:
    """A power mean is the weighted power mean of those of the parts."""
    counts, means = np.hstack(chunks)
    k = chunks[0].shape[1]
    return _power_means(means, np.tile(np.arange(k), len(chunks)), counts, k, q)


def _power_means(
    values: Floats, codes: NDArray[Any], weights: Floats | None, k: int, q: float
) -> Floats:
    counts = np.bincount(codes, weights, k).astype(np.float64)
    return np.stack([counts, power_means(values, codes, weights, np.maximum(counts, 1), q)])


def mean_squares(chunk: Any, codes: Codes, model: GlobalMoments) -> MeanDistances:
    """The mean squared distances of a chunk's rows."""
    moments, points, rows = model.moments, model.points(chunk, codes), np.flatnonzero(codes >= 0)
    pairs, scales = moments.to_centroids(points), (moments.scale,) * 2
    return nearest_centroids(pairs, codes, rows, moments.mean_sq_radius, one_thread(), scales)
