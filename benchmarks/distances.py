"""The silhouette under other distances, and on sparse and precomputed input."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfTransformer

import clusterval

LIBRARIES = {"clusterval": clusterval, "scikit-learn": metrics}


def gaussians(n: int, d: int, k: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(0)
    labels, X = rng.integers(k, size=n), rng.standard_normal((n, d), "float32")
    centres = rng.standard_normal((k, d), "float32") * (5 / d**0.5)
    for start in range(0, n, 10_000):
        X[start : start + 10_000] += centres[labels[start : start + 10_000]]
    return X, labels


def documents(n: int, k: int, n_words: int = 50_000, length: int = 120) -> tuple[Any, Any]:
    """TF-IDF of words drawn by Zipf's law, a quarter of them from each topic's own ranking."""
    rng = np.random.default_rng(0)
    labels = rng.integers(k, size=n)
    words = (n_words ** rng.random((n, length))).astype("int32") - 1
    words[:, ::4] = (words[:, ::4] + 37 * labels[:, None]) % n_words
    starts = length * np.arange(n + 1, dtype="int32")
    counts = sparse.csr_array((np.ones(words.size), words.ravel(), starts), shape=(n, n_words))
    counts.sum_duplicates()
    return TfidfTransformer().fit_transform(counts), labels


class Dense:
    names = "sqeuclidean cosine manhattan hamming chebyshev mahalanobis canberra jaccard haversine"
    params = (names.split(), [10, 2500], list(LIBRARIES))
    param_names = ("metric", "k", "library")

    def setup(self, metric: str, k: int, library: str) -> None:
        X, self.labels = gaussians(5000, 2 if metric == "haversine" else 32, k)
        self.X = X > 0 if metric in ("hamming", "jaccard") else X

    def time_silhouette(self, metric: str, k: int, library: str) -> None:
        LIBRARIES[library].silhouette_score(self.X, self.labels, metric=metric)


class Precomputed:
    params = ([10, 4000], list(LIBRARIES))
    param_names = ("k", "library")

    def setup(self, k: int, library: str) -> None:
        X, self.labels = gaussians(8000, 3, k)
        self.matrix = cdist(X, X)

    def time_silhouette(self, k: int, library: str) -> None:
        LIBRARIES[library].silhouette_score(self.matrix, self.labels, metric="precomputed")

    peakmem_silhouette = time_silhouette


class Documents:
    params = (["cosine", "euclidean"], list(LIBRARIES))
    param_names = ("metric", "library")

    def setup(self, metric: str, library: str) -> None:
        self.X, self.labels = documents(10_000, 20)

    def time_silhouette(self, metric: str, library: str) -> None:
        LIBRARIES[library].silhouette_score(self.X, self.labels, metric=metric)


class ManyDocuments:
    """100,000 x 50,000."""

    params = ("cosine", "euclidean", "manhattan")
    param_names = ("metric",)
    timeout = 300

    def setup(self, metric: str) -> None:
        self.X, self.labels = documents(100_000, 20)

    def time_silhouette(self, metric: str) -> None:
        clusterval.silhouette_score(self.X, self.labels, metric=metric)

    peakmem_silhouette = time_silhouette


class MillionEmbeddings:
    timeout = 300

    def setup(self) -> None:
        self.X, self.labels = gaussians(1_000_000, 384, 100)

    def time_cosine(self) -> None:
        clusterval.silhouette_score(self.X, self.labels, metric="cosine")

    peakmem_cosine = time_cosine
