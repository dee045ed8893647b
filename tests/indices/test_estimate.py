import json

import numpy as np
import plain
import pytest

import clusterval as cv
from clusterval._backend import prepare
from clusterval._indices.silhouette import silhouette_widths
from clusterval._inputs.noise import Noise
from clusterval._runtime.threads import Runner
from clusterval._stats.sampling import stratified_mean


def hard_case(kind, n=20_000, d=2):
    rng = np.random.default_rng(0)
    sizes = {
        "skewed sizes": 0.5 ** np.arange(14),
        "tiny clusters": np.ones(n // 4),
        "giant and dwarfs": np.r_[1000, 1000, np.ones(60) / 4],
    }.get(kind, np.ones(6))
    labels = rng.choice(len(sizes), n, p=sizes / sizes.sum())
    noise = rng.normal(size=(n, d))
    if kind == "heavy tails":
        noise = rng.standard_t(1.2, size=(n, d))
    elif kind == "outliers":
        noise[:12] *= 3000
    elif kind == "duplicates":
        noise *= rng.random((n, 1)) < 0.003
    return noise + rng.normal(size=(len(sizes), d))[labels] * 6 / d**0.25, labels


def coverage(X, labels, tol, seeds):
    """How often the interval holds the exact value. Rows are looked up, not measured again."""
    exact = cv.silhouette_score(X, labels)
    with Runner() as runner:
        statistics = prepare("silhouette", X, labels, runner, Noise())
        rows = statistics.population(silhouette_widths)
        sizes, rough_mean = rows.stratify(1000, np.random.default_rng(0))
        errors = rows.errors_at(np.arange(len(X)))
    assert np.abs(errors).max() <= rows.largest_error
    rngs = map(np.random.default_rng, range(seeds))
    found = [
        stratified_mean(sizes, errors.take, tol, 0.95, np.inf, rng, rows.largest_error)
        for rng in rngs
    ]
    assert all(interval.half_width <= tol for interval in found)
    return np.mean([abs(rough_mean + mean - exact) <= reach + 1e-10 for mean, reach in found])


KINDS = [
    "skewed sizes",
    "tiny clusters",
    "giant and dwarfs",
    "heavy tails",
    "outliers",
    "duplicates",
]


@pytest.mark.parametrize("kind", KINDS)
def test_interval_covers_the_exact_value(kind):
    assert coverage(*hard_case(kind), tol=2e-3, seeds=1000) >= 0.93


@pytest.mark.parametrize("metric", ["canberra", "seuclidean", "sparse"])
def test_rare_rows_that_the_rough_silhouette_misses(metric):
    from scipy.sparse import csr_array

    rng, labels = np.random.default_rng(0), np.arange(6000) % 3
    X = np.eye(3)[np.r_[(labels[:9] + 1) % 3, labels[9:]]] * 100 + 50 + rng.normal(size=(6000, 3))
    if metric == "sparse":
        X, metric = csr_array(X), "euclidean"
    else:
        X = np.c_[X, 1e9 + 1e4 * rng.normal(size=6000)]
    exact = cv.silhouette_score(X, labels, metric=metric)
    found = [cv.estimate_silhouette(X, labels, metric=metric, tol=1e-2, rng=s) for s in range(30)]
    assert sum(one.low <= exact <= one.high and not one.exact for one in found) >= 27


@pytest.mark.parametrize("n_mislabelled", [4, 20, 60])
def test_rare_rows_in_clusters_that_share_a_centroid(n_mislabelled):
    corners = np.arange(20_000) % 4
    X = np.array([[0, 0], [1, 1], [0, 1], [1, 0]])[corners]
    X = X + np.random.default_rng(0).normal(0, 0.01, X.shape)
    labels = corners // 2 ^ (np.arange(20_000) < n_mislabelled)
    assert coverage(X, labels, tol=1e-3, seeds=300) >= 0.93


def test_no_rank_is_drawn_twice():
    sizes, seen = np.array([2, 0, 5000, 40, 900]), []

    def values_at(ranks):
        seen.extend(ranks)
        return np.sin(ranks)

    found = stratified_mean(sizes, values_at, 1e-12, 0.95, np.inf, np.random.default_rng(0), 1)
    assert sorted(seen) == list(range(sizes.sum()))
    assert found == pytest.approx((np.sin(np.arange(sizes.sum())).mean(), 0))


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
def test_estimate_samples_until_it_is_within_tol(metric, dtype):
    X, labels = plain.gaussians(12_000, 5, 6)
    X = X.astype(dtype)
    result = cv.estimate_silhouette(X, labels, tol=2e-3, confidence=0.999, metric=metric, rng=0)
    assert result.low <= cv.silhouette_score(X, labels, metric=metric) <= result.high
    assert result.high - result.low <= 4e-3
    assert not result.exact
    assert result.n_scored < 6000
    assert "99.9% interval" in repr(result)
    assert json.loads(json.dumps(result.to_dict()))["low"] == result.low


def test_weights_and_noise():
    X, labels = plain.gaussians(8000, 3, 5)
    options = {"sample_weight": np.where(X[:, 0] > 1, 30, labels % 3), "noise": "exclude"}
    result = cv.estimate_silhouette(X, labels - 1, tol=3e-3, confidence=0.999, rng=0, **options)
    assert not result.exact
    assert result.low <= cv.silhouette_score(X, labels - 1, **options) <= result.high


@pytest.mark.parametrize(
    ("n", "options"), [(300, {}), (5000, {"tol": 1e-7}), (5000, {"metric": "cosine"})]
)
def test_exact_when_that_is_cheaper(n, options):
    X, labels = plain.gaussians(n, 3, 4)
    result = cv.estimate_silhouette(X, labels, **options)
    exact = cv.silhouette_score(X, labels, metric=options.get("metric", "euclidean"))
    assert (result.low, result.score, result.high) == pytest.approx([exact] * 3, abs=1e-14)
    assert (result.exact, result.n_scored) == (True, n)


def test_a_seed_fixes_the_result_on_any_thread_count(many_cores):
    data = plain.gaussians(8000, 3, 4)
    first, second, other = (
        cv.estimate_silhouette(*data, rng=seed, n_jobs=n) for seed, n in [(1, 1), (1, 5), (2, 1)]
    )
    assert first == second != other


@pytest.mark.parametrize("bad", [{"tol": 0}, {"tol": np.nan}, {"confidence": 95}, {"tol": "1"}])
def test_bad_precision(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        cv.estimate_silhouette([0, 1, 5, 6], [0, 0, 1, 1], **bad)


def test_too_many_singletons_are_refused():
    X, labels = plain.gaussians(60_000, 3, 4)
    with pytest.raises(ValueError, match=r"clusters of one row .* noise='exclude'"):
        cv.estimate_silhouette(X, labels - 1, noise="singletons")
    labels[:300] = -1
    found = cv.estimate_silhouette(X, labels, noise="singletons", confidence=0.999, rng=0)
    assert found.low <= cv.silhouette_score(X, labels, noise="singletons") <= found.high
