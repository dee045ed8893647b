"""Contingency tables under the selection layer's rules for noise and weights."""

import numpy as np
from numpy.typing import NDArray

from clusterval.indices.external.crosstab import Contingency
from clusterval.inputs.partition import LEFT_OUT, NoisePolicy, Partition
from clusterval.runtime.notices import UndefinedScoreError
from clusterval.runtime.runner import Runner

# Each repeat of a noise row is a group of its own in the table, at some 100 bytes.
MAX_NOISE_WEIGHT = 20_000_000


def table_of(
    first: Partition,
    second: Partition,
    noise: NoisePolicy | None,
    weights: NDArray[np.float64] | None,
    runner: Runner,
) -> Contingency:
    """Cross-tabulate two labelings. Unless a policy is named, noise rows are singletons."""
    noise = noise or "singletons"
    if weights is None:
        return Contingency.from_partitions(
            first.with_noise(noise), second.with_noise(noise), runner
        )
    is_spread = (first.codes == first.noise_code) | (second.codes == second.noise_code)
    is_spread &= noise == "singletons"
    if weights[is_spread].sum() > max(MAX_NOISE_WEIGHT, len(weights)):
        raise UndefinedScoreError(
            f"the noise rows weigh over {MAX_NOISE_WEIGHT:,}, too many to count as singletons; "
            "pass noise='exclude'"
        )
    repeats = np.where(is_spread, weights, weights > 0).astype(np.int64)
    counts = np.where(is_spread, 1, weights).astype(np.int64).repeat(repeats)
    first, second = (_repeated(side, repeats).with_noise(noise) for side in (first, second))
    kept = (first.codes != LEFT_OUT) & (second.codes != LEFT_OUT)
    if not kept.any():
        raise UndefinedScoreError("no row of any weight is in a cluster on both sides")
    cells = first.codes[kept], second.codes[kept], counts[kept]
    return Contingency.from_cells(*cells, first.names, second.names, runner.n_jobs)


def regrouped(codes: NDArray[np.int32], names: NDArray[np.generic]) -> Partition:
    """The partition of some rows' codes, less the clusters that have none of those rows."""
    sizes = np.bincount(codes, minlength=len(names))
    is_present = sizes > 0
    if is_present.all():
        return Partition(codes, names, sizes)
    renumbered = (is_present.cumsum() - 1).astype(np.int32)
    return Partition(renumbered[codes], names[is_present], sizes[is_present])


def _repeated(partition: Partition, repeats: NDArray[np.int64]) -> Partition:
    return regrouped(partition.codes.repeat(repeats), partition.names)
