"""The cluster moments of sparse rows, whose centroids stay sparse."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clusterval._inputs.partition import Clustering, Partition
from clusterval._inputs.points import Points
from clusterval._kernels.sparse_means import SparseMeans
from clusterval._runtime.threads import Runner
from clusterval._stats.distances.means import MeanDistances
from clusterval._stats.distances.measurers import Pairs
from clusterval._stats.groups import Groups
from clusterval._stats.moments import Moments, centroid_targets, centroids_hi_lo, hi_lo
from clusterval._stats.sparse_rows import RareValues, SplitRows
from clusterval.typing import Codes, Floats, Integers

# Distances between centroids that are held at a time.
GAP_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class SparseMoments(Moments):
    """Moments whose `centroid_hi_lo` cover only the common features. The rest are in `centres`."""

    rows: SplitRows
    centres: SplitRows
    """The centroids over all features, as targets for the panel kernel."""
    radii: Floats
    """Each row's distance to its centroid."""

    @property
    def common(self) -> Moments:
        """For what follows from the centroids over the common features alone."""
        powers = self.mean_radius, self.mean_sq_radius, self.mean_fourth_radius
        return Moments(self.counts, self.centroid_hi_lo, *powers, None, self.scale)

    @property
    def centroids(self) -> Floats:
        """See `Moments`. They are k x d, and dense."""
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
        """See `Moments`."""
        rare, total = self.centres.rare, self.counts.sum()
        counts, features = self.counts.repeat(np.diff(rare.starts)), rare.features
        without = total - np.bincount(features, counts)  # Rows whose centroid is 0 there.
        mean = np.bincount(features, counts * rare.values) / total
        offsets = (rare.values - mean[features]) + rare.rests
        rest = (np.bincount(features, counts * offsets) - without * mean) / total
        offsets -= rest[features]
        between = (counts * offsets**2).sum() + (without * (mean + rest) ** 2).sum()
        return self.common.scaled_between + float(between)

    def nearest_centroids(
        self,
        codes: Codes,
        rows: Integers,
        runner: Runner,
        scales: tuple[float, ...] = (),
    ) -> MeanDistances:
        """The mean squared distances of some rows."""
        k, means = len(self.counts), MeanDistances.unknown(len(codes), "float64", scales)
        each_alone = Groups(np.arange(k, dtype=np.int64), np.arange(k + 1, dtype=np.int64))
        pairs = Pairs(self.rows, self.centres, runner, "sqeuclidean")
        pairs.update(means, rows, codes, each_alone, range(k), np.ones(k), self.mean_sq_radius)
        return means

    def rivals(self, scatters: Floats, runner: Runner) -> tuple[Integers, Floats]:
        """See `Moments`."""
        clusters = np.arange(len(scatters), dtype=np.int64)
        common = Points(self.common.near_origin())
        centres = replace(self.centres, common=common)
        pairs, rivals = Pairs(centres, centres, runner, "euclidean"), np.empty_like(clusters)
        for some in np.array_split(clusters, -(-(len(clusters) ** 2) // GAP_CELLS)):
            gaps, both = pairs.table(clusters, some), scatters[some, None] + scatters
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                ratios = both / gaps  # 0/0 outranks every other pair, as NaN does in `argmax`.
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
    centres = replace(rows, common=centroid_targets(parts), rare=rare)
    if rows.drifts is not None:
        pivots = rows.drifts[members.rows[members.starts[:-1]]]
        offsets = cluster_means(rows.drifts[members.rows] - pivots.repeat(members.sizes))
        centres = replace(centres, drifts=pivots + offsets)
    n, clusters, starts = len(members.rows), np.arange(k, dtype=np.int64), members.starts
    blocks = np.column_stack(
        [starts[:-1], starts[1:], n + clusters, n + clusters + 1, 0 * clusters]
    )
    squares, row_ids = np.zeros(n), np.concatenate([members.rows, clusters])
    Pairs(rows, centres, runner, "sqeuclidean").add_sums(row_ids, blocks, squares)
    radii = np.zeros(len(rows.common.values))
    radii[members.rows] = roots = np.sqrt(squares)
    radius, spread, fourth = (
        cluster_means(roots),
        cluster_means(squares),
        cluster_means(squares * squares),
    )
    return SparseMoments(
        counts, parts, radius, spread, fourth, None, rows.scale, rows, centres, radii
    )


def _rare_centroids(
    rare: RareValues, clustering: Clustering[Partition], members: Groups, runner: Runner
) -> RareValues:
    stored = np.add.reduceat(np.diff(rare.starts)[members.rows], members.starts[:-1])
    places = np.append(0, np.minimum(stored, rare.n_features).cumsum())
    job = runner.run(SparseMeans(rare, clustering.weights, clustering.counts, members, places))
    starts = np.append(0, job.lengths.cumsum())
    filled = np.arange(starts[-1]) + (places[:-1] - starts[:-1]).repeat(job.lengths)
    order = RareValues(starts, job.found_features[filled], n_features=rare.n_features).matrix(
        filled
    )
    order.sort_indices()
    parts = hi_lo(job.pivots[None, order.data], job.offsets[None, order.data])[0]
    return RareValues(starts, order.indices.astype(np.int32), parts[0], rare.n_features, parts[1])
