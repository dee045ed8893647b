"""An encoded labeling, the weights of its rows, and whether an internal index can score it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.containers import check_container, refuse_dask
from clusterval._runtime.messages import percent
from clusterval.exceptions import UndefinedScoreError
from clusterval.typing import Codes, Floats, Integers, Mask

LEFT_OUT = -1


class Labeling(ABC):
    """Rows numbered by cluster, from 0 to k - 1 in label order. No cluster is empty."""

    codes: Any
    """Shape (n,): each row's cluster, or `LEFT_OUT`, in memory or in chunks."""
    names: NDArray[Any]
    """Shape (k,): each cluster's label, as the user wrote it."""
    sizes: Integers
    """Shape (k,): each cluster's number of rows."""
    is_noise: Mask | None
    """Shape (k,): which of the clusters are really noise; None if none is. See `noise.py`."""

    @property
    def is_cluster(self) -> Mask:
        """Shape (k,): false for the groups that are noise."""
        return np.ones(len(self.sizes), bool) if self.is_noise is None else ~self.is_noise

    @property
    def noise_share(self) -> float:
        """The share of the rows that are noise."""
        return float(self.sizes[~self.is_cluster].sum() / self.sizes.sum())

    @abstractmethod
    def without_noise(self) -> Self:
        """Leave the noise rows out."""

    @abstractmethod
    def with_noise_as_singletons(self) -> Self:
        """Make each noise row a cluster, which keeps its label and that label's place in order."""


AnyLabeling = TypeVar("AnyLabeling", bound=Labeling)


@dataclass(frozen=True, eq=False)
class Partition(Labeling):
    """A `Labeling` in memory."""

    codes: Codes
    names: NDArray[Any]
    sizes: Integers
    is_noise: Mask | None = None

    @property
    def scored(self) -> Integers | slice:
        """Selects the rows that are not left out; without a copy, if that is all of them."""
        is_all = self.sizes.sum() == len(self.codes)
        return slice(None) if is_all else np.flatnonzero(self.codes >= 0)

    def with_codes(self, codes: Codes) -> "Partition":
        """The same clusters on other rows, less any cluster that none of those rows is in."""
        sizes = np.bincount(codes + 1, minlength=len(self.sizes) + 1)[1:]
        if (kept := sizes > 0).all():
            return Partition(codes, self.names, sizes, self.is_noise)
        renumbered = np.append(np.cumsum(kept) - 1, LEFT_OUT).astype(np.int32)
        is_noise = None if self.is_cluster[kept].all() else ~self.is_cluster[kept]
        return Partition(renumbered[codes], self.names[kept], sizes[kept], is_noise)

    def without_rows(self, dropped: Mask) -> "Partition":
        """Leave some rows out, and with them any cluster that they empty."""
        return self.with_codes(np.where(dropped, LEFT_OUT, self.codes))

    def without_noise(self) -> "Partition":
        return self if self.is_noise is None else self.without_rows(self.is_noise[self.codes])

    def with_noise_as_singletons(self) -> "Partition":
        if self.is_noise is None:
            return self
        repeats = np.where(self.is_noise, self.sizes, 1)
        firsts = repeats.cumsum() - repeats
        codes = np.append(firsts, LEFT_OUT).astype(np.int32)[self.codes]
        for code in np.flatnonzero(repeats > 1):
            codes[self.codes == code] += np.arange(repeats[code], dtype=np.int32)
        sizes = (self.sizes // repeats).repeat(repeats)
        return Partition(codes, self.names.repeat(repeats), sizes, self.is_noise.repeat(repeats))


class Clustering(Generic[AnyLabeling]):
    """At least two clusters, not all of them single points: what an internal index can score."""

    def __init__(
        self, partition: AnyLabeling, weights: Floats | None = None, index: Any = None
    ) -> None:
        counts = cluster_counts(partition, weights)
        self.partition = partition
        self.weights = weights
        """Shape (n,): how many times each row counts. Rows of weight 0 are left out."""
        self.index = index
        """The pandas index that per-row results carry, if the input had one."""
        self.counts: Floats = counts
        """Shape (k,): each cluster's total weight."""
        self.total = float(counts.sum())
        self.sizes = counts
        """Like `counts`, but 1 for a noise singleton: each repeat of it is a cluster of its own."""
        self.k = len(counts)
        if weights is not None and partition.is_noise is not None:
            self.sizes = np.where(partition.is_noise, 1, counts)
            self.k = int((counts / self.sizes).sum())
        check_cluster_count(self.k if len(counts) > 1 else len(counts), self.total)

    @property
    def coverage(self) -> float:
        """The share of the rows that are not left out as noise."""
        n = len(self.partition.codes) if self.weights is None else float(self.weights.sum())
        return self.total / n

    @property
    def notes(self) -> tuple[str, ...]:
        """What a result should say of the rows that it leaves out."""
        if self.coverage == 1:
            return ()
        return (f"noise is left out, so this covers {percent(self.coverage)} of the rows",)


def check_cluster_count(k: int, n: float) -> None:
    """Refuse the partitions on which no internal index is defined."""
    if k < 2:
        raise UndefinedScoreError(
            f"labels has {k} cluster{'' if k == 1 else 's'} to score; an internal index needs "
            "at least 2"
        )
    if k == n:
        raise UndefinedScoreError(
            f"labels puts each of the {k} rows in a cluster of its own; an internal index needs "
            "a cluster with at least 2"
        )


# Totals beyond this are no longer exact in float64.
MAX_TOTAL = 2**53


def check_weights(sample_weight: Any, n: int) -> Floats:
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


def cluster_counts(partition: Labeling, weights: Floats | None) -> Floats:
    """Shape (k,): each cluster's total weight."""
    if weights is None:
        return partition.sizes.astype(np.float64)
    return np.bincount(partition.codes + 1, weights)[1:].astype(np.float64, copy=False)
