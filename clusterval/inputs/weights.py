"""`sample_weight`: how many times each row counts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.lazy import refuse_dask
from clusterval.inputs.partition import Partition
from clusterval.inputs.tables import check_container

# Totals beyond this are no longer exact in float64.
MAX_TOTAL = 2**53


def check_weights(sample_weight: Any, n: int) -> NDArray[np.float64]:
    """Refuse anything but one non-negative whole count a row."""
    refuse_dask(sample_weight, "sample_weight")
    check_container(sample_weight, "sample_weight")
    try:
        given = np.ma.asarray(sample_weight)
        if given.dtype.kind not in "biufO":
            raise TypeError
        weights = np.ascontiguousarray(np.ma.filled(given.astype(np.float64), np.nan))
    except (TypeError, ValueError, OverflowError):
        raise ValueError("sample_weight must hold whole numbers, with none missing") from None
    if weights.shape not in ((n,), (n, 1)):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n} rows")
    weights = weights.reshape(n)
    good = (weights >= 0) & (weights <= MAX_TOTAL) & (weights == np.floor(weights))
    if not good.all():
        row = int(good.argmin())
        raise ValueError(
            f"sample_weight must hold whole counts from 0 to 2**53, but row {row} has "
            f"{weights[row]}; a weight says how many times a row is repeated"
        )
    if not 0 < weights.sum() <= MAX_TOTAL:
        raise ValueError(f"sample_weight must total from 1 to 2**53, not {weights.sum():g}")
    return weights


def cluster_counts(
    partition: Partition, weights: NDArray[np.float64] | None
) -> NDArray[np.float64]:
    """Each cluster's total weight."""
    if weights is None:
        return partition.sizes.astype(np.float64)
    return np.bincount(partition.codes + 1, weights)[1:].astype(np.float64, copy=False)
