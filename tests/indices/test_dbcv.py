"""DBCV against its definition, its conventions, and what the manual says of cluster shapes."""

import json

import numpy as np
import plain
import pytest
from scipy.spatial.distance import cdist, pdist, squareform

import clusterval as cv
from clusterval._inputs.points import Points
from clusterval._kernels.arguments import Groups
from clusterval._runtime.machine import kernels
from clusterval._runtime.threads import Runner


def check(X, labels, metric="sqeuclidean"):
    result = cv.dbcv(X, labels, metric=metric)
    np.testing.assert_allclose(
        result.values, plain.validities(X, labels, metric), rtol=0, atol=1e-10
    )
    assert result.score == pytest.approx(result.values @ result.sizes / len(X), abs=1e-14)


@pytest.mark.parametrize(
    ("n", "d", "k"),
    [(1100, 1, 2), (1500, 2, 2), (900, 3, 9), (1200, 17, 2), (500, 2, 200), (500, 9, 250)],
)
def test_definition(isa, n, d, k):
    check(*plain.gaussians(n, d, k, seed=d, gap=6))


@pytest.mark.parametrize("d", [384, 4096])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_high_dimension(isa, d, dtype):
    X, labels = plain.gaussians(120, d, 3, gap=10)
    check(X.astype(dtype), labels)


@pytest.mark.parametrize("n_values", [1, 40, 10**9])
def test_large_clusters_are_sorted_by_their_coordinates(n_values):
    X = np.random.default_rng(0).integers(n_values, size=(150_000, 2)).astype(float)
    groups = Groups(np.arange(len(X)), np.array([0, len(X)]))
    found = Runner().run(kernels("extremes").Sort(Points(X), groups)).order
    np.testing.assert_array_equal(found, np.lexsort(X.T[::-1]))


@pytest.mark.parametrize("metric", ["sqeuclidean", "cityblock"])
def test_a_frontier_too_large_to_keep_as_panels(metric):
    X, pieces = plain.gaussians(170, 20_000, 10, gap=30)
    check(X, np.minimum(pieces, 1), metric)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "cosine", "correlation"])
@pytest.mark.parametrize("d", [3, 20])
def test_metrics(isa, metric, d):
    check(*plain.gaussians(400, d, 4), metric)


@pytest.mark.parametrize("seed", range(12))
def test_uneven_clusters_in_several_pieces(seed):
    rng = np.random.default_rng(seed)
    X, pieces = plain.gaussians(900, rng.integers(1, 12), 40, seed, gap=3 + 4 * seed)
    check(X, np.where(rng.random(900) < 0.1, -1, rng.zipf(1.7, 40)[pieces]))


@pytest.mark.parametrize("d", [2, 10])
def test_ties_and_duplicates_in_any_order_and_unit(isa, d):
    X, labels = plain.gaussians(700, d, 3, gap=5)
    X = np.round(X * 4 / d)
    check(X, labels)
    order, score = np.random.default_rng(0).permutation(700), cv.dbcv_score(X, labels)
    assert cv.dbcv_score(X[order], labels[order]) == score
    assert cv.dbcv_score(X * 0.1 + 3, 7 - labels) == pytest.approx(score, abs=1e-11)


def test_rows_that_differ_only_in_late_features():
    X, labels = plain.gaussians(300, 3, 2)
    check(np.c_[np.zeros((300, 70)), np.round(X)], labels)


def given(distances, labels, d, **options):
    return cv.dbcv(distances, labels, metric="precomputed", dimension=d, **options).values


@pytest.mark.parametrize(("n", "d", "k"), [(900, 2, 2), (500, 7, 9), (300, 3, 120), (90, 400, 3)])
def test_precomputed(isa, n, d, k):
    X, labels = plain.gaussians(n, d, k, gap=6)
    distances, keys = cdist(X, X, "chebyshev"), np.zeros(n)
    for name in range(k):
        within = distances[np.ix_(labels == name, labels == name)]
        keys[labels == name] = plain.core_distances(within, d) + within.mean(axis=1)
    labels[labels == (k - 1 if k > 2 else k)] = -1
    order = keys.argsort(kind="stable")
    expected = plain.validities_in_order(distances[np.ix_(order, order)], labels[order], d)
    condensed = squareform(distances)
    distances[labels == -1] = np.nan  # Noise is never read.
    for matrix in distances, condensed:
        np.testing.assert_allclose(given(matrix, labels, d), expected, rtol=0, atol=1e-10)


def test_precomputed_equals_features_where_no_tie_matters():
    X, labels = [[0], [1], [5], [7], [90]], [0, 0, 1, 1, -1]
    assert given(pdist(X, "sqeuclidean"), labels, 1).tolist() == cv.dbcv(X, labels).values.tolist()


def test_precomputed_in_any_order_unit_and_type():
    X, labels = plain.gaussians(500, 6, 3, gap=5)
    distances = cdist(np.round(X), np.round(X), "cityblock")
    expected, order = given(distances, labels, 6), np.random.default_rng(0).permutation(500)
    assert given(distances[np.ix_(order, order)], labels[order], 6) == pytest.approx(expected)
    for factor in 1e-300, 0.1, 1.7e308 / distances.max():
        assert given(distances * factor, labels, 6) == pytest.approx(expected)
    for dtype in "u1", ">i4", "f2", "f4", ">f8":
        assert given(distances.astype(dtype, order="F"), labels, 6) == pytest.approx(expected)


def test_precomputed_needs_the_dimension():
    X, labels = plain.gaussians(60, 3, 3)
    with pytest.raises(cv.UndefinedScoreError, match="pass it as dimension"):
        cv.dbcv_score(pdist(X), labels, metric="precomputed")
    for dimension in 0, 2.5, "3", 2**31:
        with pytest.raises(ValueError, match="dimension must be"):
            given(pdist(X), labels, dimension)
    with pytest.raises(TypeError, match="'dimension'"):
        cv.dbcv_score(X, labels, dimension=3)
    options = {"indices": ["dunn", "dbcv"], "metric": "precomputed"}
    assert "pass it as dimension" in cv.evaluate(pdist(X), labels, **options).notes[0]
    expected = cv.dbcv_score(pdist(X), labels, metric="precomputed", dimension=3)
    assert cv.evaluate(pdist(X), labels, **options, dimension=3).scores["dbcv"] == expected


def test_cosine_ignores_the_length_of_each_row():
    X, labels = plain.gaussians(300, 3, 3, gap=5)
    X = abs(np.round(X)) + 1
    stretched = X * np.random.default_rng(0).uniform(0.1, 9, (300, 1))
    assert cv.dbcv_score(stretched, labels, metric="cosine") == pytest.approx(
        cv.dbcv_score(X, labels, metric="cosine"), abs=1e-10
    )


def test_noise_and_singletons_count_in_n():
    X, labels = plain.gaussians(100, 3, 3, gap=9)
    alone = cv.dbcv_score(X[20:], labels[20:])
    labels[:20] = [*[-1] * 15, *range(10, 15)]
    result = cv.dbcv(X, labels)
    assert result.score == pytest.approx(alone * 0.8)
    assert (result.names.tolist(), result.coverage) == ([0, 1, 2], 0.8)
    assert "5 here" in result.notes[0]
    for noise in ("exclude", "singletons"):
        assert cv.dbcv_score(X, labels, noise=noise) == result.score
    assert cv.dbcv_score(X, labels, noise="cluster") == cv.dbcv_score(X, labels + 1)


def test_repeated_points():
    assert cv.dbcv_score([1] * 40 + [2] * 40, np.arange(80) // 40) == 1
    with pytest.warns(cv.ConventionWarning, match="0/0"):
        assert cv.dbcv([1, 1, 1, 1, 5, 5], [0, 0, 1, 1, 2, 2]).values.tolist() == [0, 0, 1]


@pytest.mark.parametrize("labels", [[0, 0, 1, 2], [0, 0, -1, -1], [-1] * 4])
def test_fewer_than_two_real_clusters(labels):
    with pytest.raises(ValueError, match="labels has"):
        cv.dbcv_score([0, 1, 5, 7], labels)


def test_result():
    result = cv.dbcv([0, 1, 5, 7], ["b", "b", "a", "a"])
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["values"] == [0.75, 0.9375]
    assert repr(result).startswith("DBCV 0.8438")
    pytest.importorskip("pandas")
    assert result.to_frame().loc["b"].tolist() == [2, 0.9375]


def test_reports_use_the_default_distance():
    X, labels = plain.gaussians(200, 3, 4, gap=6)
    labels -= 1
    assert cv.evaluate(X, labels, indices=["dbcv"]).scores["dbcv"] == cv.dbcv_score(X, labels)
    report = cv.evaluate(X, labels, indices=["dbcv"], metric="cosine")
    assert report.scores["dbcv"] == cv.dbcv_score(X, labels, metric="cosine")


def test_threads_change_no_bit(many_cores):
    X, labels = plain.gaussians(4000, 20, 5)
    assert len({cv.dbcv(X, labels, n_jobs=n_jobs).values.tobytes() for n_jobs in (1, 2, 7)}) == 1


@pytest.mark.parametrize("options", [{}, {"metric": "euclidean"}, {"metric": "sqeuclidean"}])
def test_reports_agree_with_the_function(options):
    X, labels = plain.gaussians(90, 3, 3)
    expected = cv.dbcv_score(X, labels, **options)
    assert cv.evaluate(X, labels, indices="all", **options).scores["dbcv"] == expected
    assert (
        cv.compare(X, {"a": labels}, by="dbcv", **options).reports["a"].scores["dbcv"] == expected
    )
