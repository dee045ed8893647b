"""Scores to a stated precision, from a `Sketch` of the clusters and a sample of exact rows.

For each row's score, the sketch grows until the sample shows that it is good enough. For the mean
score, the smallest sketch gives every row a rough value, and only its error is sampled.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.partition import Clustering, Partition, cluster_counts
from clusterval._inputs.points import Points
from clusterval._stats.distances.means import Formula
from clusterval._stats.distances.sketch import Sketch, largest_rough_error
from clusterval._stats.groups import group_rows
from clusterval._stats.row_scores import RowScores, RowScoresInMemory, weighted_mean
from clusterval.typing import Codes, Floats, Integers

if TYPE_CHECKING:
    from clusterval._stats.clusters import ClusterStatistics

# Rows scored exactly to test a sketch. It passes if at most one is out by over the tolerance, which
# one that was out on 1% of all rows would do less than 2 times in 100.
CHECKED_ROWS = 1200
# Members of each cluster in the first sketch, and how much larger each next one may be.
FIRST_SKETCH, MIN_GROWTH, MAX_GROWTH = 64, 1.5, 8
# A sketch shares no pairs, so beyond this share of the rows the exact scores are cheaper.
SKETCHED_SHARE = 0.25
# Members of each cluster behind the rough scores, under a distance that has no moments.
ROUGH_SKETCH = 32
# The mean of a given sample: the rows that show the rough scores' error, the nanoseconds of pairs
# from which that repays, and how much variance the error may add, as a share of the sample's own.
PILOT_ROWS, PILOT_COST, ADDED_VARIANCE = 400, 1e8, 0.1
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
    # Start with the draws that the allowance for missed values will need in any case.
    allowance = -math.log(1 - confidence) / sizes.sum()
    extreme = allowance * min(largest, 2)
    draws = max(OVERSHOOT * (sizes / shares).max() * extreme / (extreme + tol), FIRST_ROUND)
    ranks, values = np.empty(0, np.int64), np.empty(0)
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
        missed = allowance * ((sizes / wanted).max() - 1)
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


# Rough silhouettes are tallied in this many equal bins, and the bins banded at these quantiles.
BINS = 4096
BAND_EDGES = np.array([0.002, 0.02, 0.15, 0.5, 0.85, 0.98, 0.998])
# The largest clusters are strata of their own. The others are pooled with those whose size is
# within this factor.
SEPARATE_CLUSTERS = 12
SIZE_FACTOR = 4
# A neighbour this many times smaller than a row's own cluster puts the row in a stratum apart.
SMALL_NEIGHBOR = 16


def bins_of(rough: Floats) -> NDArray[np.intp]:
    """The bin, from 0 to `BINS`, of each rough silhouette."""
    return ((rough + 1) * (BINS / 2)).astype(np.intp)


class Strata:
    """Sorts rows by their cluster, the size of their neighbour, and their rough silhouette."""

    def __init__(self, sizes: Floats, tally: Integers) -> None:
        """`sizes` has shape (k,). `tally` counts the rows in each bin of `bins_of`."""
        self._bands = BAND_EDGES.searchsorted((tally.cumsum() - tally / 2) / tally.sum())
        pools = SEPARATE_CLUSTERS + (np.log(sizes) / np.log(SIZE_FACTOR)).astype(np.intp)
        largest = np.argsort(-sizes, kind="stable")[:SEPARATE_CLUSTERS]
        pools[largest] = np.arange(len(largest))
        self._per_pool = len(BAND_EDGES) + 1
        self._firsts = pools * 2 * self._per_pool
        self._sizes = sizes
        self.count = int(self._firsts.max()) + 2 * self._per_pool

    def of(self, codes: Codes, neighbors: Integers, bins: NDArray[np.intp]) -> Codes:
        """Each row's stratum, or -1 if it is left out."""
        strata, sizes = self._firsts.take(codes) + self._bands.take(bins), self._sizes
        if sizes.max() > SMALL_NEIGHBOR * sizes.min():
            strata += self._per_pool * (sizes.take(codes) > SMALL_NEIGHBOR * sizes.take(neighbors))
        strata[codes < 0] = -1
        return strata.astype(np.int32)


class Population(Protocol):
    """The rows whose scores are wanted. Each counts as often as its weight says."""

    is_single: bool
    """Whether X is stored in float32."""
    largest_error: float
    """After `stratify`: no row's score is further than this from its rough one."""
    max_draws: float
    """The most rows worth sampling; 0 if the exact score needs no pairs."""
    n_scored: int

    @property
    def max_sketch(self) -> float:
        """The most rows that a sketch may have; 0 if there can be none."""

    def stratify(self, n_draws: int, rng: np.random.Generator) -> tuple[Integers, float]:
        """Number the rows stratum by stratum. Return the strata's sizes and the rough mean.

        `n_draws` is about how many rows will be sampled.
        """

    def errors_at(self, ranks: Integers) -> Floats:
        """The scores, less the rough ones, of the rows with these numbers."""

    def sketch(self, m: int, rng: np.random.Generator) -> Sketch:
        """A sketch with at most m members of each cluster."""

    def checker(self, ranks: Integers) -> Callable[[Sketch], Floats]:
        """Score rows, numbered cluster by cluster, exactly. The result gives a sketch's errors."""

    def score_rows(self, sketch: Sketch) -> RowScores:
        """Every row's score, as the sketch gives it."""


def scores_within(
    rows: Population, clustering: Clustering[Any], tol: float, rng: np.random.Generator
) -> tuple[RowScores, float] | None:
    """Scores of which 99% are within `tol`, and the error measured. None if exact is cheaper."""
    sizes, counts = clustering.partition.sizes, clustering.counts.astype(np.int64)
    most, m = min(rows.max_sketch, SKETCHED_SHARE * sizes.sum()), FIRST_SKETCH
    if np.minimum(sizes, m).sum() > most or sizes.sum() < CHECKED_ROWS / SKETCHED_SHARE:
        return None
    # Half are drawn from all rows alike, and half from all clusters alike, so small ones count.
    large = rng.integers(counts.sum(), size=CHECKED_ROWS // 2)
    clusters = rng.integers(len(counts), size=CHECKED_ROWS // 2)
    errors_of = rows.checker(
        np.append(large, counts.cumsum()[clusters] - 1 - rng.integers(counts[clusters]))
    )
    while np.minimum(sizes, m).sum() <= most:
        sketch = rows.sketch(m, rng)
        error = float(np.sort(np.abs(errors_of(sketch)))[-2])
        if error <= tol:
            return rows.score_rows(sketch), error
        # The error falls no faster than about 1 / m, and a try costs little beside the last pass.
        m = int(m * min(max(error / tol, MIN_GROWTH), MAX_GROWTH))
    return None


class RowsInMemory:
    """A `Population` in memory."""

    def __init__(self, statistics: ClusterStatistics, formula: Formula) -> None:
        self._statistics, self._formula = statistics, formula
        self._clustering, self._by_pairs = statistics.clustering, statistics.method.by_pairs
        rows = statistics.data.rows
        self.is_single = (rows if isinstance(rows, Points) else rows.values).dtype.itemsize <= 4
        self.largest_error = math.inf
        self.max_draws = math.inf if statistics.method.needs_pairs else 0
        self.n_scored = 0

    @property
    def max_sketch(self) -> float:
        """The exact scores measure repeated rows once, and so may be the quicker."""
        if self._by_pairs is None:
            return 0
        if (originals := self._by_pairs.originals) is None:
            return math.inf
        n_distinct = np.count_nonzero(originals == np.arange(len(originals)))
        return SKETCHED_SHARE * float(n_distinct) ** 2 / len(originals)

    def stratify(self, n_draws: int, rng: np.random.Generator) -> tuple[Integers, float]:
        clustering, by_pairs = self._clustering, self._by_pairs
        codes, scored = clustering.partition.codes, clustering.partition.scored
        rough, neighbors = np.zeros(len(codes)), codes.astype(np.int64)
        if by_pairs:
            means = by_pairs.against(self._rough_sketch(rng))
            rough[scored] = self._formula(means.at(scored), codes[scored], clustering.sizes)
            neighbors = means.neighbor
            if by_pairs.has_moments:
                bounds = by_pairs.statistics.bounds(n_draws)
                self.largest_error = largest_rough_error(bounds, by_pairs.measurer.precision)
        bins = bins_of(rough)
        strata = Strata(clustering.sizes, np.bincount(bins[scored], minlength=BINS + 1))
        numbers = strata.of(codes, neighbors, bins)
        sizes = np.bincount(numbers[scored], minlength=strata.count)
        partition = Partition(numbers, np.arange(strata.count), sizes)
        self._by_stratum, self._rough = group_rows(partition, self._statistics.runner).rows, rough
        totals = cluster_counts(partition, clustering.weights).astype(np.int64)
        return totals, weighted_mean(clustering, rough[scored])

    def errors_at(self, ranks: Integers) -> Floats:
        rows = self._ranked(self._by_stratum, ranks)
        self.n_scored += len(np.unique(rows))
        return self._scores(rows) - self._rough[rows]

    def sketch(self, m: int, rng: np.random.Generator) -> Sketch:
        assert self._by_pairs
        return self._by_pairs.sketch(m, rng)

    def checker(self, ranks: Integers) -> Callable[[Sketch], Floats]:
        rows = self._ranked(self._statistics.members.rows, ranks)
        exact = self._scores(rows)
        return lambda sketch: self._scores(rows, sketch) - exact

    def score_rows(self, sketch: Sketch) -> RowScores:
        assert self._by_pairs
        return RowScoresInMemory(self._clustering, self._by_pairs.against(sketch), self._formula)

    def sample_mean(self, ranks: Integers) -> float:
        """An unbiased mean of the scores of rows with these numbers, which are in random order.

        Where pairs are many, it is their rough mean, plus the mean error of just enough of them.
        """
        rows, by_pairs = self._ranked(self._statistics.scored_rows, ranks), self._by_pairs
        n_pairs = len(rows) * self._statistics.data.n
        if (
            not by_pairs
            or len(rows) < 2 * PILOT_ROWS
            or n_pairs * by_pairs.measurer.pair_cost < PILOT_COST
        ):
            return float(self._scores(rows).mean())
        rough = self._scores(rows, self._rough_sketch(np.random.default_rng(ranks[:4])))
        errors = self._scores(rows[:PILOT_ROWS]) - rough[:PILOT_ROWS]
        share = min(errors.var() / (ADDED_VARIANCE * rough.var() + 1e-30), 1)
        if (needed := int(share * len(rows))) > PILOT_ROWS:
            more = slice(PILOT_ROWS, needed)
            errors = np.append(errors, self._scores(rows[more]) - rough[more])
        return float(np.clip(rough.mean() + errors.mean(), -1, 1))

    def _rough_sketch(self, rng: np.random.Generator) -> Sketch:
        return self.sketch(
            0 if self._by_pairs and self._by_pairs.has_moments else ROUGH_SKETCH, rng
        )

    def _ranked(self, rows: Integers, ranks: Integers) -> Integers:
        """The entries at these places of a list in which each row is repeated by its weight."""
        weights = self._clustering.weights
        return rows[
            ranks if weights is None else weights[rows].cumsum().searchsorted(ranks, "right")
        ]

    def _scores(self, rows: Integers, sketch: Sketch | None = None) -> Floats:
        """The exact scores of some rows, which may repeat, or those that a sketch gives."""
        rows, repeats = np.unique(rows, return_inverse=True)
        means = (
            self._by_pairs.against(sketch, rows)
            if sketch and self._by_pairs
            else self._statistics.method(rows)
        )
        codes, sizes = self._clustering.partition.codes[rows], self._clustering.sizes
        return self._formula(means.at(rows), codes, sizes)[repeats]
