"""Cluster moments of chunks, merged in centred form so that nothing cancels far from the origin."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.distributed.chunks import check_length
from clusterval.distributed.tasks import Parcel, one_thread
from clusterval.inputs.partition import Partition
from clusterval.inputs.points import Points, as_matrix, choose_scale, magnitude_range
from clusterval.statistics.distances.angles import unit_rows
from clusterval.statistics.geometry import power_means
from clusterval.statistics.moments import (
    Moments,
    centroid_parts,
    centroid_targets,
    cluster_moments,
    radius_sums,
    two_parts,
)

Floats = NDArray[np.float64]
Codes = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Model(Parcel):
    """What a task knows of the whole clustering: how to read rows, and the moments."""

    moments: Moments
    precision: str
    storage: np.dtype[Any]
    is_angular: bool

    def points(self, chunk: Any, codes: Codes) -> Points:
        """A chunk that `survey` has checked, on the scale of the whole."""
        check_length(len(chunk), len(codes), "X")
        points = Points(as_matrix(chunk)[0], self.moments.scale, self.precision)
        return unit_rows(points, codes, one_thread(), centre=False) if self.is_angular else points


@dataclass(frozen=True, eq=False)
class Survey(Parcel):
    """What one pass finds in some rows. Parts and spreads are as in `Moments`."""

    least: float
    largest: float
    precision: str
    storage: np.dtype[Any]
    is_angular: bool
    clusters: NDArray[np.int64]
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

    def model(self) -> Model:
        """For a survey of all the rows. The moments that take a second pass are NaN."""
        unknown = np.full(len(self.counts), np.nan)
        moments = Moments(self.counts, self.parts, unknown, self.spread, unknown, None, self.scale)
        precision = choose_scale(self.least, self.largest, self.precision)[1]
        return Model(moments, precision, self.storage, self.is_angular)


def present(codes: Codes) -> Partition:
    """The partition of these rows alone. Its names are the codes that occur."""
    k = int(codes.max(initial=-1)) + 1
    return Partition(codes, np.arange(k), np.zeros(k, np.int64)).without_rows(codes < 0)


def survey(chunk: Any, codes: Codes, is_angular: bool) -> Survey:
    """Check a chunk, and find its moments on a scale of its own."""
    check_length(len(chunk), len(codes), "X")
    runner, partition = one_thread(), present(codes)
    values, precision = as_matrix(chunk)
    magnitudes = magnitude_range(values, runner)
    if codes.min() < 0:  # Rows left out must not set the scale.
        magnitudes = magnitude_range(values * (codes >= 0)[:, None], runner)
    points = Points(values, *choose_scale(*magnitudes, precision))
    if is_angular:
        points = unit_rows(points, codes, runner, centre=False)
    found = np.empty(0), np.empty((0, 2, values.shape[1])), np.empty(0)
    if len(partition.sizes):
        moments = cluster_moments(points, partition, runner)
        found = moments.counts, moments.parts, moments.spread
    return Survey(*magnitudes, precision, values.dtype, is_angular, partition.names, *found)


def merge_surveys(surveys: list[Survey]) -> Survey:
    """A whole's spread is the mean of its parts', plus that of their centroids about its own."""
    whole = replace(
        surveys[0],
        least=min((part.least for part in surveys if part.least), default=0.0),
        largest=max(part.largest for part in surveys),
        precision=max(part.precision for part in surveys),
        storage=np.result_type(*(part.storage for part in surveys)),
    )
    shifts = [(part, math.frexp(whole.scale)[1] - math.frexp(part.scale)[1]) for part in surveys]
    with np.errstate(under="ignore"):
        parts = np.concatenate([np.ldexp(part.parts, shift) for part, shift in shifts])
        spreads = np.concatenate([np.ldexp(part.spread, 2 * shift) for part, shift in shifts])
    if not len(parts):
        return whole
    weights = np.concatenate([part.counts for part in surveys])
    partition = present(np.concatenate([part.clusters for part in surveys]).astype(np.int32))
    codes, d = partition.codes, parts.shape[2]
    means = centroid_parts(centroid_targets(parts), partition, one_thread(), weights)
    centroids = two_parts(means[:, 0, :d], means[:, 1, :d] + means[:, 0, d:])
    offsets = (parts - centroids[codes]).sum(axis=1)
    spreads += np.einsum("cf,cf->c", offsets, offsets)
    counts = np.bincount(codes, weights).astype(np.float64)
    spread = np.bincount(codes, weights * spreads) / counts
    return replace(whole, clusters=partition.names, counts=counts, parts=centroids, spread=spread)


def sum_radii(chunk: Any, codes: Codes, model: Model) -> Floats:
    """The second pass: `radius_sums` about the centroids of the whole, side by side."""
    points, parts = model.points(chunk, codes), model.moments.parts
    powers, skews = radius_sums(points, codes, parts, one_thread(), skews=True)
    assert skews is not None
    return np.hstack([powers, skews])


def with_radii(model: Model, sums: Floats) -> Model:
    """The model, completed by the total of `sum_radii`."""
    means = sums / model.moments.counts[:, None]
    radius, fourth, skews = means[:, 0].copy(), means[:, 2].copy(), means[:, 3:].copy()
    return replace(model, moments=replace(model.moments, radius=radius, fourth=fourth, skews=skews))


def radius_norms(chunk: Any, codes: Codes, model: Model, q: float) -> Floats:
    """Each cluster's number of rows here, and the power mean of their radii."""
    radii, moments, scored = np.empty(len(codes)), model.moments, codes >= 0
    radius_sums(model.points(chunk, codes), codes, moments.parts, one_thread(), radii=radii)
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
