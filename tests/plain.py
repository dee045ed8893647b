"""Seeded data, and the indices as their definitions state them."""

import math
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

TOLERANCE = {"float64": 1e-10, "float32": 1e-5}
# In DBCV's spanning trees, weights this close, relatively, are equal.
TIE = 2.0**-40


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


def core_distances(distances, d):
    cores = np.zeros(len(distances))
    for i, row in enumerate(distances):
        if row.any():
            log_mean = logsumexp(-d * np.log(row[row > 0] / row.max())) - np.log(len(row) - 1)
            cores[i] = row.max() * np.exp(-log_mean / d)
    return cores


def first_least(values):
    return np.argmax(values <= values.min() * (1 + TIE))


def prim(weights, root):
    """Edges as (node, parent), over the full matrix."""
    outside = np.arange(len(weights)) != root
    lightest, parents, edges = weights[root].copy(), np.full(len(weights), root), []
    while outside.any():
        node = first_least(np.where(outside, lightest, np.inf))
        edges.append((node, parents[node]))
        outside[node] = False
        better = weights[node] < lightest * (1 - TIE)
        lightest[better], parents[better] = weights[node, better], node
    return np.array(edges)


def validities(X, labels, metric="sqeuclidean"):
    X = np.asarray(X, float)
    if metric == "correlation":
        X = X - X.mean(axis=1, keepdims=True)
    if metric in ("cosine", "correlation"):
        X, metric = X / np.linalg.norm(X, axis=1, keepdims=True), "sqeuclidean"
    order = np.lexsort(X.T[::-1])
    return validities_in_order(cdist(X[order], X[order], metric), labels[order], X.shape[1])


def validities_in_order(distances, labels, d):
    """From a full matrix of distances. Ties go to the earlier row."""
    cores, internal = np.zeros(len(labels)), np.zeros(len(labels), bool)
    names, sizes = np.unique(labels[labels != -1], return_counts=True)
    sparseness = []
    for name in names[sizes > 1]:
        rows = np.flatnonzero(labels == name)
        within = distances[np.ix_(rows, rows)]
        core = cores[rows] = core_distances(within, d)
        weights = np.maximum(within, np.maximum.outer(core, core))
        edges = prim(weights, first_least(core))
        inside = np.bincount(edges.ravel()) > 1
        internal[rows] = inside if inside.any() else True
        kept = inside[edges].all(axis=1)
        sparseness.append(weights[tuple((edges[kept] if kept.any() else edges).T)].max())
    reach = np.maximum(distances, np.maximum.outer(cores, cores))
    separation = np.array(
        [
            reach[np.ix_(internal & (labels == name), internal & (labels != name))].min()
            for name in names[sizes > 1]
        ]
    )
    return (separation - sparseness) / np.maximum(separation, sparseness)


def entropy(labels):
    return -sum(c / len(labels) * math.log(c / len(labels)) for c in Counter(labels).values())


def mutual_info(first, second):
    joint = list(zip(first, second, strict=True))
    return entropy(first) + entropy(second) - entropy(joint)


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


def gower(columns, w=None):
    """Gower's distances. A column of floats holds numbers, and any other holds categories."""
    total, weight = 0, 0
    for column, factor in zip(columns, np.ones(len(columns)) if w is None else w, strict=True):
        present = np.array([cell is not None and cell == cell for cell in column])
        if column.dtype.kind == "f":
            term = abs(column[:, None] - column) / (np.ptp(column[present]) or 1)
        else:
            term = column[:, None] != column
        both = present[:, None] & present
        total, weight = total + factor * np.where(both, term, 0), weight + factor * both
    return total / weight
