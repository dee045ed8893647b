"""Assignments of clusters to classes."""

import json
from itertools import permutations

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import clusterval as cv
from clusterval._indices import matching


@pytest.fixture(params=["dense", "sparse"])
def _either_solver(request, monkeypatch):
    if request.param == "sparse":
        monkeypatch.setattr(matching, "DENSE_CELLS", 0)


@pytest.mark.usefixtures("_either_solver")
def test_matching_beats_every_permutation():
    rng = np.random.default_rng(0)
    for _ in range(200):
        counts = rng.integers(1, 9, size=(5, 5)) * (rng.random((5, 5)) < rng.random())
        counts[0, 0] += 1
        best = max(counts[range(5), order].sum() for order in permutations(range(5)))
        matching = cv.Contingency.from_counts(counts).matching()
        shared = [counts[name, cluster] for cluster, name in matching.mapping.items()]
        assert len(set(matching.mapping.values())) == len(shared)
        assert min(shared) > 0
        assert sum(shared) == best
        assert matching.accuracy == best / counts.sum()


@pytest.mark.parametrize("shape", [(300, 300), (150, 500), (500, 150)])
@pytest.mark.parametrize("density", [0.004, 0.02, 0.5])
@pytest.mark.parametrize("largest", [1, 3, 1000])
def test_sparse_solver_agrees_with_scipy(shape, density, largest):
    rng = np.random.default_rng(largest)
    counts = rng.integers(1, largest + 1, size=shape) * (rng.random(shape) < density)
    best = counts[linear_sum_assignment(counts, maximize=True)].sum()
    assert cv.Contingency.from_counts(counts).matched_accuracy() == best / counts.sum()


@pytest.mark.parametrize("rows_per_group", [1, 2, 3, 5])
def test_unrelated_partitions_of_small_groups(rows_per_group):
    labelings = np.random.default_rng(0).integers(1000, size=(2, 1000 * rows_per_group))
    counts = cv.contingency_matrix(*labelings)
    best = counts[linear_sum_assignment(counts, maximize=True)].sum()
    assert cv.matched_accuracy_score(*labelings) == best / counts.sum()


def test_a_ring_of_many_clusters():
    labels = np.arange(400_000) // 2
    assert cv.matched_accuracy_score(labels, np.roll(labels, 1)) == 0.5


@pytest.mark.usefixtures("_either_solver")
def test_groups_left_without_a_partner():
    matching = cv.contingency(list("aaabccc"), [0, 0, 0, 0, 1, 1, 2]).matching()
    assert matching.accuracy == 5 / 7
    assert matching.mapping == {0: "a", 1: "c"}
    assert matching.recall == {"a": 1, "b": 0, "c": 2 / 3}
    assert matching.precision == {"a": 0.75, "b": 0, "c": 1}
    assert (matching.unmatched_classes, matching.unmatched_clusters) == (["b"], [2])
    assert matching.rule[:10] in repr(matching)


def test_names_that_print_alike_stay_apart():
    matching = cv.contingency([1, 1, "1"], ["x", "x", "y"]).matching()
    assert matching.mapping == {"x": 1, "y": "1"}
    records = json.loads(json.dumps(matching.to_dict(), allow_nan=False))["classes"]
    assert [(record["class"], record["cluster"]) for record in records] == [(1, "x"), ("1", "y")]


def test_noise_singletons_get_their_own_keys():
    matching = cv.contingency(list("aabc"), [0, 0, -1, -1], noise="singletons").matching()
    assert matching.mapping == {0: "a", (-1, 0): "b", (-1, 1): "c"}


def test_purity_lets_clusters_share_a_class():
    classes, clusters = np.arange(12) // 6, np.arange(12) // 2
    assert cv.purity_score(classes, clusters) == 1
    assert (
        cv.purity_score(clusters, classes) == cv.matched_accuracy_score(classes, clusters) == 1 / 3
    )


def test_best_clusters_match_set_arithmetic():
    first, second = np.random.default_rng(0).integers(12, size=(2, 80))
    best = cv.contingency(first, second).best_clusters()
    for name, cluster, jaccard in zip(best.classes, best.clusters, best.jaccard, strict=True):
        overlaps = [
            ((first == name) & (second == j)).sum() / ((first == name) | (second == j)).sum()
            for j in range(12)
        ]
        assert (cluster, jaccard) == (np.argmax(overlaps), max(overlaps))


def test_frames():
    pytest.importorskip("pandas")
    table = cv.contingency(list("aab"), [2**60 + 1] * 3)
    assert table.matching().to_frame()["cluster"].tolist() == [2**60 + 1, None]
    assert table.best_clusters().to_frame().loc["b", "jaccard"] == 1 / 3
