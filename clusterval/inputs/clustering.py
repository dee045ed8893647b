"""A space and a partition of its rows: what every internal index is computed from."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.alignment import check_alignment
from clusterval.inputs.labels import encode_labels
from clusterval.inputs.partition import NoisePolicy, Partition
from clusterval.inputs.space import Metric, Space, check_space
from clusterval.inputs.weights import check_weights, cluster_counts
from clusterval.runtime.notices import NoiseLabelWarning, UndefinedScoreError, warn
from clusterval.runtime.runner import Runner

NOISE_NOTE = (
    "the label -1 was scored as a cluster; if it marks noise, pass noise='exclude' or "
    "noise='singletons', and if not, noise='cluster'"
)


class Clustering:
    """At least two clusters, not all of them single points. Rows of weight 0 are left out."""

    def __init__(
        self,
        space: Space,
        partition: Partition,
        weights: NDArray[np.float64] | None = None,
        notes: tuple[str, ...] = (),
        *,
        noise_is_singletons: bool = False,
    ) -> None:
        if len(partition.codes) != space.n:
            raise ValueError(f"X has {space.n} rows, but labels has {len(partition.codes)}")
        if weights is not None:
            partition = partition.without_rows(weights == 0)
        counts = cluster_counts(partition, weights)
        self.space = space
        self.partition = partition
        self.weights = weights
        self.notes = notes
        self.counts: NDArray[np.float64] = counts
        """Each cluster's total weight."""
        self.total = float(counts.sum())
        self.sizes = counts
        """Like `counts`, but 1 for a noise singleton: each repeat of it is a cluster of its own."""
        self.k = len(counts)
        if noise_is_singletons and weights is not None and partition.noise_code is not None:
            self.sizes = np.where(partition.names == -1, 1, counts)
            self.k = int((counts / self.sizes).sum())
        check_cluster_count(self.k if len(counts) > 1 else len(counts), self.total)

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
    noise: NoisePolicy | None = None,
    sample_weight: Any = None,
    metric: Metric = "euclidean",
    options: Mapping[str, Any] | None = None,
) -> Clustering:
    """Check the arguments of a single-index function."""
    check_alignment(X=X, labels=labels, sample_weight=sample_weight)
    space = check_space(X, runner, metric, **(options or {}))
    partition = encode_labels(labels, "labels", runner)
    weights = None
    if sample_weight is not None:
        weights = check_weights(sample_weight, space.n)
    return apply_noise(space, partition, noise, weights)


def apply_noise(
    space: Space,
    partition: Partition,
    noise: NoisePolicy | None,
    weights: NDArray[np.float64] | None = None,
) -> Clustering:
    """The clustering that a single-index function scores, after any warning about the label -1."""
    notes = (NOISE_NOTE,) if noise is None and partition.looks_noisy else ()
    clustering = Clustering(
        space,
        partition.with_noise(noise),
        weights,
        notes,
        noise_is_singletons=noise == "singletons",
    )
    if notes:
        warn(NOISE_NOTE, NoiseLabelWarning)
    return clustering
