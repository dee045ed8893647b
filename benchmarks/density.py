"""Time and peak memory of Dunn and DBCV, with genieclust and hdbscan beside them."""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import clusterval

# Rows, features, clusters.
SHAPES = [
    (20_000, 16, 10),
    (20_000, 2, 2),
    (20_000, 16, 10_000),
    (10_000, 384, 10),
    (100_000, 16, 10),
]
# The peers need minutes, or gigabytes, beyond these.
PEER_ROWS = 20_000
HDBSCAN_CLUSTERS = 100


def gaussians(n: int, d: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Equally large clusters that overlap a little, in random row order."""
    rng = np.random.default_rng(0)
    labels = rng.permutation(n) % k
    return rng.normal(size=(n, d)) + rng.normal(0, 6 / d**0.5, (k, d))[labels], labels


def peer(module: str, name: str, n: int) -> Any:
    if n > PEER_ROWS:
        raise NotImplementedError("too many rows for this library")
    try:
        return getattr(import_module(module), name)
    except ImportError as error:
        raise NotImplementedError(f"{module} is not installed") from error


class Dunn:
    params = (SHAPES, ["clusterval", "genieclust"])
    param_names = ("n, d, k", "library")
    timeout = 300

    def setup(self, shape: tuple[int, int, int], library: str) -> None:
        self.score = clusterval.dunn_score
        if library == "genieclust":
            index = peer("genieclust.cluster_validity", "generalised_dunn_index", shape[0])
            self.score = lambda X, labels: index(X, labels, 1, 1)
        self.data = gaussians(*shape)

    def time_score(self, *_: Any) -> None:
        self.score(*self.data)


class DBCV:
    params = (SHAPES, ["clusterval", "hdbscan"])
    param_names = ("n, d, k", "library")
    timeout = 300

    def setup(self, shape: tuple[int, int, int], library: str) -> None:
        self.score = clusterval.dbcv_score
        if library == "hdbscan":
            if shape[2] > HDBSCAN_CLUSTERS:
                raise NotImplementedError("it loops over every pair of clusters")
            index = peer("hdbscan.validity", "validity_index", shape[0])
            self.score = partial(index, metric="sqeuclidean")
        self.data = gaussians(*shape)

    def time_score(self, *_: Any) -> None:
        self.score(*self.data)

    def peakmem_score(self, *_: Any) -> None:
        self.score(*self.data)


class HardShapes:
    """Clusterings that give the pruning little to work with."""

    params = (["dunn", "dbcv"], ["shuffled", "one giant", "in pieces", "duplicates"])
    param_names = ("index", "shape")

    def setup(self, index: str, shape: str) -> None:
        X, labels = gaussians(20_000, 16, 10)
        rows = np.arange(len(X))
        self.score = getattr(clusterval, f"{index}_score")
        self.data = {
            "shuffled": (X, rows % 10),
            "one giant": (X, rows < 10),
            "in pieces": (X, labels // 5),
            "duplicates": (X[rows % 100], labels[rows % 100]),
        }[shape]

    def time_score(self, *_: Any) -> None:
        self.score(*self.data)
