"""The mean score of many rows from a stratified sample, drawn until it is precise enough.

A rough score is known for every row from the moments alone, so only its error is sampled.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.partition import Partition, cluster_counts
from clusterval._inputs.points import Points
from clusterval._runtime.threads import Runner
from clusterval._stats.distances.means import Formula, MeanDistances
from clusterval._stats.distances.pruning import Bounds
from clusterval._stats.groups import group_rows
from clusterval._stats.moments import Moments, nearest_centroids
from clusterval._stats.row_scores import weighted_mean
from clusterval.typing import Codes, Floats, Integers

if TYPE_CHECKING:
    from clusterval._stats.clusters import ClusterStatistics

# Draws in the first round. Fewer would misjudge the variance of heavy-tailed values.
FIRST_ROUND = 600
# The share of draws spread evenly over the strata, which keeps the small ones in view. The rest
# go by size. None go by observed variance: a stratum that looked calm by luck would stay so.
EVEN_SHARE = 0.25
MIN_PER_STRATUM = 3
# Later rounds aim this far past the draws that seem to be needed, and grow by at least as much.
OVERSHOOT = 1.15
# A sample's most extreme value hints at others that it missed, so that value's share of the
# variance is counted this many times more.
EXTREME_REPEATS = 3
# Stopping at the first round that looks precise enough favours low estimates of the variance, so
# intervals are widened by this factor.
STOPPING_MARGIN = 1.07


class Interval(NamedTuple):
    """An estimate, and how far from it the truth may be."""

    mean: float
    half_width: float


def stratified_mean(
    sizes: Integers,
    values_at: Callable[[Integers], Floats],
    tol: float,
    confidence: float,
    max_draws: float,
    rng: np.random.Generator,
    largest: float,
) -> Interval | None:
    """Sample without replacement until the half-width is within `tol`; None if too costly.

    The population is numbered stratum by stratum, and `values_at` takes those numbers. No value
    is larger in size than `largest`, nor are two over 2 apart. The interval allows for as many
    such extreme values as the sample could have missed.
    """
    from statistics import NormalDist

    z = -NormalDist().inv_cdf((1 - confidence) / 2)
    sizes = sizes[sizes > 0]
    starts = sizes.cumsum() - sizes
    shares = (1 - EVEN_SHARE) * sizes / sizes.sum() + EVEN_SHARE / len(sizes)
    ranks, values, draws = np.empty(0, np.int64), np.empty(0), float(FIRST_ROUND)
    while True:
        wanted = np.minimum(np.maximum(np.ceil(draws * shares), MIN_PER_STRATUM), sizes)
        if wanted.sum() > max_draws:
            return None
        fresh = _draw(starts, sizes, wanted.astype(np.int64), np.sort(ranks), rng)
        ranks, values = np.append(ranks, fresh), np.append(values, values_at(fresh))
        strata = starts.searchsorted(ranks, "right") - 1
        mean, variance = _mean_and_variance(sizes, strata, values)
        unseen = min(largest + np.abs(np.bincount(strata, values) / np.bincount(strata)).max(), 2)
        spread = STOPPING_MARGIN * z * math.sqrt(variance)
        missed = -math.log(1 - confidence) * ((sizes / wanted).max() - 1) / sizes.sum()
        half_width = max(spread, unseen * missed)
        if half_width <= tol:
            return Interval(mean, float(half_width))
        # Variance falls as 1 / draws - 1 / population.
        excess = max(min(spread / tol, 1e9) ** 2, half_width / tol)
        sampled = len(ranks) / sizes.sum()
        draws = max(draws, len(ranks)) * OVERSHOOT * excess / (1 + (excess - 1) * sampled)


def _draw(
    starts: Integers, sizes: Integers, wanted: Integers, taken: Integers, rng: np.random.Generator
) -> Integers:
    """New ranks, none of them in the sorted `taken`, that bring each stratum up to `wanted`."""
    before = taken.searchsorted(starts)
    have = np.diff(before, append=len(taken))
    among_free = np.concatenate(
        [
            first + rng.choice(free, more, replace=False)
            for first, free, more in zip(starts - before, sizes - have, wanted - have, strict=True)
        ]
    )
    return among_free + (taken - np.arange(len(taken))).searchsorted(among_free, "right")


def _mean_and_variance(
    sizes: Integers, strata: NDArray[np.intp], values: Floats
) -> tuple[float, float]:
    drawn, shares = np.bincount(strata), sizes / sizes.sum()
    means = np.bincount(strata, values) / drawn
    factors = shares**2 * (1 - drawn / sizes) / (drawn * np.maximum(drawn - 1, 1))
    terms = factors[strata] * (values - means[strata]) ** 2
    return float((shares * means).sum()), float(terms.sum() + EXTREME_REPEATS * terms.max())


# Rough silhouettes are tallied in this many equal cells, and the cells banded at these quantiles.
CELLS = 4096
BAND_EDGES = np.array([0.002, 0.02, 0.15, 0.5, 0.85, 0.98, 0.998])
# The largest clusters are strata of their own. The others are pooled with those whose size is
# within this factor.
SEPARATE_CLUSTERS = 12
SIZE_FACTOR = 4
# A neighbour this many times smaller than a row's own cluster puts the row in a stratum apart.
SMALL_NEIGHBOR = 16


def rough_means(points: Points, codes: Codes, moments: Moments, runner: Runner) -> MeanDistances:
    """Mean distances taken as sqrt(|x - centroid|^2 + mean radius^2), for every row.

    That is right at the centroid and far from it, and a few outliers do not carry it off.
    """
    pairs, rows = moments.to_centroids(points), np.flatnonzero(codes >= 0)
    means = nearest_centroids(pairs, codes, rows, moments.mean_radius**2, runner)
    means.nearest[codes < 0] = 0
    for squares in means.own, means.nearest:
        np.sqrt(squares, out=squares)
    return means


def largest_error(bounds: Bounds) -> float:
    """A bound on how far any row's silhouette is from its rough one.

    Both the true and the rough mean distance lie a known share below the root mean square, and a
    silhouette moves by no more than log(b / a) does.
    """
    moments = bounds.moments
    rms = np.sqrt(moments.mean_sq_radius)
    rough_shares = np.divide(moments.mean_radius, rms, out=np.ones_like(rms), where=rms > 0)
    with np.errstate(divide="ignore"):
        return float(-np.log(rough_shares.min() * bounds.least_shares().min()))


def cells_of(rough: Floats) -> NDArray[np.intp]:
    """The cell, from 0 to `CELLS`, of each rough silhouette."""
    return ((rough + 1) * (CELLS / 2)).astype(np.intp)


class Strata:
    """Sorts rows by their cluster, the size of their neighbour, and their rough silhouette."""

    def __init__(self, sizes: Floats, tally: Integers) -> None:
        """`sizes` has shape (k,). `tally` counts the rows in each cell of `cells_of`."""
        self._bands = BAND_EDGES.searchsorted((tally.cumsum() - tally / 2) / tally.sum())
        pools = SEPARATE_CLUSTERS + (np.log(sizes) / np.log(SIZE_FACTOR)).astype(np.intp)
        largest = np.argsort(-sizes, kind="stable")[:SEPARATE_CLUSTERS]
        pools[largest] = np.arange(len(largest))
        self._per_pool = len(BAND_EDGES) + 1
        self._firsts = pools * 2 * self._per_pool
        self._sizes = sizes
        self.count = int(self._firsts.max()) + 2 * self._per_pool

    def of(self, codes: Codes, neighbors: Integers, cells: NDArray[np.intp]) -> Codes:
        """Each row's stratum, or -1 if it is left out."""
        strata, sizes = self._firsts.take(codes) + self._bands.take(cells), self._sizes
        if sizes.max() > SMALL_NEIGHBOR * sizes.min():
            strata += self._per_pool * (sizes.take(codes) > SMALL_NEIGHBOR * sizes.take(neighbors))
        strata[codes < 0] = -1
        return strata.astype(np.int32)


class Population(Protocol):
    """The rows whose mean score is wanted."""

    is_single: bool
    """Whether X is stored in float32."""
    largest_error: float
    """After `stratify`: no row's score is further than this from its rough one."""
    max_draws: float
    """The most rows worth sampling; 0 if the exact score needs no pairs."""
    n_scored: int

    def stratify(self, n_draws: int) -> tuple[Integers, float]:
        """Number the rows stratum by stratum. Return the strata's sizes and the rough mean.

        `n_draws` is about how many rows will be sampled.
        """

    def errors_at(self, ranks: Integers) -> Floats:
        """The scores, less the rough ones, of the rows with these numbers."""


class RowsInMemory:
    """A `Population` in memory. Each row counts as often as its weight says."""

    def __init__(self, statistics: ClusterStatistics, formula: Formula) -> None:
        self._statistics, self._formula = statistics, formula
        self.is_single: bool = statistics.data.values.dtype.itemsize <= 4
        self.largest_error = math.inf
        self.max_draws = math.inf if statistics.method.needs_pairs else 0
        self.n_scored = 0

    def stratify(self, n_draws: int) -> tuple[Integers, float]:
        statistics = self._statistics
        clustering, runner = statistics.clustering, statistics.runner
        codes, weights = clustering.partition.codes, clustering.weights
        if isinstance(statistics.data.rows, Points):
            moments = statistics.moments(skews=True)  # The bounds will ask for the skews.
            means = rough_means(statistics.points, codes, moments, runner)
            rough, neighbors = self._formula(means, codes, clustering.sizes), means.neighbor
            if statistics.data.distance.extremes == "rooted" and not statistics.data.options:
                self.largest_error = largest_error(statistics.bounds(n_draws))
        else:
            rough, neighbors = np.zeros(len(codes)), codes.astype(np.int64)
        cells = cells_of(rough)
        strata = Strata(
            clustering.sizes, np.bincount(cells[clustering.partition.scored], minlength=CELLS + 1)
        )
        numbers = strata.of(codes, neighbors, cells)
        sizes = np.bincount(numbers[clustering.partition.scored], minlength=strata.count)
        partition = Partition(numbers, np.arange(strata.count), sizes)
        self._rows = group_rows(partition, runner).rows
        self._cumulative = None if weights is None else weights[self._rows].cumsum()
        self._rough = rough
        totals = cluster_counts(partition, weights).astype(np.int64)
        return totals, weighted_mean(clustering, rough[clustering.partition.scored])

    def errors_at(self, ranks: Integers) -> Floats:
        if self._cumulative is not None:
            ranks = self._cumulative.searchsorted(ranks, side="right")
        rows, repeats = np.unique(self._rows[ranks], return_inverse=True)
        self.n_scored += len(rows)
        values = self._statistics.scores_at(self._formula, rows)
        return (values - self._rough[rows])[repeats]
