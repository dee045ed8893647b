"""Seeded inputs."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import pdist

# Values shifted at a time, so that making the data does not set the peak of memory.
CHUNK = 1 << 20


def gaussians(n: int, d: int, k: int, dtype: str = "float64") -> tuple[np.ndarray, np.ndarray]:
    """Unit Gaussians of equal size whose centres are some 8 apart, in random row order."""
    rng = np.random.default_rng(0)
    labels, X = rng.permutation(n) % k, rng.standard_normal((n, d), dtype)
    centres, step = rng.standard_normal((k, d), dtype) * (6 / d**0.5), max(CHUNK // d, 1)
    for start in range(0, n, step):
        X[start : start + step] += centres[labels[start : start + step]]
    return X, labels


def frame(X: np.ndarray) -> Any:
    """A pandas frame in which each column is an array of its own, as when it is read from CSV."""
    return pd.DataFrame({f: column.copy() for f, column in enumerate(X.T)}, copy=False)


LAYOUTS = {
    "array": np.asarray,
    "Fortran": np.asfortranarray,
    "frame": frame,
    "float16": lambda X: X.astype("float16"),
    "uint8": lambda X: (30 * X + 128).clip(0, 255).astype("uint8"),
}


def hard_shape(n: int, shape: str) -> tuple[np.ndarray, np.ndarray]:
    """A clustering that gives pruning little to work with: one of `HARD_SHAPES`."""
    X, labels = gaussians(n, 16, 10)
    rows = np.arange(n)
    if shape == "duplicates":
        return X[rows % 100], labels[rows % 100]
    return X, {"shuffled": rows % 10, "one giant": rows < 10, "in pieces": labels // 5}[shape]


HARD_SHAPES = ["shuffled", "one giant", "in pieces", "duplicates"]


def separated_blobs(k: int, seed: int) -> np.ndarray:
    """Unit Gaussians of 20 to 60 points, in 2, 3 or 8 dimensions, with centres at least 8 apart."""
    rng, d = np.random.default_rng(seed), (2, 3, 8)[seed % 3]
    centres = np.empty((0, d))
    while len(centres) < k:
        more = np.vstack([centres, 20 * k ** (1 / d) * rng.random(d)])
        if pdist(more).min(initial=np.inf) >= 8:
            centres = more
    points = centres.repeat(rng.integers(20, 61, size=k), axis=0)
    return points + rng.normal(size=points.shape)


def documents(n: int, k: int, n_words: int = 50_000, length: int = 120) -> tuple[Any, np.ndarray]:
    """TF-IDF of words drawn by Zipf's law, a quarter of them from each topic's own ranking."""
    from sklearn.feature_extraction.text import TfidfTransformer

    rng = np.random.default_rng(0)
    labels = rng.integers(k, size=n)
    words = (n_words ** rng.random((n, length))).astype("int32") - 1
    words[:, ::4] = (words[:, ::4] + 37 * labels[:, None]) % n_words
    starts = length * np.arange(n + 1, dtype="int32")
    counts = sparse.csr_array((np.ones(words.size), words.ravel(), starts), shape=(n, n_words))
    counts.sum_duplicates()
    return TfidfTransformer().fit_transform(counts), labels


def similar_labels(n: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """A labeling, and a copy with a quarter of its rows drawn again."""
    rng = np.random.default_rng(0)
    reference = rng.integers(k, size=n)
    labels = reference.copy()
    redrawn = rng.permutation(n)[: n // 4]
    labels[redrawn] = rng.integers(k, size=len(redrawn))
    return reference, labels
