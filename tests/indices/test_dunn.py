"""The Dunn index against its definition, on shapes that take each path of the search."""

import math

import numpy as np
import plain
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, squareform

import clusterval as cv


def dunn(X, labels, metric="euclidean", **options):
    distances = cdist(X, X, metric, **options)
    together = labels == labels[:, None]
    return distances[~together].min() / distances[together].max()


@pytest.mark.parametrize("d", [1, 2, 9, 130])
@pytest.mark.parametrize("k", [2, 12, 450])
def test_definition(isa, d, k):
    for gap in (0, 4, 40):
        X, labels = plain.gaussians(900, d, k, seed=d + k, gap=gap)
        assert cv.dunn_score(X, labels) == pytest.approx(dunn(X, labels), rel=1e-10)


@pytest.mark.parametrize("seed", range(30))
def test_uneven_sizes_and_heavy_tails(seed):
    rng = np.random.default_rng(seed)
    d = rng.integers(1, 12)
    labels = rng.zipf(1.6, 1200) % 60
    X = rng.standard_t(3, (1200, d)) * rng.lognormal(size=(60, d))[labels]
    X += rng.normal(size=(60, d))[labels] * 10.0 ** rng.integers(4)
    assert cv.dunn_score(X, labels) == pytest.approx(dunn(X, labels), rel=1e-10)


def test_concentric_rings(isa):
    angles, labels = np.random.default_rng(0).uniform(0, 7, 1500), np.arange(1500) % 3
    X = np.c_[np.cos(angles), np.sin(angles)] * (1 + labels[:, None])
    assert cv.dunn_score(X, labels) == pytest.approx(dunn(X, labels), rel=1e-10)


@pytest.mark.parametrize(
    "metric", ["sqeuclidean", "cosine", "correlation", "cityblock", "chebyshev", "hamming"]
)
def test_metrics(isa, metric):
    X, labels = plain.gaussians(700, 12, 3)
    X = np.round(X * 2)
    expected = dunn(X, labels, metric)
    assert cv.dunn_score(X, labels, metric=metric) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("k", [2, 12, 450])
def test_precomputed(isa, k):
    X, labels = plain.gaussians(900, 5, k, seed=k)
    distances, expected = cdist(X, X, "canberra"), dunn(X, labels, "canberra")
    for matrix in distances, distances.T, squareform(distances), distances.astype(">f8"):
        assert cv.dunn_score(matrix, labels, metric="precomputed") == expected


def test_a_precomputed_matrix_is_checked_except_for_its_noise():
    X, labels = plain.gaussians(50, 2, 3)
    distances = cdist(X, X)
    distances[7, 0] += 1
    with pytest.raises(ValueError, match="symmetric"):
        cv.dunn_score(distances, labels, metric="precomputed")
    labels[0] = -1
    found = cv.dunn_score(distances, labels, metric="precomputed", noise="exclude")
    assert found == dunn(X[1:], labels[1:])


def test_minkowski(isa):
    X, labels = plain.gaussians(200, 5, 3)
    expected = dunn(X, labels, "minkowski", p=3)
    assert cv.dunn_score(X, labels, metric="minkowski", p=3) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_tiny_gap_far_from_the_origin(isa, dtype):
    X, labels = plain.gaussians(600, 40, 2)
    X = (X + 1000).astype(dtype)
    X[labels.argmax()] = np.nextafter(X[labels.argmin()], np.inf)
    assert cv.dunn_score(X, labels) == pytest.approx(dunn(X, labels), rel=1e-10, abs=0)


def test_degenerate_cases():
    assert cv.dunn_score([0, 1, 1, 5], [0, 0, 1, 1]) == 0
    assert cv.dunn_score([0.1] * 700 + [0.3], [0] * 700 + [1]) == math.inf
    assert cv.dunn_score([[1, 3], [7, 21], [3, 1]], [0, 0, 1], metric="cosine") == math.inf
    with pytest.warns(cv.ConventionWarning, match="0/0"):
        assert math.isnan(cv.dunn_score([1, 1, 1, 4], [0, 0, 1, 2]))


def test_small_sparse_input():
    X, labels = plain.gaussians(80, 6, 3)
    assert cv.dunn_score(sparse.csr_array(X), labels) == cv.dunn_score(X, labels)


@pytest.mark.parametrize("score", [cv.dunn_score, cv.dbcv_score])
@pytest.mark.parametrize(("metric", "name"), [("canberra", "canberra"), (max, "function")])
def test_other_metrics_are_refused(score, metric, name):
    X, labels = plain.gaussians(20, 2, 2)
    with pytest.raises(ValueError, match=name):
        score(X, labels, metric=metric)


def test_feature_weights_are_refused():
    with pytest.raises(ValueError, match="weights"):
        cv.dunn_score(*plain.gaussians(20, 2, 2), w=[1, 2])


def test_threads_change_no_bit(many_cores):
    X, labels = plain.gaussians(4000, 20, 30)
    assert len({cv.dunn_score(X, labels, n_jobs=n_jobs) for n_jobs in (1, 2, 7)}) == 1
