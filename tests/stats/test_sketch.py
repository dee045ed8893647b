"""With `tol=`, 99% of the points are within it, and the result says how near they were."""

import numpy as np
import plain
import pytest
from scipy import sparse

import clusterval as cv

N, TOL = 24_000, 5e-3


def hard_case(kind):
    rng = np.random.default_rng(0)
    X, labels = plain.gaussians(N, {"flat": 2, "wide": 60}.get(kind, 6), 5)
    if kind == "heavy tails":
        X = X + rng.standard_t(2, X.shape)
    elif kind == "small clusters":
        labels[:3000] = 5 + np.arange(3000) // 300
        labels[:5] = 20 + np.arange(5) // 2
        X[:3000] *= 1 + rng.exponential(size=(3000, 1))
    elif kind == "two lumps each":
        X += 15 * (rng.random((N, 1)) < 0.1)
    elif kind == "far away":
        X = (X + 1e4).astype("f4")
    elif kind == "repeats":
        X = X[rng.integers(50, size=N)] + (rng.random((N, 1)) < 0.5) * rng.random(X.shape)
    return X, labels


def assert_within(found, exact, tol=TOL):
    errors = np.abs(found.values - exact.values)
    np.testing.assert_array_equal(np.isnan(found.values), np.isnan(exact.values))
    assert not found.exact
    assert np.nanquantile(errors, 0.99) <= found.error + 1e-5
    assert found.error <= tol
    assert abs(found.score - exact.score) <= tol


KINDS = ["flat", "wide", "heavy tails", "small clusters", "two lumps each", "far away", "repeats"]


@pytest.mark.parametrize("kind", KINDS)
def test_values_are_within_the_stated_error(kind, isa):
    X, labels = hard_case(kind)
    found, exact = cv.silhouette(X, labels, tol=TOL, rng=0), cv.silhouette(X, labels)
    assert_within(found, exact)
    assert np.abs(found.clusters.mean - exact.clusters.mean).max() <= TOL
    assert np.mean(found.neighbor == exact.neighbor) > 0.9 or kind == "repeats"
    assert "approximate" in repr(found)
    assert (exact.exact, exact.error) == (True, 0)


@pytest.mark.parametrize("metric", ["chebyshev", "canberra", "mahalanobis", "manhattan", "sparse"])
def test_other_distances(metric):
    X, labels = plain.gaussians(10_000, 3, 4)
    if metric == "sparse":
        words = sparse.random(10_000, 2000, 0.01, random_state=0)
        X, metric = sparse.hstack([X / 2, words], "csr"), "euclidean"
    found = cv.silhouette(X, labels, metric=metric, tol=0.03, rng=0)
    exact = cv.silhouette(X, labels, metric=metric)
    if metric == "manhattan":  # It needs no pairs.
        assert found.exact
        np.testing.assert_array_equal(found.values, exact.values)
    else:
        assert_within(found, exact, 0.03)


def test_weights_and_noise():
    X, labels = hard_case("two lumps each")
    options = {"sample_weight": np.where(X[:, 0] > 2, 40, np.arange(N) % 3), "noise": "exclude"}
    found = cv.silhouette(X, labels - 1, tol=TOL, rng=0, **options)
    assert_within(found, cv.silhouette(X, labels - 1, **options))


@pytest.mark.parametrize(("n", "tol"), [(500, 0.1), (8000, 1e-9)])
def test_exact_when_that_is_cheaper(n, tol):
    X, labels = plain.gaussians(n, 5, 4)
    found = cv.silhouette(X, labels, tol=tol)
    assert (found.exact, found.error) == (True, 0)
    np.testing.assert_array_equal(found.values, cv.silhouette_samples(X, labels))


def test_a_seed_fixes_the_values_on_any_thread_count(many_cores):
    X, labels = hard_case("small clusters")
    first, second, other = (
        cv.silhouette_samples(X, labels, tol=TOL, rng=seed, n_jobs=n)
        for seed, n in [(1, 1), (1, 5), (2, 1)]
    )
    np.testing.assert_array_equal(first, second)
    assert (first != other).any()


@pytest.mark.parametrize("tol", [0, -1, np.nan, "0.1"])
def test_bad_tolerance(tol):
    with pytest.raises(ValueError, match="tol must be"):
        cv.silhouette([0, 1, 5, 6], [0, 0, 1, 1], tol=tol)


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
def test_the_mean_of_a_large_sample_is_that_of_its_exact_values(metric):
    X, labels = plain.gaussians(40_000, 24, 5)
    values = cv.silhouette_samples(X, labels, metric=metric)
    options = {"metric": metric, "sample_size": 20_000}
    errors = [cv.silhouette_score(X, labels, random_state=s, **options) for s in range(8)]
    errors = np.array(errors) - values.mean()
    assert np.sqrt(np.mean(errors**2)) < 1.5 * values.std() / np.sqrt(20_000)


def test_equal_labelings_get_equal_scores_and_say_that_they_are_approximate():
    X, labels = plain.gaussians(20_000, 6, 3)
    result = cv.compare(X, dict.fromkeys("abc", labels), by="silhouette", tol=0.01, rng=0)
    alone = cv.evaluate(X, labels, tol=0.01, rng=0)
    assert (result.best, result.ranks["silhouette"]) == ("a", {"a": 1, "b": 1, "c": 1})
    assert result.reports["c"].scores["silhouette"] == alone.scores["silhouette"]
    assert 0 < alone.to_dict()["silhouette_error"] <= 0.01
    assert any(note.startswith("The silhouettes are approximate") for note in alone.notes)


def test_few_distinct_rows_are_scored_exactly():
    X, labels = plain.gaussians(300, 4, 3)
    rows = np.random.default_rng(0).integers(300, size=50_000)
    result = cv.silhouette(X[rows], labels[rows], tol=0.01)
    assert result.exact
    assert np.array_equal(result.values, cv.silhouette_samples(X[rows], labels[rows]))


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (cv.silhouette, {"tol": 0.1, "rng": -1}, "rng must be"),
        (cv.silhouette, {"tol": 0.1, "rng": "a"}, "rng must be"),
        (cv.silhouette, {"tol": True}, "tol must be"),
        (cv.silhouette_score, {"tol": 0.1}, "call estimate_silhouette"),
    ],
)
def test_bad_options(function, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        function([0, 1, 5, 6], [0, 0, 1, 1], **options)
