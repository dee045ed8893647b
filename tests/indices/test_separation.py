"""`separation`: valleys are found where the rows thin out, and nowhere else."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist, pdist

import clusterval as cv

TRUE = np.arange(600) % 3
X = np.random.default_rng(0).normal(size=(600, 4)) + 7 * np.eye(4)[TRUE]
# The first cluster, cut in two.
CUT = np.where((TRUE == 0) & (X[:, 3] > 0), 3, TRUE)
GROUPS = [[0, 3], [1], [2]]

CLOUDS = {
    "uniform": lambda rng: rng.random((500, 2)),
    "stretched": lambda rng: rng.normal(size=(500, 5)) @ rng.normal(size=(5, 5)),
    "skewed": lambda rng: rng.lognormal(size=(500, 3)),
    "heavy tails": lambda rng: rng.standard_t(3, (500, 3)),
    "wider than tall": lambda rng: rng.normal(size=(100, 300)),
    "copied rows": lambda rng: rng.normal(size=(100, 3)).repeat(rng.integers(2, 12, 100), axis=0),
    "flags": lambda rng: rng.integers(2, size=(500, 8)) * 1.0,
    "ratings": lambda rng: rng.integers(1, 6, (500, 3)) * 1.0,
    "imputed ratings": lambda rng: np.where(
        rng.random((2000, 2)) < 0.02, 3.01, rng.integers(1, 6, (2000, 2))
    ),
}


def test_a_cut_cluster_is_one_group():
    result = cv.separation(X, CUT)
    assert (result.groups, result.n_groups) == (GROUPS, 3)
    assert result.pairs[~result.apart].tolist() == [[0, 3]]
    assert result.depth[0] < 0.3 < 0.9 < result.depth[1:].min()
    assert result.pvalue < 1e-6
    assert result.score < cv.separation(X, TRUE).score
    assert "Not apart: (0, 3)" in repr(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["groups"] == GROUPS


@pytest.mark.parametrize("kind", CLOUDS)
def test_cuts_of_one_cloud_are_seldom_apart(kind):
    clouds = [CLOUDS[kind](np.random.default_rng(seed)) for seed in range(10)]
    found = [cv.separation(X, kmeans2(X, 3, minit="++", seed=0)[1]).n_groups for X in clouds]
    assert found.count(1) >= 9


def test_copies_hide_no_valley_and_a_spike_is_a_cluster():
    assert cv.separation(X.repeat(3, axis=0), CUT.repeat(3)).groups == GROUPS
    spiked = np.where(TRUE[:, None] == 0, 0, X)
    assert cv.separation(spiked, TRUE).n_groups == 3


def test_the_depth_follows_the_density():
    rng, heights = np.random.default_rng(0), np.array([1, 1, 0.25, 1, 1])
    line = rng.choice(5, 1000, p=heights / heights.sum()) + rng.random(1000)
    assert cv.separation(line, line > 2.5).depth == pytest.approx([0.75], abs=0.1)


def test_rings_are_apart_and_their_halves_are_not():
    rng, ring = np.random.default_rng(0), np.arange(800) % 2
    angles = rng.uniform(0, 2 * np.pi, 800)
    points = np.c_[np.cos(angles), np.sin(angles)] * rng.normal(1 + 2 * ring, 0.15)[:, None]
    assert cv.separation(points, ring).n_groups == 2
    assert cv.separation(points, points[:, 0] > 0).n_groups == 1


@pytest.mark.parametrize("noise", [-1, 9])
def test_calling_the_border_noise_makes_no_valley(noise):
    labels = np.where((TRUE == 0) & (abs(X[:, 3]) < 0.5), noise, CUT)
    assert cv.separation(X, labels, noise_label=noise).groups == GROUPS


def test_cosine_goes_by_direction():
    scaled = X * np.random.default_rng(0).lognormal(0, 2, (600, 1))
    assert cv.separation(scaled, CUT, metric="cosine").groups == GROUPS


@pytest.mark.parametrize(
    ("data", "metric"),
    [
        (sparse.csr_array(X), "euclidean"),
        (X.astype(np.float32), "manhattan"),
        (X * 1e-200, "euclidean"),
        (X + 1e9, "euclidean"),
        (X * [1, 1, 1, 1e6], "seuclidean"),
        (cdist(X, X), "precomputed"),
        (pdist(X), "precomputed"),
    ],
)
def test_kinds_of_input(data, metric):
    assert cv.separation(data, CUT, metric=metric).groups == GROUPS


def test_threads_change_no_bit():
    one, two = (cv.separation(X, CUT, rng=5, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert one.to_dict() == two.to_dict()


def test_the_pvalue_is_the_level_at_which_a_cluster_is_first_cut_off():
    result = cv.separation(X, TRUE)
    assert_allclose(result.pvalue, np.sort(result.pvalues)[1])


def test_a_cluster_too_small_to_test_joins_its_neighbour():
    result = cv.separation(X, np.where(np.isin(np.arange(600), [1, 4]), 7, TRUE))
    assert result.groups == [[0], [1, 7], [2]]
    assert "Too small to test" in result.notes[0]


def test_one_cluster_is_refused():
    with pytest.raises(ValueError, match="at least 2"):
        cv.separation(X, TRUE * 0)


def test_evaluate_names_the_clusters_that_are_not_apart():
    for indices in (None, "separation"):
        notes = cv.evaluate(X, CUT, indices=indices).notes
        assert sum("Not apart: clusters 0 and 3." in note for note in notes) == 1
        assert "Not apart" not in repr(cv.evaluate(X, TRUE, indices=indices))


def test_a_tiny_cluster_does_not_chain_two_clouds():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2], [200, 200, 8])
    points = rng.normal(size=(408, 2)) + np.array([[0, 0], [10, 0], [5, 0]])[labels]
    points[400:, 0] = np.linspace(2, 8, 8)
    groups = cv.separation(points, labels).groups
    assert not any({0, 1} <= set(group) for group in groups)


def groups_of_small_cells(points):
    return cv.separation(points, kmeans2(points, 16, minit="++", seed=0)[1]).n_groups


def test_cells_too_small_to_show_a_valley_show_it_together():
    centres = np.tile([[0, 0], [8, 0]], (100, 1))
    found = [groups_of_small_cells(np.random.default_rng(s).normal(centres)) for s in range(20)]
    assert found.count(2) >= 15  # Pair by pair, the cells show it in under half.


def test_the_deepest_chance_dip_among_many_cells_is_no_valley():
    assert groups_of_small_cells(np.random.default_rng(34).exponential(size=(200, 2))) == 1


def test_noise_costs_the_index_its_share_once():
    points = np.r_[X, np.random.default_rng(0).normal(100, 1, (200, 4))]
    noisy = cv.separation(points, np.append(TRUE, [-1] * 200))
    assert noisy.score == pytest.approx(0.75 * cv.separation(X, TRUE).score, rel=0.03)


@pytest.mark.parametrize("metric", ["gower", "hamming"])
def test_categories_are_apart_only_if_columns_change_together(metric):
    rng = np.random.default_rng(0)
    chance = rng.integers(5, size=(600, 8))
    codes = np.where(rng.random(chance.shape) < 0.35, chance, rng.integers(5, size=(3, 8))[TRUE])
    for spelling in "abcde", "daebc":
        words = np.array([*spelling])
        assert cv.separation(words[codes], TRUE, metric=metric).n_groups == 3
        assert cv.separation(words[chance], chance[:, 0] % 3, metric=metric).n_groups == 1
        assert np.isnan(cv.evaluate(words[codes], TRUE, metric=metric).scores["davies_bouldin"])
