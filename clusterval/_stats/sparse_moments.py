"""The cluster moments of sparse rows, whose centroids stay sparse."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clusterval._inputs.partition import Clustering, Partition
from clusterval._inputs.points import Points
from clusterval._kernels.arguments import Groups, Pairs, RareValues
from clusterval._kernels.sparse_centroids import SparseCentroids
from clusterval._runtime.machine import kernels
from clusterval._runtime.threads import Runner
from clusterval._stats.groups import blocks_between
from clusterval._stats.moments import Moments, centroids_hi_lo, hi_lo
from clusterval._stats.sparse_rows import SplitRows
from clusterval.typing import Floats, Integers

# Distances between centroids that are held at a time.
MAX_DISTANCES = 1 << 21


@dataclass(frozen=True, eq=False)
class SparseMoments(Moments):
    """Moments whose `centroid_hi_lo` cover only the common features. The rest are in `centres`."""

    rows: SplitRows
    centres: SplitRows
    """The centroids over all features, as targets for the general kernel."""
    radii: Floats
    """Each row's distance to its centroid."""

    @property
    def common(self) -> Moments:
        """The same moments, with centroids of only the common features."""
        powers = self.mean_radius, self.mean_sq_radius, self.mean_fourth_radius
        return Moments(self.counts, self.centroid_hi_lo, *powers, None, self.scale)

    @property
    def centroids(self) -> Floats:
        """Shape (k, d), dense, in the units of X."""
        rare, columns = self.centres.rare, self.rows.columns
        assert columns is not None
        n_common = self.centroid_hi_lo.shape[2]
        centroids = np.zeros((len(self.counts), self.rows.width))
        centroids[:, columns[:n_common]] = self.common.centroids
        clusters = np.arange(len(self.counts)).repeat(np.diff(rare.starts))
        centroids[clusters, columns[n_common:][rare.features]] = rare.values / self.scale
        return centroids

    @property
    def scaled_between(self) -> float:
        rare, total = self.centres.rare, self.counts.sum()
        counts, features = self.counts.repeat(np.diff(rare.starts)), rare.features
        without = total - np.bincount(features, counts)  # Rows whose centroid is 0 there.
        mean = np.bincount(features, counts * rare.values) / total
        offsets = (rare.values - mean[features]) + rare.rests
        rest = (np.bincount(features, counts * offsets) - without * mean) / total
        offsets -= rest[features]
        between = (counts * offsets**2).sum() + (without * (mean + rest) ** 2).sum()
        return self.common.scaled_between + float(between)

    def rivals(self, scatters: Floats, runner: Runner) -> tuple[Integers, Floats]:
        clusters = np.arange(len(scatters), dtype=np.int64)
        centres = replace(self.centres, common=Points(self.common.near_origin()))
        pairs, rivals = Pairs(centres, centres, "euclidean"), np.empty_like(clusters)
        for some in np.array_split(clusters, -(-(len(clusters) ** 2) // MAX_DISTANCES)):
            job = runner.run(kernels("general").Distances(pairs, queries=clusters, targets=some))
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                # 0/0 outranks every other pair, as NaN does in `argmax`.
                ratios = (scatters[some, None] + scatters) / job.distances
            ratios[np.arange(len(some)), some] = -1
            rivals[some] = ratios.argmax(axis=1)
        squares = (self.common.offsets_from(rivals) ** 2).sum(axis=1)
        return rivals, np.sqrt(squares + self._rare_offsets(rivals).power(2).sum(axis=1))

    def _rare_offsets(self, others: Integers) -> Any:
        rare = self.centres.rare
        assert rare.rests is not None
        rounded, rests = rare.matrix(rare.values), rare.matrix(rare.rests)
        return (rounded - rounded[others]) + (rests - rests[others])


def sparse_moments(
    rows: SplitRows, clustering: Clustering[Partition], members: Groups, runner: Runner
) -> SparseMoments:
    """The moments of each cluster, without skews."""
    counts, weights, k = clustering.counts, clustering.weights, len(clustering.counts)
    parts = centroids_hi_lo(rows.common, clustering.partition, runner, weights)

    def cluster_means(values: Any) -> Floats:
        """Each cluster's mean of one value a member."""
        weighted = values if weights is None else values * weights[members.rows]
        return np.add.reduceat(weighted, members.starts[:-1]) / counts

    rare = _rare_centroids(rows.rare, clustering, members, runner)
    centres = replace(rows, common=Points(parts.reshape(k, -1)), rare=rare)
    if rows.drifts is not None:
        pivots = rows.drifts[members.rows[members.starts[:-1]]]
        offsets = cluster_means(rows.drifts[members.rows] - pivots.repeat(members.sizes))
        centres = replace(centres, drifts=pivots + offsets)
    # Each cluster's members are measured against one target, which follows them in `row_ids`.
    n, clusters = len(members.rows), np.arange(k + 1, dtype=np.int64)
    blocks = blocks_between(members.starts, n + clusters, shared=False)
    squares, row_ids = np.zeros(n), np.concatenate([members.rows, clusters[:k]])
    pairs = Pairs(rows, centres, "sqeuclidean")
    job = kernels("general").BlockSums(pairs, row_ids=row_ids, blocks=blocks, sums=squares)
    while job.next_wave():
        runner.run(job)
    radii = np.zeros(rows.common.shape[0])
    radii[members.rows] = roots = np.sqrt(squares)
    radius, spread, fourth = map(cluster_means, (roots, squares, squares * squares))
    return SparseMoments(
        counts, parts, radius, spread, fourth, None, rows.scale, rows, centres, radii
    )


def _rare_centroids(
    rare: RareValues, clustering: Clustering[Partition], members: Groups, runner: Runner
) -> RareValues:
    """A row for each cluster: its centroid over the rare features, with the rests of rounding."""
    job = SparseCentroids(
        rare, weights=clustering.weights, counts=clustering.counts, members=members
    )
    starts = np.append(0, runner.run(job).lengths.cumsum())
    filled = np.arange(starts[-1]) + (job.places[:-1] - starts[:-1]).repeat(job.lengths)
    order = RareValues(starts, job.features[filled], n_features=rare.n_features).matrix(filled)
    order.sort_indices()
    parts = hi_lo(job.pivots[None, order.data], job.offsets[None, order.data])[0]
    return RareValues(starts, order.indices.astype(np.int32), parts[0], rare.n_features, parts[1])
