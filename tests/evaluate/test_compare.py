"""`compare`: ranks, the best labeling and the agreement between labelings."""

import json

import numpy as np
import pytest

import clusterval as cv
from clusterval._indices.registry import INDICES

TRUE = np.arange(150) % 3
X = np.random.default_rng(0).normal(size=(150, 3)) + 5 * np.eye(3)[TRUE]
LABELINGS = {"merged": TRUE.clip(max=1), "true": TRUE, "split": np.arange(150) % 6}


def test_ranks_follow_each_direction():
    result = cv.compare(X, LABELINGS | {"same": TRUE})
    assert result.best == "true"
    for index in ("silhouette", "davies_bouldin"):
        assert result.ranks[index] == {"true": 1, "same": 1, "merged": 3, "split": 4}
    alone = cv.evaluate(X, LABELINGS["split"], indices=list(result.ranks))
    assert result.reports["split"].scores == alone.scores


def test_shapes_that_are_not_round_are_judged_fairly():
    rng, ring = np.random.default_rng(0), np.arange(600) % 2
    angles = rng.uniform(0, 2 * np.pi, 600)
    points = np.c_[np.cos(angles), np.sin(angles)] * rng.normal(1 + 2 * ring, 0.15)[:, None]
    result = cv.compare(points, {"cut": points[:, 0] > 0, "rings": ring})
    assert (result.best, result.by) == ("rings", "separation")
    assert result.ranks["silhouette"]["cut"] == 1
    assert "davies_bouldin prefer cut; separation prefers rings" in result.notes[0]
    assert "any shape" in result.reason


def test_the_silhouette_decides_if_no_labeling_has_a_valley():
    cloud = np.random.default_rng(0).normal(size=(400, 2)) * [3, 1]
    result = cv.compare(cloud, {"along": cloud[:, 1] > 0, "across": cloud[:, 0] > 0})
    assert (result.best, result.by) == ("across", "silhouette")
    assert "no clear valley" in result.reason


def test_the_silhouette_decides_if_valleys_cannot_be_sought():
    result = cv.compare(np.where(np.eye(150, 3), np.nan, X), LABELINGS, metric="nan_euclidean")
    assert (result.best, result.by) == ("true", "silhouette")
    assert "could not be sought" in result.reason


def test_a_reference_decides():
    result = cv.compare(X, LABELINGS, LABELINGS["merged"])
    assert (result.best, result.by) == ("merged", "ari")


@pytest.mark.parametrize("by", [None, *(n for n in INDICES if INDICES[n].kind == "internal")])
def test_no_index_is_won_by_calling_most_rows_noise(by):
    cores = np.where(np.linalg.norm(X - 5 * np.eye(3)[TRUE], axis=1) < 1, TRUE, -1)
    assert cv.compare(X, {"cores": cores, "true": TRUE}, by=by).best == "true"


def test_pairwise_ari():
    labelings = LABELINGS | {"noisy": np.where(X[:, 0] > 5, -1, TRUE)}
    expected = [
        [cv.adjusted_rand_score(a, b) for a in labelings.values()] for b in labelings.values()
    ]
    assert np.array_equal(cv.compare(X, labelings).pairwise_ari, expected)


def test_calling_hard_points_noise_does_not_win():
    easy = np.where(cv.silhouette_samples(X, TRUE) > 0.7, TRUE, -1)
    labelings = {"easy": easy, "true": TRUE}
    result = cv.compare(X, labelings)
    assert result.best == "true"
    result = cv.compare(X, labelings, by="silhouette")
    assert result.best == "true"
    assert "silhouette over all rows" in repr(result)


def test_by_adds_its_index():
    result = cv.compare(X, LABELINGS, reference=LABELINGS["split"], by="variation_of_information")
    assert (result.best, result.by) == ("split", "variation_of_information")
    assert cv.compare(X, LABELINGS, indices=["davies_bouldin"]).best == "true"


def test_undefined_scores_end_nothing():
    undefined = {"one": TRUE * 0, "all noise": TRUE * 0 - 1, "singletons": np.arange(150)}
    result = cv.compare(X, undefined | {"true": TRUE})
    assert result.best == "true"
    for name in undefined:
        assert np.isnan(result.reports[name].scores["silhouette"])
        assert result.ranks["silhouette"][name] is None
        assert any(note.startswith(f"{name}: Undefined") for note in result.notes)
        assert "Undefined" in repr(result.reports[name])
    content = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert content["reports"]["one"]["scores"]["silhouette"] is None
    assert cv.compare(X, undefined, noise="exclude").best is None


def test_labels_alone():
    assert cv.compare(None, LABELINGS, reference=TRUE).best == "true"
    result = cv.compare(None, LABELINGS)
    assert result.best is None
    assert "ARI between labelings" in repr(result)


def test_a_frame_of_labelings():
    pandas = pytest.importorskip("pandas")
    frame = cv.compare(X, pandas.DataFrame(LABELINGS)).to_frame()
    assert frame["k"].to_dict() == {"merged": 2, "true": 3, "split": 6}


def test_names_stay_text_in_html():
    html = cv.compare(X, {"<b>a</b>": TRUE, "<i>": TRUE * 0})._repr_html_()
    assert "<b>" not in html
    assert "<i>" not in html
    assert "&lt;b&gt;a" in html


def test_errors_name_the_labeling():
    with pytest.raises(ValueError, match=r"labelings\['short'\] has 149"):
        cv.compare(X, {"true": TRUE, "short": TRUE[1:]})
    with pytest.raises(ValueError, match=r"labelings\['short'\] has 149"):
        cv.compare(None, {"true": TRUE, "short": TRUE[1:]})
    with pytest.raises(TypeError, match="must map names to labels"):
        cv.compare(X, [TRUE])
    with pytest.raises(ValueError, match="needs a reference"):
        cv.compare(X, LABELINGS, by="ari")
