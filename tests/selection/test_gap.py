"""The gap statistic, its references and its rules."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import clusterval as cv
from clusterval._selection.ks import RULES
from clusterval._selection.space import Box

cluster = pytest.importorskip("sklearn.cluster")

BLOBS = np.random.default_rng(0).normal(size=(90, 3)) + 12 * np.eye(3).repeat(30, axis=0)
NOISE = np.random.default_rng(0).random((90, 2))


def slabs(X, k):
    return X[:, 0].argsort().argsort() * k // len(X)


def log_within(X, labels):
    return np.log(sum(X[labels == c].var(axis=0).sum() * (labels == c).sum() for c in set(labels)))


def test_gap_follows_its_definition_and_shares_references():
    seen = []

    def recording(X, k):
        seen.append(X)
        return slabs(X, k)

    result = cv.gap_statistic(BLOBS, recording, ks=[3, 1, 2], n_references=6, rng=0, n_jobs=1)
    assert len(seen) == 2 * 7
    assert all(np.array_equal(a, b) for a, b in zip(seen[::2], seen[1::2], strict=True))
    observed, *logs = [[log_within(X, slabs(X, k)) for k in (1, 2, 3)] for X in seen[::2]]
    assert result.ks.tolist() == [1, 2, 3]
    assert_allclose(result.gap, np.mean(logs, axis=0) - observed)
    assert_allclose(result.se, np.std(logs, axis=0, ddof=1) * np.sqrt(7 / 6))


def test_rules_match_r():
    # From clusGap and maxSE of R's cluster 2.1.4, on 200 points in the unit square.
    gap = np.array([-0.06027, -0.05296, -0.04842, -0.06129, -0.04365, -0.04986, -0.02098, -0.00643])
    se = np.array([0.04338, 0.04536, 0.04531, 0.04436, 0.04098, 0.04151, 0.03960, 0.03926])
    assert [rule(gap, se) + 1 for rule in RULES.values()] == [1, 1, 5, 3, 8]


def test_rules_differ_where_they_should():
    gap, se = np.array([0, 1, 1.08, 1.16, 1.1, 2, 2.05]), np.full(7, 0.1)
    assert {name: rule(gap, se) for name, rule in RULES.items()} == {
        "Tibs2001SEmax": 1,
        "firstSEmax": 2,
        "firstmax": 3,
        "globalSEmax": 5,
        "globalmax": 6,
    }
    assert {rule(np.arange(4.0), se[:4]) for rule in RULES.values()} == {3}


def test_boxes():
    along = np.linspace(0, 1, 500)
    line = np.column_stack([5 + along, 2 * along]).astype(np.float32)
    rng = np.random.default_rng(0)
    on_line, in_box = (Box.around(line, kind).draw(rng) for kind in ("pca", "axes"))
    assert_allclose(on_line[:, 1], 2 * (on_line[:, 0] - 5), atol=1e-5)
    assert abs(np.corrcoef(in_box.T)[0, 1]) < 0.15
    for points in (on_line, in_box):
        assert (points.shape, points.dtype) == (line.shape, line.dtype)
        assert_allclose([points.min(axis=0), points.max(axis=0)], [[5, 0], [6, 2]], atol=0.03)
    assert Box.around(rng.random((5, 40)), "pca").draw(rng).shape == (5, 40)


def test_the_box_is_the_same_from_blocks_of_rows(monkeypatch):
    whole = Box.around(BLOBS, "pca")
    monkeypatch.setattr("clusterval._selection.space.BLOCK_CELLS", 1)
    assert_allclose(abs(Box.around(BLOBS, "pca").edges), abs(whole.edges))


def test_gap_finds_blobs_and_noise():
    options = {"clusterer": cluster.KMeans(n_init=2), "n_references": 10, "rng": 0}
    result = cv.gap_statistic(BLOBS, ks=range(1, 6), **options)
    assert (result.best_k, set(result.picks.values()), result.notes) == (3, {3}, ())
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["best_k"] == 3
    assert cv.gap_statistic(NOISE, ks=range(1, 4), **options).best_k == 1
    assert "edge of the range" in repr(cv.gap_statistic(BLOBS, ks=range(1, 4), **options))


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_gap_ignores_scale(scale):
    plain, scaled = (
        cv.gap_statistic(X, slabs, n_references=3, rng=0) for X in (BLOBS, BLOBS * scale)
    )
    assert_allclose(scaled.gap, plain.gap, atol=1e-9)


def test_clusters_without_spread_have_an_infinite_gap():
    result = cv.gap_statistic(np.repeat([[0], [1], [5]], 10, 0), slabs, ks=range(1, 5), rng=0)
    assert result.gap[2] == np.inf
    assert result.picks["globalSEmax"] == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ks": [0, 2]}, "at least 1"),
        ({"ks": [2.5]}, "whole number"),
        ({"ks": []}, "at least one k"),
        ({"ks": range(1, 10**12)}, "less than the 90 rows"),
        ({"n_references": 1}, "n_references"),
        ({"box": "ball"}, "box must be"),
        ({"rule": "elbow"}, "rule must be"),
        ({"X": np.ones((9, 2))}, "all rows of X are equal"),
        ({"X": [[0, 1], [np.nan, 2], [3, 4]]}, "row 1"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(ValueError, match=message):
        cv.gap_statistic(**({"X": BLOBS} | change))
