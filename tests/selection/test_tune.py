"""`tune`: every setting fitted to all rows, and compared."""

import json

import numpy as np
import pytest

import clusterval as cv

pytest.importorskip("sklearn")

from sklearn.cluster import DBSCAN, AgglomerativeClustering
from sklearn.datasets import make_moons
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

MOONS, MOON = make_moons(400, noise=0.06, random_state=0)
TRUE = np.arange(90) % 3
BLOBS = np.random.default_rng(0).normal(size=(90, 3)) + 12 * np.eye(3)[TRUE]


def ward(X, k, linkage="ward"):
    return AgglomerativeClustering(k, linkage=linkage).fit_predict(X)


def test_it_is_a_comparison_of_fits_to_all_rows():
    result = cv.tune(MOONS, DBSCAN(), {"eps": np.array([0.03, 0.06, 0.2, 0.5])})
    labelings = {f"eps={eps}": DBSCAN(eps).fit_predict(MOONS) for eps in (0.03, 0.06, 0.2, 0.5)}
    np.testing.assert_equal(result.labelings, labelings)
    assert result.ranks == cv.compare(MOONS, labelings).ranks
    assert result.best_params == {"eps": 0.2}
    assert cv.adjusted_rand_score(MOON, result.labels) == 1
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["best_params"] == {"eps": 0.2}


def test_a_function_gets_the_settings_as_keywords():
    result = cv.tune(BLOBS, ward, [{"k": [2, 4]}, {"k": [3], "linkage": ["single"]}])
    assert list(result.params) == ["k=2", "k=4", "k=3, linkage=single"]
    assert result.best_params == {"k": 3, "linkage": "single"}


def test_a_reference_decides():
    result = cv.tune(BLOBS, ward, {"k": [2, 3, 4]}, reference=ward(BLOBS, 2))
    assert (result.best_params, result.by) == ({"k": 2}, "ari")
    assert "k=2 is at the edge of the grid" in result.notes[-1]


def test_stability_on_request():
    result = cv.tune(BLOBS, ward, {"k": [9, 3]}, by="stability", n_resamples=5, rng=0)
    assert (result.best_params, result.by) == ({"k": 3}, "stability")
    assert result.stability["k=9"] < result.stability["k=3"] == 1
    assert "stability" in result.to_dict()["ranks"]


def test_settings_of_an_earlier_step_are_scored_in_one_space():
    pipeline = make_pipeline(PCA(), AgglomerativeClustering(3))
    result = cv.tune(BLOBS, pipeline, {"pca__n_components": [2, 3]})
    scores = [report.scores["silhouette"] for report in result.reports.values()]
    assert scores == pytest.approx([cv.silhouette_score(BLOBS, TRUE)] * 2)


def test_no_setting_has_a_score():
    result = cv.tune(BLOBS, DBSCAN(), {"eps": [1e-3, 1e3]})
    assert (result.best_params, result.labels) == (None, None)
    assert any("Undefined" in note for note in result.notes)


def test_bad_arguments():
    with pytest.raises(ValueError, match="grid must map"):
        cv.tune(BLOBS, DBSCAN(), {})
    with pytest.raises(ValueError, match="Invalid parameter 'epsilon'"):
        cv.tune(BLOBS, DBSCAN(), {"epsilon": [1]})
    with pytest.raises(cv.FitError, match="with eps=-1"):
        cv.tune(BLOBS, DBSCAN(), {"eps": [1, -1]})
    with pytest.raises(ValueError, match="reference has 89"):
        cv.tune(BLOBS, DBSCAN(), {"eps": [1]}, TRUE[1:])


def test_a_grid_in_which_nothing_scores_says_so():
    result = cv.tune(np.arange(40.0), lambda X, k: np.zeros(len(X)), {"k": [1, 2]}, n_jobs=1)
    assert (result.best_params, result.labels) == (None, None)
    assert "None is best" in str(result)
