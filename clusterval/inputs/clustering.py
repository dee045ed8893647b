"""A space and a partition of its rows: what every internal index is computed from."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.alignment import check_alignment, check_lengths, row_index
from clusterval.inputs.labels import encode_labels
from clusterval.inputs.noise import Noise
from clusterval.inputs.partition import Partition
from clusterval.inputs.space import Metric, Space, check_space
from clusterval.inputs.weights import check_weights, cluster_counts
from clusterval.runtime.notices import UndefinedScoreError
from clusterval.runtime.results import percent
from clusterval.runtime.runner import Runner


class Clustering:
    """At least two clusters, not all of them single points. Rows of weight 0 are left out."""

    def __init__(
        self,
        space: Space,
        partition: Partition,
        weights: NDArray[np.float64] | None = None,
        index: Any = None,
    ) -> None:
        check_lengths(X=space.n, labels=len(partition.codes))
        if weights is not None:
            partition = partition.without_rows(weights == 0)
        counts = cluster_counts(partition, weights)
        self.space = space
        self.partition = partition
        self.weights = weights
        self.index = index
        """The pandas index that per-row results carry, if the input had one."""
        self.counts: NDArray[np.float64] = counts
        """Each cluster's total weight."""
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
        return self.total / (self.space.n if self.weights is None else float(self.weights.sum()))

    @property
    def notes(self) -> tuple[str, ...]:
        """What a result should say of the rows that it leaves out."""
        if self.coverage == 1:
            return ()
        return (f"noise is left out, so this covers {percent(self.coverage)} of the rows",)

    @property
    def scored(self) -> NDArray[np.int64] | slice:
        """Selects the rows that are not left out; without a copy, if that is all of them."""
        if self.partition.sizes.sum() == self.space.n:
            return slice(None)
        return np.flatnonzero(self.partition.codes >= 0)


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


def check_clustering(
    X: Any,
    labels: Any,
    runner: Runner,
    noise: Noise,
    sample_weight: Any = None,
    metric: Metric = "euclidean",
    options: Mapping[str, Any] | None = None,
) -> Clustering:
    """Check the arguments of a single-index function."""
    check_alignment(X=X, labels=labels, sample_weight=sample_weight)
    space = check_space(X, runner, metric, **(options or {}))
    partition, weights = noise.marked(encode_labels(labels, "labels", runner)), None
    check_lengths(X=space.n, labels=len(partition.codes))
    if sample_weight is not None:
        weights = check_weights(sample_weight, space.n)
        partition = partition.without_rows(weights == 0)
    return Clustering(space, noise.for_single_index(partition), weights, row_index(X, labels))
