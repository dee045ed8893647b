"""Cluster moments: centroids, and how each cluster spreads about its own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clusterval._inputs.partition import Partition, cluster_counts
from clusterval._inputs.points import Points
from clusterval._kernels.arguments import Pairs, Rows, TargetClusters
from clusterval._kernels.counting import FirstRows
from clusterval._runtime.machine import dense_kernels, kernels
from clusterval._runtime.threads import Runner
from clusterval._stats.distances.means import MeanDistances
from clusterval.typing import Codes, Floats, Integers

# A pass over the rows is cut into slices, each with a k x d table of its own. More slices keep
# more threads busy, but their tables have to be cleared and added.
MAX_SLICES = 64
MAX_TABLE_VALUES = 1 << 21
MIN_ROWS_PER_CLUSTER = 8
MIN_SLICE_VALUES = 1 << 14
# About this many unused values follow each table, so that threads share no cache line.
PADDING_VALUES = 128
# Values of the centroids worked on at a time, so that the temporaries stay in the cache.
RUN_VALUES = 1 << 15


@dataclass(frozen=True, eq=False)
class Moments:
    """Population moments of y, a row less its centroid, in units of X times `scale`.

    A centroid is the sum of two parts, so that it loses nothing to its distance from the origin.
    """

    counts: Floats
    """Shape (k,): each cluster's total weight."""
    centroid_hi_lo: Floats
    """Shape (k, 2, d): each centroid rounded to float64, and what the rounding left."""
    mean_radius: Floats
    """Shape (k,): E|y|"""
    mean_sq_radius: Floats
    """Shape (k,): E|y|^2"""
    mean_fourth_radius: Floats
    """Shape (k,): E|y|^4"""
    skews: Floats | None
    """Shape (k, d): E[|y|^2 y], if it was asked for."""
    scale: float

    @property
    def centroids(self) -> Floats:
        """The centroids in the units of X."""
        return self.centroid_hi_lo[:, 0] / self.scale

    @property
    def within(self) -> float:
        """The within-cluster sum of squares in the units of X."""
        return self.scaled_within / self.scale / self.scale

    @property
    def between(self) -> float:
        """The between-cluster sum of squares in the units of X."""
        return self.scaled_between / self.scale / self.scale

    @property
    def scaled_within(self) -> float:
        """`within` times `scale` squared, which cannot overflow."""
        return float((self.counts * self.mean_sq_radius).sum())

    @property
    def scaled_between(self) -> float:
        """`between` times `scale` squared."""
        counts, largest = self.counts, self.counts.argmax()
        runs = _runs(self.centroid_hi_lo)
        mean = sum(np.einsum("c,cf->f", counts[r], self.offsets_from(largest, r)) for r in runs)
        mean, between = mean / counts.sum(), 0.0
        for run in runs:
            offsets = self.offsets_from(largest, run) - mean
            between += float((counts[run] * np.einsum("cf,cf->c", offsets, offsets)).sum())
        return between

    def offsets_from(self, others: np.intp | Integers, run: slice = slice(None)) -> Floats:
        """Shape (run, d): these centroids less that of one cluster, or of one cluster for each."""
        differences = self.centroid_hi_lo[run] - self.centroid_hi_lo[others]
        return differences[:, 0] + differences[:, 1]

    def near_origin(self) -> Floats:
        """Shape (k, d): the centroids as single floats, less any offset that they all share.

        Each feature moves towards 0 until the first centroid reaches it. Subtracting the mean
        instead would cost the small centroids their digits if one were huge.
        """
        rounded = self.centroid_hi_lo[:, 0]
        origin = np.clip(0, rounded.min(axis=0), rounded.max(axis=0))
        return (rounded - origin) + self.centroid_hi_lo[:, 1]

    def rivals(self, scatters: Floats, runner: Runner) -> tuple[Integers, Floats]:
        """Each cluster's rival, and the distance between their centroids. Both have shape (k,).

        The rival is the other cluster with the largest sum of both scatters over that distance.
        """
        job = dense_kernels().Rivals(Rows(self.near_origin()), np.ascontiguousarray(scatters))
        rivals = runner.run(job).rivals
        offsets = self.offsets_from(rivals)
        return rivals, np.sqrt(np.einsum("cf,cf->c", offsets, offsets))

    def to_centroids(self, points: Points) -> Pairs[Rows]:
        """The squared distances from these rows to the centroids."""
        return Pairs(points, Rows(self.centroid_hi_lo.reshape(len(self.counts), -1)), "centroid")


def hi_lo(pivots: Floats, offsets: Floats) -> Floats:
    """Shape (k, 2, d): pivots + offsets, as a rounded sum and its error (Knuth's two-sum)."""
    parts = np.empty((len(pivots), 2, pivots.shape[1]))
    for run in _runs(parts):
        pivot, offset = pivots[run], offsets[run]
        parts[run, 0] = rounded = pivot + offset
        absorbed = rounded - pivot
        parts[run, 1] = (pivot - (rounded - absorbed)) + (offset - absorbed)
    return parts


def _runs(parts: Floats) -> list[slice]:
    step = RUN_VALUES // max(parts[0].size, 1) + 1
    return [slice(start, start + step) for start in range(0, len(parts), step)]


def centroids_hi_lo(
    points: Points, partition: Partition, runner: Runner, weights: Floats | None = None
) -> Floats:
    """Shape (k, 2, d): see `Moments.centroid_hi_lo`."""
    passes = kernels("moments")
    codes, k, d = partition.codes, len(partition.sizes), points.shape[1]
    pivots = runner.run(passes.Gather(points, runner.run(FirstRows(codes, k)).first_rows)).values
    tables = _tables(points, k, d)
    runner.run(passes.Offsets(points, weights=weights, codes=codes, pivots=pivots, out=tables))
    offsets = _added(tables, k)
    offsets /= cluster_counts(partition, weights)[:, None]
    return hi_lo(pivots, offsets)


def cluster_moments(
    points: Points,
    partition: Partition,
    runner: Runner,
    weights: Floats | None = None,
    *,
    skews: bool = False,
    squares_only: bool = False,
) -> Moments:
    """The moments of each cluster. With `squares_only`, E|y| and E|y|^4 are NaN."""
    codes, counts = partition.codes, cluster_counts(partition, weights)
    parts = centroids_hi_lo(points, partition, runner, weights)
    powers, skew_sums = radius_sums(
        points, codes, parts, runner, weights, skews=skews, squares_only=squares_only
    )
    radius, spread, fourth = powers.T / counts
    if squares_only:
        radius[:] = fourth[:] = np.nan
    if skew_sums is not None:
        skew_sums /= counts[:, None]
    return Moments(counts, parts, radius, spread, fourth, skew_sums, points.scale)


def radius_sums(
    points: Points,
    codes: Codes,
    parts: Floats,
    runner: Runner,
    weights: Floats | None = None,
    *,
    skews: bool = False,
    radii: Floats | None = None,
    squares_only: bool = False,
) -> tuple[Floats, Floats | None]:
    """Sums of |y|, |y|^2 and |y|^4, of shape (k, 3), and on request of |y|^2 y, (k, d).

    y is a row less its centroid in `parts`. If `radii` is given, it receives each row's |y|.
    """
    k, _, d = parts.shape
    powers, skew_sums = _tables(points, k, 3), _tables(points, k, d) if skews else None
    job = kernels("moments").Radii(
        points,
        weights=weights,
        codes=codes,
        centroids=parts,
        out=powers,
        skews=skew_sums,
        radii=radii,
        squares_only=squares_only,
    )
    runner.run(job)
    return _added(powers, k), None if skew_sums is None else _added(skew_sums, k)


def _tables(points: Points, k: int, width: int) -> Floats:
    """Shape (slices, k or more, width): a table of zeros for each slice of the rows."""
    n, d = points.shape
    for_memory = min(MAX_TABLE_VALUES // (k * d), n // (MIN_ROWS_PER_CLUSTER * k))
    n_slices = max(1, min(MAX_SLICES, for_memory, n * d // MIN_SLICE_VALUES))
    padding = PADDING_VALUES // d if n_slices > 1 else 0
    # Filled, since a page that is read and then written is mapped twice.
    tables = np.empty((n_slices, k + padding, width))
    tables.fill(0)
    return tables


def _added(tables: Floats, k: int) -> Floats:
    return tables[0] if len(tables) == 1 else tables[:, :k].sum(axis=0)


def nearest_centroids(
    pairs: Pairs[Any],
    codes: Codes,
    rows: Integers,
    extras: Floats,
    runner: Runner,
    scales: tuple[float, ...] = (),
) -> MeanDistances:
    """Mean distances of some rows, where cluster c counts as |x - centroid|^2 + extras[c] away.

    With each cluster's `mean_sq_radius` as its extra, those are the mean squared distances.
    """
    means = MeanDistances.unknown(len(codes), "float64", scales)
    ids = np.arange(len(extras) + 1, dtype=np.int64)
    clusters = TargetClusters(ids[:-1], ids[1:], np.ones(len(extras)), np.ascontiguousarray(extras))
    kernel = dense_kernels() if isinstance(pairs.queries, Rows) else kernels("general")
    runner.run(kernel.Nearest(pairs, queries=rows, codes=codes, clusters=clusters, means=means))
    return means
