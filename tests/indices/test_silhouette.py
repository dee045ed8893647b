import json

import numpy as np
import plain
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import clusterval as cv
from clusterval._stats.distances.measurers import CpuMeasurer


def hard_case(kind, n, d, k, seed):
    X, labels = plain.gaussians(n, d, k, seed)
    rng = np.random.default_rng(seed)
    match kind:
        case "duplicates":
            X = X[rng.integers(12, size=n)]
        case "near duplicates":
            X = X[labels * 2 + rng.integers(2, size=n)] + 1e-4 * X
        case "outlier":
            X[0] = 1e8
        case "far from the origin":
            X += 3e4 * (1 + labels[:, None] // 2)
        case "one long axis":
            X[:, 0] *= 300
        case "heavy tails":
            X += rng.standard_cauchy(X.shape)
        case "skewed":
            X += rng.exponential(size=(n, 1)) ** 2 * rng.normal(size=(k, d))[labels]
        case "shuffled":
            labels = rng.permutation(labels)
        case "giant and dwarfs":
            labels = np.where(rng.random(n) < 0.7, 50, rng.integers(100, size=n))
        case "tiny clusters":
            labels = rng.integers(n // 2, size=n)
    return X, labels


KINDS = [
    "plain",
    "duplicates",
    "near duplicates",
    "outlier",
    "far from the origin",
    "one long axis",
    "heavy tails",
    "skewed",
    "shuffled",
    "giant and dwarfs",
    "tiny clusters",
]


def assert_exact(X, labels):
    s, a, b, _ = plain.silhouette_parts(cdist(X, X), labels)
    result, tolerance = cv.silhouette(X, labels), plain.TOLERANCE[X.dtype.name]
    assert_allclose(result.values, s, rtol=0, atol=tolerance)
    assert_allclose(result.a, a, rtol=tolerance)
    assert_allclose(result.b, b, rtol=tolerance)
    assert result.score == pytest.approx(s.mean(), abs=tolerance / 10)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_value_matches_the_definition(kind, dtype, isa, always_plan):
    for seed, (n, d, k) in enumerate([(900, 2, 5), (700, 9, 2), (1000, 17, 4), (400, 131, 3)]):
        X, labels = hard_case(kind, n, d, k, seed)
        assert_exact(X.astype(dtype), labels)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_small_and_odd_shapes(dtype, isa):
    rng = np.random.default_rng(0)
    for seed in range(60):
        n = rng.integers(3, 150)
        X, labels = plain.gaussians(n, rng.integers(1, 40), rng.integers(2, n), seed)
        assert_exact(X.astype(dtype), labels)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("n", "d", "k"), [(3000, 3, 2), (1500, 300, 3), (600, 1100, 4)])
def test_blocks_of_many_pieces(n, d, k, dtype):
    X, labels = plain.gaussians(n, d, k)
    assert_exact(X.astype(dtype), labels)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("kind", ["plain", "duplicates", "giant and dwarfs"])
def test_small_clusters_share_their_pairs(kind, dtype, isa, monkeypatch):
    X, labels = hard_case(kind, 1100, 150, 300, seed=0)
    labels[::5] = 1000 + np.arange(220)
    X, counts = X.astype(dtype), 1 + np.arange(1100) % 2
    monkeypatch.delattr(CpuMeasurer, "add_sums")
    assert_exact(X, labels)
    values = cv.silhouette_samples(X, labels, sample_weight=counts).repeat(counts)
    expected = plain.silhouettes(X.repeat(counts, axis=0), labels.repeat(counts))
    assert_allclose(values, expected, rtol=0, atol=plain.TOLERANCE[dtype])


@pytest.fixture
def pairs_measured(monkeypatch):
    counted, add_sums = [], CpuMeasurer.add_sums

    def counting(self, row_ids, blocks, sums):
        heights = blocks["query_stop"] - blocks["query_start"]
        areas = heights * (blocks["target_stop"] - blocks["target_start"])
        is_triangle = blocks["query_start"] == blocks["target_start"]
        counted.append(np.where(is_triangle, areas / 2, areas).sum())
        add_sums(self, row_ids, blocks, sums)

    monkeypatch.setattr(CpuMeasurer, "add_sums", counting)
    monkeypatch.delattr(CpuMeasurer, "measure_all")
    return counted


def test_bounds_rule_out_most_pairs(pairs_measured):
    cv.silhouette_score(*plain.gaussians(10_000, 16, 20))
    assert 0.05 < sum(pairs_measured) / 10_000**2 < 0.1


@pytest.mark.parametrize("k", [2, 7])
def test_shared_pairs_are_measured_once(k, pairs_measured):
    cv.silhouette_score(*plain.gaussians(4000, 8, k, gap=0))
    assert 0.4 < sum(pairs_measured) / 4000**2 <= 0.5


def test_neighbors_are_the_users_labels():
    X, codes = plain.gaussians(2000, 4, 6)
    labels = np.array(list("fedcba"))[codes]
    expected = plain.silhouette_parts(cdist(X, X), labels)[3]
    assert_array_equal(cv.silhouette(X, labels).neighbor, expected)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("size", [2, 30, 400])
@pytest.mark.parametrize("names", ["ab", "ba"])
def test_a_tie_goes_to_the_first_label(names, size, dtype, isa):
    rng = np.random.default_rng(size)
    right = rng.normal(size=(size, 2)) + np.array([5, 0])
    middle = np.c_[np.zeros(size), rng.normal(size=size)]
    X = np.r_[middle, right, right[::-1] * [-1, 1]].astype(dtype)
    result = cv.silhouette(X, np.repeat(["m", *names], size))
    assert set(result.neighbor[:size]) == {"a"}


def test_conventions_give_exactly_zero(isa):
    assert cv.silhouette_samples([[0, 0], [3, 4], [5, 0], [0, -5]], [0, 0, 1, 1])[0] == 0
    assert cv.silhouette_samples(np.ones((6, 2)), [0, 0, 0, 1, 1, 1]).tolist() == [0] * 6
    alone = cv.silhouette([0, 1, 7], [0, 0, 1])
    assert (alone.values[2], alone.a[2], alone.b[2]) == (0, 0, pytest.approx(6.5))
    assert "alone" in alone.notes[0]


@pytest.mark.parametrize("weighted", [False, True])
def test_summary_of_each_cluster(weighted):
    X, labels = plain.gaussians(200, 3, 30, gap=1)
    counts = np.arange(200) % 4 if weighted else np.ones(200, int)
    result = cv.silhouette(X, labels, sample_weight=counts if weighted else None)
    X, labels = X.repeat(counts, axis=0), labels.repeat(counts)
    values = plain.silhouettes(X, labels)
    groups = [values[labels == name] for name in np.unique(labels)]
    expected = [
        [len(g), g.mean(), *np.quantile(g, [0.25, 0.5, 0.75]), (g < 0).mean()] for g in groups
    ]
    assert_array_equal(result.clusters.names, np.unique(labels))
    assert_allclose(
        np.column_stack(list(result.clusters.columns().values())[1:]), expected, atol=1e-12
    )
    assert result.macro_score == pytest.approx(np.mean([g.mean() for g in groups]))
    assert result.score == pytest.approx(values.mean())
    assert_array_equal(np.isnan(result.values), counts == 0)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_weights_repeat_rows_on_the_pruned_path(dtype, isa, always_plan):
    X, labels = hard_case("skewed", 900, 9, 4, seed=1)
    X, counts = X.astype(dtype), np.random.default_rng(0).choice([0, 1, 1, 1, 1, 6], 900)
    values = cv.silhouette_samples(X, labels, sample_weight=counts).repeat(counts)
    expected = plain.silhouettes(X.repeat(counts, axis=0), labels.repeat(counts))
    assert_allclose(values, expected, rtol=0, atol=plain.TOLERANCE[dtype])


def test_rows_left_out_are_nan_everywhere():
    result = cv.silhouette([0, 1, 99, 8, 9], [3, 3, -1, 5, 5], noise="exclude")
    for column in result.values, result.a, result.b, result.neighbor:
        assert np.isnan(column).tolist() == [False, False, True, False, False]
    assert result.neighbor[[0, 3]].tolist() == [5, 3]
    huge = cv.silhouette([0, 1, 99, 8, 9], [2**62 + 1] * 2 + [-1, 5, 5], noise="exclude")
    assert huge.neighbor[3] == 2**62 + 1


def test_result_prints_and_exports():
    result = cv.silhouette(*plain.gaussians(500, 2, 100))
    assert len(repr(result).splitlines()) < 30
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["score"] == result.score
    pytest.importorskip("pandas")
    assert_array_equal(result.to_frame()["silhouette"], result.values)
    assert_array_equal(result.clusters.to_frame()["median"], result.clusters.median)


@pytest.mark.parametrize("weighted", [False, True])
def test_sampled_rows_are_scored_against_all_points(weighted, always_plan):
    X, labels = plain.gaussians(600, 3, 40)
    weights = 1 + 9 * (X[:, 0] > 0) if weighted else None
    exact = cv.silhouette(X, labels, sample_weight=weights)

    def sampled(size, state):
        return cv.silhouette_score(
            X, labels, sample_size=size, random_state=state, sample_weight=weights
        )

    assert np.abs(exact.values - sampled(1, 0)).min() < 1e-12
    assert np.mean([sampled(100, seed) for seed in range(40)]) == pytest.approx(
        exact.score, abs=0.015
    )
    assert sampled(50, np.random.RandomState(1)) == sampled(50, np.random.RandomState(1))
    assert sampled(10**6, None) == exact.score
    with pytest.raises(ValueError, match="sample_size"):
        sampled(0.5, 0)
