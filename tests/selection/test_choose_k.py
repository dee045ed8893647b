"""`choose_k`: its curves, its verdict and its notes."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import clusterval as cv
from clusterval._selection import clusterer
from clusterval._selection.choose_k import elbow_of, most_stable
from clusterval._selection.space import Box

cluster = pytest.importorskip("sklearn.cluster")

WARD = cluster.AgglomerativeClustering()
BLOBS = np.random.default_rng(0).normal(size=(90, 3)) + 12 * np.eye(3).repeat(30, axis=0)
QUICK = {"ks": range(1, 6), "n_references": 8, "rng": 0}


def test_curves_come_from_one_fit_of_each_k():
    fitted = []

    def ward(X, k):
        fitted.extend([k] * np.array_equal(X, BLOBS))
        return cluster.AgglomerativeClustering(k).fit_predict(X)

    result = cv.choose_k(BLOBS, ward, stability=True, n_resamples=4, n_jobs=1, **QUICK)
    assert fitted == [2, 3, 4, 5]
    assert (result.best_k, result.agree, result.notes) == (3, True, ())
    assert list(result.picks) == [
        *("valleys", "silhouette", "calinski_harabasz", "davies_bouldin", "gap", "elbow"),
        "stability",
    ]
    assert cv.adjusted_rand_score(result.labels, np.arange(90) // 30) == 1
    for name in ("silhouette", "calinski_harabasz", "davies_bouldin"):
        score = getattr(cv, f"{name}_score")
        expected = [score(BLOBS, result.labelings[k]) for k in range(2, 6)]
        assert_allclose(result.curves[name], [np.nan, *expected])
    assert_allclose(result.curves["gap"], cv.gap_statistic(BLOBS, WARD, **QUICK).gap)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["best_k"] == 3
    assert "all 7 criteria agree" in repr(result)


def test_an_early_dip_of_the_gap_is_not_taken_for_noise():
    grid = 10 * np.indices((3, 4)).reshape(2, -1).T
    X = grid.repeat(15, axis=0) + np.random.default_rng(0).normal(size=(180, 2))
    result = cv.choose_k(X, WARD, ks=range(1, 15), n_references=8, rng=0)
    assert result.gap.picks["Tibs2001SEmax"] == 1
    assert result.best_k == 12


def test_two_near_clusters_are_not_merged_because_a_third_is_far():
    X = np.random.default_rng(0).normal(size=(90, 2)) + np.repeat([[0, 0], [9, 0], [0, 90]], 30, 0)
    result = cv.choose_k(X, WARD, **QUICK)
    assert (result.picks["silhouette"], result.best_k) == (2, 3)
    assert "disagree" in result.notes[0]


@pytest.mark.parametrize("draw", ["random", "standard_normal"])
@pytest.mark.parametrize("d", [1, 2, 10])
def test_noise_has_one_cluster_even_if_ks_starts_at_two(draw, d):
    X = getattr(np.random.default_rng(d), draw)((150, d))
    result = cv.choose_k(X, WARD, ks=range(2, 7), n_references=10, rng=0)
    assert (result.best_k, result.agree) == (1, False)
    assert result.labels.tolist() == [0] * 150
    assert len(result.curves["gap"]) == 5
    assert "no valley parts the data" in repr(result)
    assert result.best_split == result.picks["silhouette"]
    assert len(set(result.labelings[result.best_split])) == result.best_split


@pytest.mark.parametrize("kind", ["lognormal", "flags", "ratings"])
def test_skewed_and_stepped_clouds_have_one_cluster(kind):
    rng = np.random.default_rng(0)
    clouds = {
        "lognormal": rng.lognormal(size=(400, 4)),
        "flags": rng.integers(2, size=(400, 8)),
        "ratings": rng.integers(1, 6, (400, 3)),
    }
    assert cv.choose_k(clouds[kind], WARD, range(1, 7), criteria="valleys").best_k == 1


def test_the_default_clusterer_follows_the_metric():
    X = BLOBS * np.random.default_rng(0).lognormal(0, 1.5, (90, 1))
    for metric in ("cosine", "correlation"):
        result = cv.choose_k(X, ks=range(1, 6), criteria="valleys", metric=metric, rng=0)
        assert cv.adjusted_rand_score(result.labels, np.arange(90) // 30) == 1


def test_best_k_counts_the_clusters_in_the_labels():
    result = cv.choose_k(BLOBS, lambda X, k: X.argmax(axis=1), [4, 5], criteria="valleys")
    assert result.best_k == len(set(result.labels)) == result.reports[3].k == 3


def test_reports_keep_the_index_of_a_frame():
    frame = pytest.importorskip("pandas").DataFrame(BLOBS, index=[f"r{i}" for i in range(90)])
    result = cv.choose_k(frame, WARD, [2, 3], criteria="valleys")
    assert result.reports[3].silhouette.to_frame().index.equals(frame.index)


def test_large_data_is_fitted_on_a_sample_that_keeps_a_small_far_cluster(monkeypatch):
    monkeypatch.setattr(clusterer, "SAMPLE_ROWS", 1000)
    true = np.repeat([0, 1, 2], [6000, 5980, 20])
    X = (
        np.random.default_rng(0).normal(size=(12_000, 2))
        + np.array([[0, 0], [14, 0], [0, 200]])[true]
    )
    result = cv.choose_k(X, ks=range(1, 5), criteria="valleys", rng=0)
    assert cv.adjusted_rand_score(result.labels, true) == 1


@pytest.mark.parametrize("is_rotated", [False, True])
def test_uniform_noise_on_uneven_scales_has_one_cluster(is_rotated):
    rng = np.random.default_rng(0)
    X = rng.random((600, 5)) * [10, 1, 1, 1, 1]
    X = X @ np.linalg.qr(rng.normal(size=(5, 5)))[0] if is_rotated else X
    result = cv.choose_k(X, cluster.KMeans(n_init=1), ks=[4, 8], n_references=8, rng=0)
    assert result.gap.gap[-1] - result.gap.gap[0] > 0.3  # The gap alone is fooled.
    assert result.best_k == 1


@pytest.mark.parametrize("box", ["pca", "axes"])
def test_a_box_in_proportion_has_the_spreads_of_the_data(box):
    rng = np.random.default_rng(0)
    X = np.column_stack([30 * rng.random(5000), rng.normal(size=5000), np.ones(5000)])
    spreads = Box.around(X, box).in_proportion().draw(rng).std(axis=0)
    assert_allclose(spreads, X.std(axis=0), rtol=0.05, atol=1e-9)


@pytest.mark.parametrize(("k", "largest"), [(4, 10), (10, 12), (15, 17)])
def test_the_default_range_grows_to_hold_the_clusters(k, largest):
    X = 20 * np.eye(k).repeat(10, axis=0) + np.random.default_rng(0).normal(size=(10 * k, k))
    result = cv.choose_k(X, WARD, n_references=4, rng=0)
    assert (result.best_k, result.ks.tolist()) == (k, list(range(1, largest + 1)))
    assert list(result.labelings) == result.gap.ks.tolist() == [1, *result.reports]


def test_references_for_large_data_are_small_and_scaled_up():
    X, lengths = np.random.default_rng(0).random((20_000, 2)) * [3, 1], set()

    def slabs(X, k):
        lengths.add(len(X))
        return (X[:, 0] * k / 3).astype(int).clip(0, k - 1)

    result = cv.choose_k(X, slabs, box="axes", n_jobs=1, **QUICK)
    assert (result.best_k, lengths) == (1, {2500, 20_000})
    assert_allclose(result.curves["gap"], 0, atol=0.03)


@pytest.mark.parametrize(("ks", "end"), [([2, 3], "largest"), ([3, 4, 5], "smallest")])
def test_a_pick_at_the_edge_is_noted(ks, end):
    result = cv.choose_k(BLOBS, WARD, ks=ks, n_references=5, rng=0)
    assert result.best_k == 3
    assert f"the {end} k tried" in result.notes[0]


def test_the_elbow_is_the_bend_of_the_log_of_the_sum_of_squares():
    result = cv.choose_k(BLOBS, WARD, range(1, 6), criteria="elbow")
    within = [cv.dispersion(BLOBS, result.labelings[k]).within for k in range(2, 6)]
    assert_allclose(result.curves["elbow"], [1, *within / (90 * BLOBS.var(axis=0).sum())])
    assert result.picks == {"elbow": 3}
    assert elbow_of([1, 2, 3, 4, 5], np.array([1, 0.2, 0.1, 0.01, 0.009])) == 4
    assert elbow_of([1, 2, 3, 4], np.array([1, 0.5, 0, 0])) == 3


def test_the_finest_of_the_stable_cuts_is_picked():
    assert most_stable(np.array([np.nan, 1, 0.6, 1, 0.9]), np.zeros(5)) == 3


def test_without_valleys_it_says_what_was_not_tested():
    result = cv.choose_k(BLOBS, WARD, criteria=["davies_bouldin"])
    assert (result.picks, result.gap) == ({"davies_bouldin": 3}, None)
    assert "not tested" in result.notes[0]


def test_precomputed_and_sparse_input():
    pairs = cluster.AgglomerativeClustering(metric="precomputed", linkage="average")
    distances = cdist(BLOBS, BLOBS)
    result = cv.choose_k(distances, pairs, metric="precomputed", stability=True, **QUICK)
    assert (result.best_k, result.agree) == (3, True)
    assert cv.choose_k(distances, metric="precomputed", **QUICK).best_k == 3
    with pytest.raises(ValueError, match="but not to the clusterer"):
        cv.choose_k(distances, WARD, metric="precomputed")
    assert cv.choose_k(csr_array(BLOBS), cluster.KMeans(n_init=2), **QUICK).picks["gap"] == 3


def test_a_clusterer_that_never_splits():
    with pytest.raises(ValueError, match="no criterion has a value"):
        cv.choose_k(BLOBS, lambda X, k: np.zeros(len(X), int), criteria=["silhouette"])
    result = cv.choose_k(BLOBS, lambda X, k: np.zeros(len(X), int), **QUICK)
    assert result.best_k == 1
    assert "did not return k clusters" in result.notes[1]


@pytest.mark.parametrize(
    ("criteria", "message"),
    [(["gapp"], "valleys, gap, elbow"), ("ari", "no criterion"), ([], "empty")],
)
def test_bad_criteria(criteria, message):
    with pytest.raises(ValueError, match=message):
        cv.choose_k(BLOBS, criteria=criteria)


def test_a_note_says_when_the_best_clusters_do_not_prove_their_borders():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], [30, 10, 10])
    points = rng.normal(size=(50, 2)) + np.array([[0, 0], [12, 0], [12, 6]])[truth]
    choice = cv.choose_k(points, ks=range(1, 4), criteria="valleys", rng=0, n_jobs=1)
    proven = choice.reports[choice.best_k].separation.n_groups
    assert (choice.best_k, proven) == (3, 2)
    assert "The borders of these 3 clusters prove only 2 groups" in " ".join(choice.notes)
