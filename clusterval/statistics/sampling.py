"""The mean of a large population from a stratified sample, drawn until it is precise enough."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ranks = NDArray[np.int64]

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
    sizes: NDArray[np.int64],
    values_at: Callable[[Ranks], NDArray[np.float64]],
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
    starts: Ranks, sizes: NDArray[np.int64], wanted: Ranks, taken: Ranks, rng: np.random.Generator
) -> Ranks:
    """Top each stratum up to `wanted` with ranks that are not yet `taken`."""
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
    sizes: NDArray[np.int64], strata: NDArray[np.intp], values: NDArray[np.float64]
) -> tuple[float, float]:
    drawn, shares = np.bincount(strata), sizes / sizes.sum()
    means = np.bincount(strata, values) / drawn
    factors = shares**2 * (1 - drawn / sizes) / (drawn * np.maximum(drawn - 1, 1))
    terms = factors[strata] * (values - means[strata]) ** 2
    return float((shares * means).sum()), float(terms.sum() + EXTREME_REPEATS * terms.max())
