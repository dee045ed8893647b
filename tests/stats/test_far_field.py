"""The far field keeps the accuracy contract of the direct kernel, on any shape of cluster."""

import numpy as np
import plain
import pytest
from scipy.spatial.distance import cdist

import clusterval as cv
from clusterval._stats.distances import far_field

N = 12_000


@pytest.fixture(autouse=True)
def waves(monkeypatch):
    """Small clusters take the far field too. Returns the rows in each wave that did."""
    seen, add_wave = [], far_field.FarFieldMeasurer._add_wave

    def spy(self, row_ids, blocks, sums):
        queries = blocks["query_stop"] - blocks["query_start"]
        seen.append((queries + blocks["target_stop"] - blocks["target_start"]).sum())
        add_wave(self, row_ids, blocks, sums)

    monkeypatch.setattr(far_field.FarFieldMeasurer, "_add_wave", spy)
    monkeypatch.setattr(
        far_field, "EQUIVALENT_TARGETS", dict.fromkeys(far_field.EQUIVALENT_TARGETS, 50)
    )
    monkeypatch.setattr(far_field, "LEAST_QUERIES", 20)
    return seen


def shaped(kind, d, n=N):
    rng = np.random.default_rng(0)
    X, labels = plain.gaussians(n, d, 3)
    if kind == "heavy tails":
        X = X + rng.standard_t(1.1, (n, d))
    elif kind == "clumps":
        X = X[rng.integers(40, size=n)] + 10.0 ** rng.integers(-6, 0, (n, 1)) * rng.normal(
            size=(n, d)
        )
    elif kind == "far and thin":
        X = X * [1, 1e-4, 1e-2][:d] + 3000
    elif kind == "a line":
        X = X[:, :1] * [1, 2, 0][:d]
    elif kind == "a grid":
        X = np.round(X * 12)
    elif kind == "one point":
        X[labels == 0] = 1
    elif kind == "nested scales":
        X = X * 0.5 ** rng.integers(60, size=(n, 1))
    elif kind == "shuffled":
        labels = rng.permutation(labels)
    return X, labels


def assert_exact(result, X, labels, weights=None):
    """On some of the rows, against the definition."""
    rows, weights = np.arange(0, len(X), 40), np.ones(len(X)) if weights is None else weights
    rows = rows[(labels[rows] >= 0) & (weights[rows] > 0)]
    members = (labels[:, None] == np.arange(3)) * weights[:, None]
    sums, sizes = cdist(X[rows].astype(float), X.astype(float)) @ members, members.sum(axis=0)
    is_own = labels[rows, None] == np.arange(3)
    a, b = (sums / (sizes - 1))[is_own], np.where(is_own, np.inf, sums / sizes).min(axis=1)
    tolerance = plain.TOLERANCE[X.dtype.name]
    np.testing.assert_allclose(result.a[rows], a, rtol=tolerance / 2)
    np.testing.assert_allclose(result.b[rows], b, rtol=tolerance / 2)
    np.testing.assert_allclose(result.values[rows], (b - a) / np.maximum(a, b), 0, tolerance)
    assert result.exact


KINDS = [
    "blobs", "heavy tails", "clumps", "far and thin", "a line", "a grid", "one point",
    "nested scales", "shuffled",
]  # fmt: skip


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("d", [2, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_against_the_definition(kind, d, dtype, isa, waves):
    X, labels = shaped(kind, d)
    assert_exact(cv.silhouette(X.astype(dtype), labels), X.astype(dtype), labels)
    assert waves


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_trees_deep_enough_to_have_grids_in_three_dimensions(dtype):
    X, labels = shaped("blobs", 3, 90_000)
    labels[1500:] = 0
    X[::3] += 12
    result = cv.silhouette(X := X.astype(dtype), labels)
    rows = np.flatnonzero(labels == 0)[::300]
    sums = cdist(X[rows].astype(float), X[labels == 0].astype(float)).sum(axis=1)
    expected = sums / (np.count_nonzero(labels == 0) - 1)
    np.testing.assert_allclose(result.a[rows], expected, rtol=plain.TOLERANCE[dtype] / 2)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_weights_noise_and_extreme_units(scale, waves, monkeypatch):
    monkeypatch.setattr(far_field, "WAVE_ROWS", 1)
    X, labels = shaped("heavy tails", 2)
    labels[::7], weights = -1, np.random.default_rng(0).integers(4, size=N) ** 8
    result = cv.silhouette(X * scale, labels, noise="exclude", sample_weight=weights)
    assert_exact(result, X * scale, labels, weights)
    assert len(waves) > 1


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_cluster_too_large_for_a_wave_is_measured_in_parts(dtype, weighted, waves, monkeypatch):
    monkeypatch.setattr(far_field, "WAVE_ROWS", 0)
    X, labels = shaped("heavy tails", 2)
    X, labels[N // 10 :] = X.astype(dtype), 0
    weights = (np.arange(N) < N // 2) * 3 if weighted else None  # A part must not weigh nothing.
    assert_exact(cv.silhouette(X, labels, sample_weight=weights), X, labels, weights)
    assert len(waves) > 2
    assert max(waves) <= N // 2


def test_the_same_bits_on_any_number_of_threads(many_cores):
    X, labels = shaped("clumps", 2, 60_000)
    one, many = (cv.silhouette_samples(X, labels, n_jobs=n) for n in (1, 5))
    np.testing.assert_array_equal(one, many)


@pytest.mark.parametrize(("d", "metric"), [(4, "euclidean"), (2, "chebyshev")])
def test_other_spaces_are_measured_directly(d, metric, waves):
    cv.silhouette_score(*plain.gaussians(2000, d, 3), metric=metric)
    assert not waves
