"""Indices as scorers for scikit-learn's searches."""

import pickle

import numpy as np
import pytest

import clusterval as cv

pytest.importorskip("sklearn")

from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

TRUE = np.arange(90) % 3
BLOBS = np.random.default_rng(0).normal(size=(90, 3)) + 12 * np.eye(3)[TRUE]
ALL_ROWS = [(np.arange(90), np.arange(90))]


@pytest.mark.parametrize(
    "name", ["silhouette", "davies_bouldin", "ari", "variation_of_information"]
)
@pytest.mark.parametrize(
    ("last", "folds"),
    [(KMeans(n_init=2, random_state=0), 2), (AgglomerativeClustering(), ALL_ROWS)],
)
def test_in_a_search_over_a_pipeline(name, last, folds):
    pipeline = make_pipeline(StandardScaler(), last)
    grid = {f"{pipeline.steps[-1][0]}__n_clusters": [2, 3, 6]}
    scoring = pickle.loads(pickle.dumps(cv.scorer(name)))
    search = GridSearchCV(pipeline, grid, scoring=scoring, cv=folds)
    assert list(search.fit(BLOBS * [1, 1, 1000], TRUE).best_params_.values()) == [3]


def test_lower_is_better_is_negated():
    model = KMeans(3, random_state=0).fit(BLOBS)
    expected = -cv.davies_bouldin_score(BLOBS, model.labels_)
    assert cv.scorer("davies_bouldin")(model, BLOBS) == pytest.approx(expected)


def test_nan_comes_with_its_reason():
    with pytest.warns(UserWarning, match="scores NaN: labels has 1 cluster"):
        assert np.isnan(cv.scorer("silhouette")(DBSCAN(eps=100).fit(BLOBS), BLOBS))


def test_labels_that_are_mostly_noise_score_worst():
    model = DBSCAN(eps=0.7, min_samples=3).fit(BLOBS)
    assert cv.silhouette_score(BLOBS, model.labels_, noise="exclude") > 0.5
    assert cv.scorer("silhouette")(model, BLOBS) == -1


@pytest.mark.parametrize("fitted", [BLOBS[TRUE.argsort()], BLOBS[:60]])
def test_without_predict_other_rows_are_refused(fitted):
    with pytest.raises(ValueError, match=r"no predict.*tune"):
        cv.scorer("ari")(AgglomerativeClustering(3).fit(fitted), BLOBS, TRUE)


def test_an_external_index_needs_classes():
    with pytest.raises(ValueError, match="needs the classes"):
        cv.scorer("ari")(KMeans(3).fit(BLOBS), BLOBS)


@pytest.mark.parametrize(
    ("name", "metric", "message"),
    [
        ("elbow", "euclidean", "no index 'elbow'"),
        ("silhouette", "cosin", "not 'cosin'"),
        ("dbcv", "hamming", "does not take hamming"),
        ("dbcv", "precomputed", "pass it as dimension"),
        ("davies_bouldin", "precomputed", "needs features"),
    ],
)
def test_what_can_never_score_is_refused_when_it_is_made(name, metric, message):
    with pytest.raises(ValueError, match=message):
        cv.scorer(name, metric=metric)
