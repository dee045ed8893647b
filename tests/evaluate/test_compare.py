"""`compare`: ranks, the best labeling and the agreement between labelings."""

import json

import numpy as np
import pytest

import clusterval as cv

TRUE = np.arange(150) % 3
X = np.random.default_rng(0).normal(size=(150, 3)) + 5 * np.eye(3)[TRUE]
LABELINGS = {"merged": TRUE.clip(max=1), "true": TRUE, "split": np.arange(150) % 6}


def test_ranks_follow_each_direction():
    result = cv.compare(X, LABELINGS | {"same": TRUE})
    assert result.best == "true"
    for index in ("silhouette", "davies_bouldin"):
        assert result.ranks[index] == {"true": 1, "same": 1, "merged": 3, "split": 4}
    assert result.reports["split"].scores == cv.evaluate(X, LABELINGS["split"]).scores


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
    assert "silhouette over all rows" in repr(result)
    assert cv.compare(X, labelings, by="silhouette").best == "true"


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
