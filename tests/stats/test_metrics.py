"""Every distance between dense rows, against scipy's definition of it."""

import _thread
import signal
import threading
from functools import partial

import numpy as np
import plain
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain import TOLERANCE, gaussians, silhouette_parts, silhouettes
from scipy.spatial.distance import cdist

import clusterval as cv
from clusterval._inputs.metrics import DISTANCES
from clusterval._runtime.threads import in_background
from clusterval._stats.distances import python_metric, select, sorted_features

BOOLEAN = [name for name, distance in DISTANCES.items() if distance.method == "boolean"]


def plus_one(p, q):
    return abs(p - q).sum() + 1


def arcs(X):
    (lat, lon), hav = X.T, lambda angles: np.sin((angles - angles[:, None]) / 2) ** 2
    return 2 * np.arcsin(np.sqrt(hav(lat) + np.outer(np.cos(lat), np.cos(lat)) * hav(lon)))


def gapped_distances(X):
    return np.sqrt(X.shape[1] * np.nanmean((X[:, None] - X) ** 2, axis=2))


def distances(X, metric, **options):
    X = np.asarray(X, float)
    if metric in ("haversine", "nan_euclidean"):
        return arcs(X) if metric == "haversine" else gapped_distances(X)
    if metric == "gower":
        return plain.gower(X.T, **options)
    if metric == "seuclidean":
        options.setdefault("V", X.var(axis=0, ddof=1))
    if metric == "mahalanobis":
        options.setdefault("VI", np.linalg.inv(np.cov(X.T)))
    X = X != 0 if metric in BOOLEAN else X
    return cdist(X, X, "cityblock" if metric == "manhattan" else metric, **options)


def data_for(metric, n, d, k, seed=0):
    X, labels = gaussians(n, d, k, seed)
    if metric in BOOLEAN or metric == "hamming":
        X = np.round(X / 3)
        X[:, 0] = 2
    elif metric == "haversine":
        X = np.column_stack([np.arctan(X[:, 0]), np.fmod(X[:, 1], 2 * np.pi)])
    elif metric == "nan_euclidean":
        X[:, 1:][np.random.default_rng(seed).random((n, d - 1)) < 0.2] = np.nan
    elif metric == "jensenshannon":
        X = abs(X)
    return X, labels


def assert_matches(result, matrix, labels, tolerance=1e-10, rows=slice(None)):
    s, a, b, _ = silhouette_parts(matrix, labels)
    assert_allclose(result.values[rows], s, rtol=0, atol=tolerance)
    assert_allclose(result.a[rows], a, rtol=10 * tolerance, atol=1e-14 * b.max())
    assert_allclose(result.b[rows], b, rtol=10 * tolerance, atol=1e-14 * b.max())


CASES = [(name, {}) for name in DISTANCES if name != "precomputed"]
CASES += [("minkowski", {"p": p}) for p in (0.5, 1, 1.5, 2.3, 3, np.inf)]
CASES_AND_A_FUNCTION = [*CASES, pytest.param(plus_one, {}, id="function")]
each_case = pytest.mark.parametrize(("metric", "options"), CASES, ids=str)


@pytest.fixture(params=["pairs", "features"])
def either_way(request, monkeypatch):
    """Manhattan and Hamming by each of their two methods."""
    cost = np.inf if request.param == "pairs" else 0
    monkeypatch.setattr(select, "scan_cost", lambda rows, k: cost)


@each_case
@pytest.mark.parametrize(("n", "d", "k"), [(9, 3, 2), (131, 11, 40), (420, 6, 2)])
def test_definition(metric, options, n, d, k, isa):
    X, labels = data_for(metric, n, d, k)
    result = cv.silhouette(X, labels, metric=metric, **options)
    assert_matches(result, distances(X, metric, **options), labels)


@each_case
def test_float32(metric, options):
    X, labels = data_for(metric, 200, 70, 3)
    X = X.astype("float32")
    result = cv.silhouette(X, labels, metric=metric, **options)
    assert_matches(result, distances(X, metric, **options), labels, TOLERANCE["float32"])


@pytest.mark.parametrize(("metric", "options"), CASES_AND_A_FUNCTION, ids=str)
def test_weights_repeat_rows_and_noise_changes_nothing(metric, options):
    X, labels = data_for(metric, 90, 5, 4)
    weights = np.arange(90) % 4
    labels[::7] = -1
    kept = weights * (labels >= 0)
    matrix = distances(X.repeat(kept, axis=0), metric, **options)
    X[kept == 0] = np.where(np.arange(90) % 2, 0, 1e300)[kept == 0, None]
    result = cv.silhouette(
        X, labels, metric=metric, sample_weight=weights, noise="exclude", **options
    )
    assert_matches(result, matrix, labels.repeat(kept), rows=np.arange(90).repeat(kept))
    assert np.isnan(result.values[kept == 0]).all()


@pytest.mark.parametrize(("metric", "options"), CASES_AND_A_FUNCTION, ids=str)
def test_sampled_rows_are_scored_against_all(metric, options, always_plan):
    X, labels = data_for(metric, 80, 5, 2)
    keywords = {"metric": metric, "sample_weight": 1 + np.arange(80) % 2, **options}
    values = cv.silhouette_samples(X, labels, **keywords)
    all_but_one = cv.silhouette_score(X, labels, sample_size=119, random_state=0, **keywords)
    omitted = values @ keywords["sample_weight"] - 119 * all_but_one
    assert abs(values - omitted).min() < 1e-10


@pytest.mark.parametrize("metric", ["canberra", "russellrao", "haversine"])
def test_blocks_cut_into_many_pieces(metric, always_plan, isa):
    X, labels = data_for(metric, 500, 4, 3)
    weights = 1 + (np.arange(500) % 9 == 0)
    result = cv.silhouette(X, labels, metric=metric, sample_weight=weights)
    rows = np.arange(500).repeat(weights)
    assert_matches(result, distances(X[rows], metric), labels[rows], rows=rows)


@pytest.mark.parametrize("metric", ["manhattan", "hamming"])
@pytest.mark.parametrize(("d", "k"), [(1, 2), (1, 9), (40, 9), (9, 45)])
@pytest.mark.parametrize("spare", [0, 20_000, 10**6])
def test_features_scanned_in_batches(metric, d, k, spare, either_way, monkeypatch, isa):
    limits = {"MAX_TABLES": 4, "SORT_VALUES": 500, "SCAN_VALUES": 4000, "SPARE_BYTES": spare}
    for name, value in limits.items():
        monkeypatch.setattr(sorted_features, name, value)
    X, labels = gaussians(200, d, k)
    X, weights = np.round(X * 4) / 3 + 1e9, np.arange(200) % 3
    result = cv.silhouette(X, labels, metric=metric, sample_weight=weights)
    rows = np.arange(200).repeat(weights)
    assert_matches(result, distances(X[rows], metric), labels[rows], rows=rows)


@pytest.mark.parametrize("metric", ["manhattan", "hamming"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_short_values_of_both_signs_are_swept_in_order(metric, dtype, either_way):
    X, labels = gaussians(256, 5, 3)
    X = (np.round(X) / 4).astype(dtype)  # With zeros of both signs.
    assert_matches(cv.silhouette(X, labels, metric=metric), distances(X, metric), labels, 1e-6)


@pytest.mark.parametrize("metric", ["manhattan", "hamming", "jaccard", plus_one])
def test_the_first_of_equally_near_clusters_is_the_neighbor(metric, either_way):
    X, labels = np.tile([[1, 0], [0, 1], [1, 1]], (30, 1)), np.arange(90) // 3
    neighbors = cv.silhouette(X, labels, metric=metric).neighbor
    assert_array_equal(neighbors, labels == 0)


@each_case
def test_threads_change_no_bit(metric, options, many_cores, always_plan):
    X, labels = data_for(metric, 100 if metric == "jensenshannon" else 2500, 20, 3)
    one, five = (
        cv.silhouette_samples(X, labels, metric=metric, n_jobs=n_jobs, **options)
        for n_jobs in (1, 5)
    )
    assert_array_equal(one, five)


@pytest.mark.parametrize(("metric", "options"), [c for c in CASES if c[0] != "haversine"][:-1])
@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_scale_changes_nothing(metric, options, scale):
    X, labels = data_for(metric, 60, 4, 3)
    want = cv.silhouette_samples(X, labels, metric=metric, **options)
    found = cv.silhouette_samples(X * scale, labels, metric=metric, **options)
    assert_allclose(found, want, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "metric", ["sqeuclidean", "manhattan", "chebyshev", "correlation", "seuclidean", "mahalanobis"]
)
def test_an_offset_changes_nothing(metric):
    X, labels = gaussians(150, 4, 3)
    X = (X + 1e12) - 1e12
    assert_matches(cv.silhouette(X + 1e12, labels, metric=metric), distances(X, metric), labels)


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        ("seuclidean", {}),
        ("mahalanobis", {"VI": np.array([[3, 1], [1, 2]])}),
        ("sqeuclidean", {"w": [3, 0.7]}),
        ("manhattan", {"w": [3, 0.7]}),
    ],
)
def test_transforms_of_clusters_in_groups_far_apart(metric, options):
    X, labels = gaussians(150, 2, 8)
    X += np.array([0, 1e7, 1e13, 1e13 + 1e9])[labels // 2, None]
    result = cv.silhouette(X, labels, metric=metric, **options)
    assert_matches(result, distances(X, metric, **options), labels)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_small_angles(metric):
    X, labels = gaussians(60, 5, 3)
    X = X * 1e-5 + [1, 0, -2, 0, 3]
    rows = X.astype(np.longdouble)
    rows -= rows.mean(axis=1, keepdims=True) * (metric == "correlation")
    rows /= np.sqrt((rows**2).sum(axis=1, keepdims=True))
    matrix = (((rows[:, None] - rows) ** 2).sum(axis=2) / 2).astype(float)
    assert_matches(cv.silhouette(X, labels, metric=metric), matrix, labels)


def test_mahalanobis_ignores_a_nearly_singular_mixing():
    X, labels = gaussians(150, 3, 3)
    X = np.round(X * 1024)
    mixed = X @ [[2**15, 2**15, 0], [0, 1, 0], [0, 0, 2**-40]]
    result = cv.silhouette(mixed, labels, metric="mahalanobis")
    assert_matches(result, distances(X, "mahalanobis"), labels)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_angles_of_rows_of_any_length(metric):
    X, labels = gaussians(80, 5, 3)
    lengths = 2.0 ** np.linspace(-900, 900, 80).round()[:, None]
    assert_matches(cv.silhouette(X * lengths, labels, metric=metric), distances(X, metric), labels)
    parallel = np.outer(np.arange(1, 81) * 7, [1, 3, 4, 9, 11])
    assert_array_equal(cv.silhouette_samples(parallel, labels, metric=metric), 0)


def test_places_a_metre_apart():
    X, labels = gaussians(80, 2, 3)
    X = X * 1e-7 + [0.9, 3]
    assert_matches(cv.silhouette(X, labels, metric="haversine"), arcs(X), labels)


@pytest.mark.parametrize("metric", [name for name in DISTANCES if "w" in DISTANCES[name].options])
def test_feature_weights(metric):
    X, labels = data_for(metric, 70, 5, 3)
    options = {"w": np.array([2, 0, 0.5, 1, 3])} | ({"p": 3} if metric == "minkowski" else {})
    matrix = distances(X[:, [0, 2, 3, 4]], metric, **options | {"w": options["w"][[0, 2, 3, 4]]})
    assert_matches(cv.silhouette(X, labels, metric=metric, **options), matrix, labels)


@pytest.mark.parametrize("w", [[1e-5] * 3, [1e5] * 3, [1, 1e-5, 0.5]])
def test_weights_whose_roots_are_out_of_range(w):
    X, labels = gaussians(70, 3, 3)
    matrix = (abs(X[:, None] - X) ** 0.01 @ np.divide(w, max(w))) ** 100
    found = cv.silhouette_samples(X, labels, metric="minkowski", p=0.01, w=w)
    assert_allclose(found, silhouette_parts(matrix, labels)[0], rtol=0, atol=1e-10)


def test_a_weighted_root_of_differences_in_the_last_digit(isa):
    X, labels = gaussians(90, 3, 3)
    X[:, 0] = 5 * (labels - 1.1) + 2.0**-50 * (np.arange(90) % 7)
    options = {"p": 0.5, "w": [3, 0.7, 1.1]}
    result = cv.silhouette(X, labels, metric="minkowski", **options)
    assert_matches(result, distances(X, "minkowski", **options), labels)


def test_whole_weights_repeat_features_at_small_angles():
    X, labels = gaussians(60, 4, 3)
    X, w = X * 1e-5 + [1, 0, -2, 3], [1, 3, 0, 2]
    want = cv.silhouette_samples(X.repeat(w, axis=1), labels, metric="correlation")
    found = cv.silhouette_samples(X, labels, metric="correlation", w=w)
    assert_allclose(found, want, rtol=0, atol=1e-10)


def test_proportional_rows_are_the_same_distribution():
    labels = [0, 0, 0, 1, 1, 1]
    for seed in range(20):
        X = np.random.default_rng(seed).random((2, 5))[labels] * np.arange(1, 7)[:, None]
        assert cv.silhouette_score(X, labels, metric="jensenshannon") == pytest.approx(1, abs=1e-6)


def test_calls_in_the_background_keep_their_order_and_their_errors():
    assert in_background([partial(pow, 2, i) for i in range(9)], np.inf, 3)[::4] == [1, 16, 256]
    with pytest.raises(IndexError):
        in_background([[1].pop, [].pop], np.inf, 2)


def test_ctrl_c_abandons_a_call_in_the_background():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    released, later = threading.Event(), []

    def interrupt():
        _thread.interrupt_main()
        later.append(released.wait(30))

    with pytest.raises(KeyboardInterrupt):
        in_background([interrupt, partial(later.append, "started")], np.inf)
    assert later == []
    released.set()


def test_given_variances():
    X, labels = gaussians(70, 3, 3)
    root = np.array([[1, 2, 0], [0, 1e3, 1e3]])
    for metric, options in (
        ("seuclidean", {"V": [1, 9, 0.1]}),
        ("mahalanobis", {"VI": root.T @ root}),
    ):
        result = cv.silhouette(X, labels, metric=metric, **options)
        assert_matches(result, distances(X, metric, **options), labels, 1e-9)


@pytest.mark.filterwarnings("ignore:The sokalmichener metric is deprecated")  # SciPy 1.15 and 1.16
def test_every_name_in_scikit_learn():
    sk = pytest.importorskip("sklearn.metrics")
    for metric in set(sk.pairwise._VALID_METRICS) - {"wminkowski", "kulsinski"}:
        X, labels = gaussians(40, 2 if metric == "haversine" else 9, 3)
        if metric in sk.pairwise.PAIRWISE_BOOLEAN_FUNCTIONS:
            X = X > -1
        if metric == "haversine":
            X = np.arctan(X)
        want = sk.silhouette_samples(X, labels, metric=metric, working_memory=64)
        found = cv.silhouette_samples(X, labels, metric=metric, working_memory=64)
        assert_allclose(found, want, rtol=0, atol=1e-7, err_msg=metric)


@pytest.mark.parametrize("metric", ["nan_euclidean", "mahalanobis", "canberra", "jaccard"])
def test_estimates(metric):
    X, labels = data_for(metric, 9000, 4, 3)
    estimate = cv.estimate_silhouette(X, labels, metric=metric, tol=0.02, rng=0)
    assert estimate.n_scored < len(X)
    assert estimate.low <= cv.silhouette_score(X, labels, metric=metric) <= estimate.high


def test_missing_values_by_another_mark():
    X, labels = data_for("nan_euclidean", 50, 4, 3)
    marked = np.nan_to_num(X, nan=-999)
    result = cv.silhouette(marked, labels, metric="nan_euclidean", missing_values=-999)
    assert_matches(result, gapped_distances(X), labels)


@pytest.mark.parametrize(("max_sums", "n_calls"), [(10**6, 45), (0, 90)])
def test_a_function_gets_distinct_rows_in_their_own_dtype(max_sums, n_calls, monkeypatch):
    monkeypatch.setattr(python_metric, "MAX_SUMS", max_sums)
    (X, labels), seen = gaussians(10, 2, 3), []

    def look_up(p, q, table):
        seen.append(p[0] < q[0])
        return table[p[0], q[0]]

    found = cv.silhouette_samples(np.arange(10), labels, metric=look_up, table=cdist(X, X))
    assert_allclose(found, silhouettes(X, labels), rtol=0, atol=1e-14)
    assert seen == [True] * n_calls


ROWS = np.array([[1.0, 2], [3, 1], [0, 0], [0, 0], [5, 7]])


@pytest.mark.parametrize(
    ("X", "metric", "options", "message"),
    [
        (ROWS, "cosine", {}, "row 2 of X is all zero"),
        (ROWS + 0.1, "correlation", {}, "row 2 of X is constant"),
        (ROWS, "braycurtis", {}, "row 2 and row 3"),
        (ROWS, "dice", {}, "row 2 and row 3"),
        (ROWS, "dice", {"sample_weight": [1, 1, 2, 0, 1]}, "row 2 and its repeats"),
        (ROWS, "jensenshannon", {}, "row 2 of X is all zero"),
        (ROWS - [0, 1.5], "jensenshannon", {}, "row 1 of X has a negative value"),
        (np.c_[ROWS + 0.1, ROWS], "correlation", {"w": [1, 3, 0, 0]}, "row 2 of X is constant"),
        (ROWS, "nan_euclidean", {"missing_values": 0}, "no feature is present in both"),
        (ROWS, lambda p, q: np.nan if q[0] == 5 else 1, {}, "row 0 and row 4"),
        (ROWS, lambda p, q: None, {}, "row 0 and row 1"),
        (ROWS, lambda p, q: (p - q).sum(), {}, "negative"),
        (ROWS, lambda p, q: p - q, {}, "one real number"),
        (ROWS, lambda p, q: p.sort(), {}, "read-only"),
        (ROWS * [1, 0], "seuclidean", {}, "column 1 of X is constant"),
        (ROWS @ [[1, 3], [1, 3]], "mahalanobis", {}, "singular"),
        (ROWS, "mahalanobis", {"VI": [[1, 2], [2, 1]]}, "semidefinite"),
        (ROWS, "mahalanobis", {"VI": np.eye(3)}, "VI has shape"),
        (ROWS, "seuclidean", {"V": [1, 0]}, "above 0"),
        (ROWS, "minkowski", {"p": 0}, "above 0"),
        (ROWS, "minkowski", {"p": 1e-5}, "overflow"),
        (ROWS, "minkowski", {"w": [1, -1]}, "0 or more"),
        (ROWS[:, 0], "haversine", {}, "2 columns"),
        (ROWS, "euclidian", {}, "one of .* euclidean"),
        (ROWS, None, {}, "function of two rows"),
    ],
)
def test_refusals(X, metric, options, message):
    with pytest.raises(ValueError, match=message):
        cv.silhouette_score(X, [0, 0, 1, 1, 1], metric=metric, **options)


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match="'sample_weights'"):
        cv.silhouette_score(ROWS, [0, 0, 1, 1, 1], sample_weights=[1] * 5)


@pytest.mark.parametrize("d", [2, 7, 150])
def test_mahalanobis_undoes_any_mixing_of_features(d, isa):
    X, labels = gaussians(400, d, 4)
    X = np.round(X * 1024)
    mixed = X + 4096 * X[:, :1]  # Exact, and nearly of rank 1.
    expected = silhouettes(X, labels, "mahalanobis", VI=np.linalg.inv(np.cov(X.T)))
    found = cv.silhouette_samples(mixed, labels, metric="mahalanobis")
    assert_allclose(found, expected, rtol=0, atol=1e-10)
    with pytest.raises(ValueError, match="singular"):
        cv.silhouette_score(np.c_[X, X.sum(axis=1) / 3], labels, metric="mahalanobis")
