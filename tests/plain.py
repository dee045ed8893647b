"""Seeded data, and the internal indices as their definitions state them."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

TOLERANCE = {"float64": 1e-10, "float32": 1e-5}


def gaussians(n, d, k, seed=0, gap=3.0):
    """k overlapping clusters in random row order, each with at least one row."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.r_[np.arange(k), rng.integers(k, size=n - k)])
    return rng.normal(size=(n, d)) + rng.normal(size=(k, d))[labels] * gap / d**0.25, labels


def silhouette_parts(distances, labels):
    """s, a, b and the neighbour's label, from a full matrix of distances."""
    names, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    rows = np.arange(len(codes))
    distances = np.where(np.eye(len(codes), dtype=bool), 0, distances)
    sums = np.column_stack([distances[:, codes == c].sum(axis=1) for c in range(len(names))])
    a = sums[rows, codes] / np.maximum(sizes[codes] - 1, 1)
    means = sums / sizes
    means[rows, codes] = np.inf
    b = means.min(axis=1)
    with np.errstate(invalid="ignore"):
        s = np.where((sizes[codes] == 1) | (a == b), 0, (b - a) / np.maximum(a, b))
    return s, a, b, names[means.argmin(axis=1)]


def silhouettes(X, labels, metric="euclidean", **options):
    X = np.asarray(X, float).reshape(len(X), -1)
    return silhouette_parts(cdist(X, X, metric, **options), labels)[0]


def clusters_of(X, labels):
    return [np.asarray(X, float)[labels == name] for name in np.unique(labels)]


def calinski_harabasz(X, labels):
    clusters, centre = clusters_of(X, labels), np.asarray(X, float).mean(axis=0)
    within = sum(((c - c.mean(axis=0)) ** 2).sum() for c in clusters)
    between = sum(len(c) * ((c.mean(axis=0) - centre) ** 2).sum() for c in clusters)
    return between / (len(clusters) - 1) / (within / (len(X) - len(clusters)))


def davies_bouldin(X, labels, q=1):
    clusters = clusters_of(X, labels)
    centroids = np.array([c.mean(axis=0) for c in clusters])
    radii = [np.linalg.norm(c - c.mean(axis=0), axis=1) for c in clusters]
    scatter = np.array([np.linalg.norm(r, q) / len(r) ** (1 / q) for r in radii])
    gaps = cdist(centroids, centroids)
    np.fill_diagonal(gaps, np.inf)
    return ((scatter + scatter[:, None]) / gaps).max(axis=1).mean()


def in_new_interpreter(source, environment=None):
    """What `source` prints, run away from the checkout with this module importable."""
    prelude = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [sys.executable, "-c", prelude + source],
            cwd=folder,
            env=environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
