"""Contingency tables under the selection layer's rules for noise and weights."""

import numpy as np
from numpy.typing import NDArray

from clusterval.indices.external.crosstab import Contingency
from clusterval.inputs.noise import Noise
from clusterval.inputs.partition import LEFT_OUT, Partition
from clusterval.runtime.notices import UndefinedScoreError
from clusterval.runtime.runner import Runner

# Each repeat of a noise row is a group of its own in the table, at some 100 bytes.
MAX_NOISE_WEIGHT = 20_000_000


def table_of(
    first: Partition,
    second: Partition,
    noise: Noise,
    weights: NDArray[np.float64] | None,
    runner: Runner,
) -> Contingency:
    """Cross-tabulate two labelings whose noise is marked, with each row as often as its weight."""
    if weights is None:
        first, second = map(noise.for_external, (first, second))
        return Contingency.from_partitions(first, second, runner)
    is_spread = ~(first.is_cluster[first.codes] & second.is_cluster[second.codes])
    is_spread &= noise.policy == "singletons"
    if weights[is_spread].sum() > max(MAX_NOISE_WEIGHT, len(weights)):
        raise UndefinedScoreError(
            f"the noise rows weigh over {MAX_NOISE_WEIGHT:,}, too many to count as singletons; "
            "pass noise='exclude'"
        )
    repeats = np.where(is_spread, weights, weights > 0).astype(np.int64)
    counts = np.where(is_spread, 1, weights).astype(np.int64).repeat(repeats)
    first, second = (
        noise.for_external(side.with_codes(side.codes.repeat(repeats))) for side in (first, second)
    )
    kept = (first.codes != LEFT_OUT) & (second.codes != LEFT_OUT)
    if not kept.any():
        raise UndefinedScoreError("no row of any weight is in a cluster on both sides")
    codes = np.arange(max(len(first.sizes), len(second.sizes)))
    cells = first.codes[kept], second.codes[kept], counts[kept]
    return Contingency.from_cells(*cells, codes, codes, runner.n_jobs).named(first, second)
