"""Stability and prediction strength, against their definitions."""

import itertools
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

import clusterval as cv

cluster = pytest.importorskip("sklearn.cluster")

BLOBS = np.random.default_rng(0).normal(size=(90, 3)) + 12 * np.eye(3).repeat(30, axis=0)
# Each row of LINE is its own number, so a clusterer can tell which rows it was given.
LINE = np.arange(40.0)[:, None]


def erratic(X):
    """Thirds by rank, with noise and with a cluster of one that many resamples lack."""
    rows = X[:, 0].astype(int)
    labels = np.where((rows + len(X)) % 9 == 0, -1, np.arange(len(X)) * 3 // len(X))
    return np.where(rows == 20, 7, labels)


@pytest.mark.parametrize("options", [{"method": "bootstrap"}, {"fraction": 0.6}])
def test_stability_follows_its_definition(options):
    draws = []

    def recording(X):
        draws.append(X[:, 0].astype(int))
        return erratic(X)

    result = cv.stability(LINE, recording, n_resamples=12, rng=0, n_jobs=1, **options)
    old, jaccard, ari, rates = erratic(LINE), [], [], [[] for _ in LINE]
    for rows in draws[1:]:
        assert len(set(rows)) == len(rows) == (24 if "fraction" in options else len(rows))
        new = erratic(LINE[rows])
        groups = [set(rows[new == label]) for label in set(new) - {-1}]
        new = np.where(new < 0, 100 + rows, new)
        olds = [set(rows[old[rows] == label]) for label in (0, 1, 2, 7)]
        jaccard.append([max(len(a & b) / len(a | b) for b in groups) for a in olds])
        ari.append(cv.adjusted_rand_score(np.where(old[rows] < 0, 100 + rows, old[rows]), new))
        for row, label in zip(rows, new, strict=True):
            mates = (old[rows] == old[row]) & (rows != row)
            if old[row] >= 0 and mates.any():
                rates[row].append((new[mates] == label).mean())
    assert result.names.tolist() == [0, 1, 2, 7]
    assert np.array_equal(result.labels, old)
    assert_allclose(result.jaccard, np.mean(jaccard, axis=0))
    assert_allclose(result.ari, ari)
    assert_allclose(result.coassignment, [np.mean(rate) if rate else np.nan for rate in rates])
    json.dumps(result.to_dict(), allow_nan=False)


def test_coassignment_when_clusters_are_few():
    def halving(X):
        return X[:, 0].astype(int) // (10 if len(X) < 40 else 20)

    result = cv.stability(LINE, halving, 300, method="subsample", rng=0)
    assert_allclose(result.coassignment, 9 / 19, atol=0.04)


def test_real_clusters_are_stable_and_extra_ones_are_not():
    right = cv.stability(BLOBS, cluster.AgglomerativeClustering(3), n_resamples=10, rng=0)
    assert (right.jaccard == 1).all()
    assert (right.coassignment == 1).all()
    wrong = cv.stability(BLOBS, cluster.KMeans(8), n_resamples=10, rng=0)
    assert "Doubtful" in repr(wrong)


def test_the_clusters_are_the_users_own():
    names = np.repeat(["half of c", "c", "a", "b"], [15, 15, 30, 30])
    result = cv.stability(BLOBS, cluster.AgglomerativeClustering(3), 20, labels=names, rng=0)
    assert result.names.tolist() == ["a", "b", "c", "half of c"]
    assert_allclose(result.jaccard, [1, 1, 0.5, 0.5], atol=0.06)
    with pytest.raises(ValueError, match="labels has 89"):
        cv.stability(BLOBS, cluster.KMeans(3), labels=names[1:])


def test_noise_recovers_no_cluster():
    def only_when_whole(X):
        return np.where(X[:, 0] < 38, 0, 1 if X[-2, 0] == 38 else -1)

    result = cv.stability(LINE, only_when_whole, 400, method="bootstrap", rng=0)
    assert result.jaccard[1] == pytest.approx(0.637**2, abs=0.07)


def test_a_clusterer_that_goes_by_density_keeps_most_of_the_rows():
    result = cv.stability(BLOBS, cluster.DBSCAN(5, min_samples=22), 20, rng=0)
    assert result.jaccard.min() == 1
    assert "subsample, 90% of the rows" in repr(result)
    assert "bootstrap, 63% of the rows" in repr(cv.stability(BLOBS, cluster.KMeans(3), 2))


def test_a_precomputed_matrix_is_resampled_both_ways():
    features = cluster.AgglomerativeClustering(5, linkage="average")
    pairs = cluster.AgglomerativeClustering(5, linkage="average", metric="precomputed")
    expected = cv.stability(BLOBS, features, 5, rng=0).ari
    distances = cdist(BLOBS, BLOBS)
    assert_allclose(cv.stability(distances, pairs, 5, rng=0).ari, expected)
    as_function = cv.stability(
        distances, pairs.fit_predict, 5, method="bootstrap", precomputed=True, rng=0
    )
    assert_allclose(as_function.ari, expected)


def test_bad_arguments():
    with pytest.raises(ValueError, match="every row noise"):
        cv.stability(BLOBS, cluster.DBSCAN(eps=1e-3))
    with pytest.raises(ValueError, match="method must be"):
        cv.stability(LINE, erratic, method="jitter")
    with pytest.raises(ValueError, match="between 0 and 1"):
        cv.stability(LINE, erratic, method="subsample", fraction=50)
    with pytest.raises(ValueError, match="square"):
        cv.stability(BLOBS, erratic, precomputed=True)
    with pytest.raises(ValueError, match="20 rows in half of X"):
        cv.prediction_strength(LINE, ks=[20])


def test_prediction_strength_follows_its_definition():
    calls = []

    def recording(X, k):
        calls.append((X, X[:, 0].argsort().argsort() * k // len(X)))
        return calls[-1][1]

    X = np.random.default_rng(0).normal(size=(41, 2)) + 1e9
    result = cv.prediction_strength(X, recording, ks=[1, 3], n_splits=4, rng=0, n_jobs=1)
    weakest = []
    for halves in zip(calls[::2], calls[1::2], strict=True):
        assert sorted(np.vstack([half for half, _ in halves])[:, 0]) == sorted(X[:, 0])
        for (train, known), (test, found) in itertools.permutations(halves):
            guess = cdist(test, [train[known == c].mean(axis=0) for c in range(3)]).argmin(axis=1)
            pairs = [itertools.combinations(guess[found == c], 2) for c in range(3)]
            weakest.append(min(np.mean([a == b for a, b in within]) for within in pairs))
    assert_allclose(result.strength, [1, np.mean(weakest)])


@pytest.mark.parametrize("clusterer", [cluster.KMeans(n_init=2), cluster.AgglomerativeClustering()])
def test_prediction_strength_finds_blobs(clusterer):
    result = cv.prediction_strength(BLOBS, clusterer, ks=range(1, 6), n_splits=4, rng=0)
    assert (result.best_k, result.strength[2]) == (3, 1)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["best_k"] == 3


def test_fewer_clusters_than_k_earn_k_nothing():
    result = cv.prediction_strength(BLOBS, lambda X, k: X.argmax(axis=1), n_splits=2, rng=0)
    assert result.best_k == 3


def test_few_rows_of_noise_are_not_taken_for_many_clusters():
    X = np.random.default_rng(0).random((20, 2))
    result = cv.prediction_strength(X, cluster.KMeans(n_init=1), n_splits=10, rng=0)
    assert (result.best_k, result.ks.max()) == (1, 5)


def test_strength_says_when_smaller_k_were_not_tried():
    result = cv.prediction_strength(
        BLOBS, cluster.AgglomerativeClustering(), [7], n_splits=2, rng=0
    )
    assert "none below 7 was tried" in result.notes[0]
