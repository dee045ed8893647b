"""One fit for each k, which the gap statistic and `choose_k` both start from."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from clusterval.inputs.partition import Partition
from clusterval.selection.clusterers import Clusterer, draw_seed, n_rows
from clusterval.selection.repeats import Repeats
from clusterval.selection.summary import listed


def fit_each_k(
    X: Any, clusterer: Clusterer, ks: list[int], rng: np.random.Generator, repeats: Repeats
) -> dict[int, Partition]:
    """The partition of the data at each k."""
    task = partial(partition_at, X, clusterer, "the data")
    return dict(zip(ks, repeats.map(task, [(k, draw_seed(rng)) for k in ks]), strict=True))


def partition_at(X: Any, clusterer: Clusterer, where: str, setting: tuple[int, int]) -> Partition:
    """Cluster X, given k and a seed. One cluster needs no fit, and many clusterers refuse it."""
    k, seed = setting
    if k == 1:
        n = n_rows(X)
        return Partition(np.zeros(n, np.int32), np.array([0]), np.array([n]))
    return clusterer.fit(X, k, seed, where).partition


def sweep_notes(clusterer: Clusterer, partitions: dict[int, Partition]) -> list[str]:
    """Say in which space the fits were scored, and which did not give k clusters."""
    notes = []
    if clusterer.is_pipeline:
        notes.append(
            "The pipeline's earlier steps were fitted once, and all is measured on their output."
        )
    if missed := [k for k, partition in partitions.items() if n_clusters(partition) != k]:
        notes.append(f"The clusterer did not return k clusters at k = {listed(missed)}.")
    return notes


def n_clusters(partition: Partition) -> int:
    """The number of groups other than noise."""
    return int(partition.is_cluster.sum())
