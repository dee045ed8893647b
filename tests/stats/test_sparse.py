"""Sparse rows give what their dense form gives."""

import numpy as np
import plain
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import clusterval as cv
from clusterval._backend import prepare
from clusterval._inputs import data as metric_data
from clusterval._inputs.metrics import DISTANCES
from clusterval._inputs.noise import Noise
from clusterval._runtime.threads import Runner
from clusterval._stats import sparse_moments
from clusterval._stats.distances import select

DENSE_ONLY = ("precomputed", "haversine", "mahalanobis", "jensenshannon", "gower")
CASES = [(name, {}) for name in DISTANCES if name not in DENSE_ONLY]
CASES += [("minkowski", {"p": p}) for p in (0.7, 3, 200)]
each_case = pytest.mark.parametrize(("metric", "options"), CASES, ids=str)


@pytest.fixture(autouse=True)
def never_dense(monkeypatch):
    for name in "CELLS_PER_VALUE", "SMALL_BLOCK", "DENSE_BLOCK":
        monkeypatch.setattr(metric_data, name, 0)
    monkeypatch.setattr(select, "scan_cost", lambda rows, k: 0 if k < 30 else np.inf)


def documents(n, d, k, seed=0):
    """A few features that most rows have, many that few have, and one full row."""
    rng = np.random.default_rng(seed)
    X, labels = plain.gaussians(n, d, k, seed)
    is_stored = rng.random((n, d)) < 0.04 + 0.8 / np.arange(1, d + 1)
    is_stored[np.arange(n), rng.integers(d, size=n)] = is_stored[1] = True
    return np.round(X * 4 + 0.5) * is_stored + is_stored / 3, labels


def assert_like_dense(X, labels, **keywords):
    want, found = (
        cv.silhouette(form(X), labels, **keywords) for form in (np.array, sparse.csr_array)
    )
    assert_allclose(found.values, want.values, rtol=0, atol=1e-10)
    for name in "ab":
        floor = 1e-12 * np.nanmax(want.b)
        assert_allclose(getattr(found, name), getattr(want, name), rtol=1e-9, atol=floor)


@each_case
@pytest.mark.parametrize(("n", "d", "k"), [(12, 9, 2), (150, 70, 11), (300, 40, 100)])
def test_silhouette(metric, options, n, d, k, isa):
    assert_like_dense(*documents(n, d, k), metric=metric, **options)


@each_case
def test_weights_and_noise_in_blocks(metric, options, always_plan):
    X, labels = documents(1700, 30, 2)
    labels[::11], X[::22], X[11] = -1, 0, 1e300
    keywords = {"noise": "exclude", "sample_weight": np.arange(1700) % 7, **options}
    assert_like_dense(X, labels, metric=metric, **keywords)
    want, found = (
        cv.silhouette_score(
            form(X), labels, metric=metric, sample_size=9, random_state=0, **keywords
        )
        for form in (np.array, sparse.csr_array)
    )
    assert found == pytest.approx(want, abs=1e-10)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_weighted_minkowski_of_order_under_one(offset, isa):
    X, labels = documents(150, 70, 11)
    X[labels == 0, 40:60] += offset
    assert_like_dense(X, labels, metric="minkowski", p=0.5, w=np.arange(70) % 5 / 3)


def cancelling(where):
    """Small differences beside large values: in every row, or in a few clusters only."""
    X, labels = documents(200, 40, 16)
    if where == "everywhere":
        X[:, 20] += 1e9
    else:
        X[:, 20:28] += 1e5 * (labels[:, None] // 2 == np.arange(8))
    return X, labels


@each_case
@pytest.mark.parametrize("where", ["everywhere", "in pairs of clusters"])
def test_large_values_do_not_cancel(metric, options, where):
    X, labels = cancelling(where)
    if metric in ("cosine", "correlation"):
        X = np.minimum(X, 1e5)  # Keeps the angles above 1e-5.
    assert_like_dense(X, labels, metric=metric, **options)


@pytest.mark.parametrize(
    "metric", ["euclidean", "sqeuclidean", "manhattan", "cosine", "correlation"]
)
def test_clusters_of_one_repeated_row(metric):
    rows, labels = documents(8, 40, 2)[0], np.arange(90) % 9
    values = cv.silhouette_samples(sparse.csr_array(rows[labels % 8]), labels, metric=metric)
    assert_allclose(values, labels % 8 > 0, rtol=0, atol=1e-14)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "chebyshev"])
def test_feature_weights(metric):
    assert_like_dense(*documents(60, 30, 3), metric=metric, w=np.arange(1, 31) / 7)


@pytest.mark.parametrize("data", [documents(90, 50, 30), cancelling("everywhere"), cancelling("")])
@pytest.mark.parametrize("weighted", [False, True])
def test_moments(data, weighted, isa):
    X, labels = data
    rows, keywords = sparse.csc_matrix(X), {}
    if weighted:
        keywords = {"sample_weight": np.arange(len(X)) % 3}
    for score, options in [
        (cv.calinski_harabasz_score, {}),
        *((cv.davies_bouldin_score, {"q": q}) for q in (1, 2, 3)),
    ]:
        want = score(X, labels, **keywords, **options)
        assert score(rows, labels, **keywords, **options) == pytest.approx(want, rel=1e-10)
    want, found = cv.dispersion(X, labels, **keywords), cv.dispersion(rows, labels, **keywords)
    assert (found.within, found.between) == pytest.approx((want.within, want.between), rel=1e-10)
    assert_allclose(found.centroids, want.centroids, rtol=1e-13, atol=1e-13)


@pytest.mark.parametrize("data", [documents(90, 50, 30), cancelling("everywhere"), cancelling("")])
def test_rivals_from_sparse_centroids(data, monkeypatch):
    monkeypatch.setattr(sparse_moments, "MAX_DISTANCES", 10)
    with Runner() as runner:
        dense, thin = (
            prepare("davies_bouldin", form(data[0]), data[1], runner, Noise()).moments()
            for form in (np.array, sparse.csr_array)
        )
        assert_allclose(*(each.rivals(each.mean_radius, runner) for each in (thin, dense)))


def test_conventions():
    labels = np.arange(40) % 8
    X = sparse.csr_array(np.eye(8)[labels] / 3)
    assert cv.calinski_harabasz_score(X, labels) == np.inf
    assert cv.davies_bouldin_score(X, labels) == 0
    assert cv.davies_bouldin_score(X, np.arange(40) // 8) == np.inf
    empty = sparse.csr_array((40, 9))
    assert cv.silhouette_score(empty, labels) == 0
    for score in cv.calinski_harabasz_score, cv.davies_bouldin_score:
        with pytest.warns(cv.ConventionWarning):
            assert np.isnan(score(empty, labels))


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("dtype", ["bool", "int8", "float32"])
@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.coo_matrix])
def test_formats(form, dtype, kind):
    X, labels = documents(30, 20, 3)
    X = X.astype(dtype)
    found = cv.silhouette_samples(kind(X).asformat(form), labels)
    assert_allclose(found, plain.silhouettes(X, labels), rtol=0, atol=1e-10)


@pytest.mark.parametrize("metric", ["euclidean", "hamming", "jaccard", "cosine"])
def test_duplicates_zeros_and_disorder_are_left_as_they_are(metric):
    rng, labels = np.random.default_rng(0), np.arange(30) % 3
    arrays = rng.integers(-2, 3, 240) * 1.0, rng.integers(40, size=240), np.arange(31) * 8
    X = sparse.csr_array(tuple(array.copy() for array in arrays), shape=(30, 40))
    found = cv.silhouette_samples(X, labels, metric=metric)
    for kept, original in zip((X.data, X.indices, X.indptr), arrays, strict=True):
        assert_array_equal(kept, original)
    want = cv.silhouette_samples(X.toarray(), labels, metric=metric)
    assert_allclose(found, want, rtol=0, atol=1e-10)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_unused_columns_cost_nothing(metric):
    X, labels = documents(40, 30, 3)
    narrow = sparse.csr_array(X)
    columns = narrow.indices.astype(np.int64) * 2**35
    wide = sparse.csr_array((narrow.data, columns, narrow.indptr), shape=(40, 2**40))
    assert cv.silhouette_score(wide, labels, metric=metric) == pytest.approx(
        cv.silhouette_score(X, labels, metric=metric), abs=1e-10
    )
    assert cv.davies_bouldin_score(wide, labels) == pytest.approx(plain.davies_bouldin(X, labels))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_threads_change_no_bit(metric, many_cores):
    X, labels = documents(2000, 200, 3)
    X = sparse.csr_array(X)
    assert_array_equal(*(cv.silhouette_samples(X, labels, metric=metric, n_jobs=j) for j in (1, 5)))


def test_a_function_gets_sparse_rows():
    X, labels = documents(12, 9, 2)
    found = cv.silhouette_samples(
        sparse.csr_array(X), labels, metric=lambda p, q: abs((p - q).toarray()).sum()
    )
    assert_allclose(found, plain.silhouettes(X, labels, "cityblock"), rtol=0, atol=1e-10)


def test_dense_methods_take_a_bounded_block(monkeypatch):
    X, labels = documents(90, 9, 2)
    with pytest.raises(ValueError, match="toarray"):
        cv.silhouette_score(sparse.csr_array(X), labels, metric="mahalanobis")
    monkeypatch.setattr(metric_data, "DENSE_BLOCK", X.size)
    assert_like_dense(X, labels, metric="mahalanobis")


@pytest.mark.parametrize(
    ("value", "metric", "message"),
    [
        (np.nan, "euclidean", "NaN .first at row 7, column 0"),
        (np.inf, "cosine", "infinity .first at row 7"),
        (0, "cosine", "row 7 of X is all zero"),
        (0.1, "correlation", "row 7 of X is constant"),
        (1e308, "euclidean", "placeholder"),
        (1j, "euclidean", "real numbers"),
    ],
)
def test_refusals(value, metric, message):
    X, labels = documents(20, 9, 3)
    X = X.astype(type(value * 1.0))
    X[7] = value
    with pytest.raises(ValueError, match=message):
        cv.silhouette_score(sparse.csr_array(X), labels, metric=metric)
