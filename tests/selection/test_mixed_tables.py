"""Selection under Gower's distance, with each kind of clusterer."""

import numpy as np
import plain
import pytest
from numpy.testing import assert_allclose

import clusterval as cv

pd = pytest.importorskip("pandas")
cluster = pytest.importorskip("sklearn.cluster")

from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

SEGMENTS = np.arange(240) % 3
GOWER = {"metric": "gower", "rng": 0, "n_jobs": 1}


def customers(segments=SEGMENTS):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "spend": rng.normal(1000 + 900 * (segments == 0), 100),
            "age": rng.normal(40 + 30 * (segments == 1), 4),
            "plan": np.array(["free", "basic", "gold"])[SEGMENTS],
        }
    )
    return frame.mask(rng.random(frame.shape) < [0, 0.03, 0.03])


def by_spend_and_age(frame, k=3):
    values = frame[["spend", "age"]].fillna(40) / [100, 4]
    return cluster.KMeans(k, n_init=3, random_state=0).fit_predict(values)


def pipeline():
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    encoder = make_column_transformer((numbers, ["spend", "age"]), (OneHotEncoder(), ["plan"]))
    return make_pipeline(encoder, cluster.KMeans(3, n_init=3))


CLUSTERERS = {
    "points": lambda: cluster.KMeans(3, n_init=3),
    "distances": lambda: cluster.AgglomerativeClustering(
        3, metric="precomputed", linkage="average"
    ),
    "similarities": lambda: cluster.SpectralClustering(3, affinity="precomputed"),
    "function": lambda: by_spend_and_age,
    "pipeline": pipeline,
}


@pytest.mark.parametrize("kind", [*CLUSTERERS, "default"])
def test_choose_k_scores_the_table_itself(kind):
    frame, clusterer = customers(), CLUSTERERS.get(kind, lambda: None)()
    choice = cv.choose_k(frame, clusterer, range(1, 5), **GOWER)
    assert choice.best_k == 3
    assert cv.adjusted_rand_score(SEGMENTS, choice.labels) > 0.9
    score = cv.silhouette_score(frame, choice.labels, metric="gower")
    assert choice.reports[3].scores["silhouette"] == pytest.approx(score)


@pytest.mark.parametrize("kind", CLUSTERERS)
def test_stability_and_structure(kind):
    frame, clusterer = customers(), CLUSTERERS[kind]()
    assert cv.stability(frame, clusterer, 3, **GOWER).jaccard.min() > 0.9
    assert cv.structure_test(frame, clusterer, **GOWER).pvalue < 0.001


def test_independent_columns_have_no_clusters():
    frame = customers(np.full(240, 2))
    assert cv.choose_k(frame, ks=range(1, 6), **GOWER).best_k == 1
    assert cv.separation(frame, SEGMENTS, metric="gower").n_groups == 1
    assert cv.separation(customers(), SEGMENTS, metric="gower").n_groups == 3


def test_tune_gives_the_weighted_distances_to_an_estimator_that_takes_them():
    frame, seen = customers(), []

    class Recording(cluster.DBSCAN):
        def fit_predict(self, X):
            seen.append(X)
            return super().fit_predict(X)

    grid = {"eps": [0.001, 0.1, 0.9]}
    found = cv.tune(frame, Recording(metric="precomputed"), grid, w=[2, 1, 1], **GOWER)
    assert found.best_params == {"eps": 0.1}
    columns = [column.to_numpy() for _, column in frame.items()]
    assert_allclose(seen[0], plain.gower(columns, [2, 1, 1]), atol=1e-14)


def test_a_scorer_scores_the_table_and_not_what_a_pipeline_makes_of_it():
    frame = customers()
    model = pipeline().fit(frame)
    expected = cv.silhouette_score(frame, model.predict(frame), metric="gower")
    assert cv.scorer("silhouette", metric="gower")(model, frame) == pytest.approx(expected)


def test_what_needs_euclidean_features_says_what_to_use():
    frame, kmeans = customers(), cluster.KMeans(3)
    with pytest.raises(ValueError, match="criteria 'valleys' and 'silhouette'"):
        cv.choose_k(frame, ks=[1, 2], criteria=["gap"], **GOWER)
    with pytest.raises(ValueError, match="against='one group'"):
        cv.structure_test(frame, kmeans, against="uniform", **GOWER)
    with pytest.raises(ValueError, match="cannot score gower"):
        cv.scorer("davies_bouldin", metric="gower")
    with pytest.raises(ValueError, match="only for a mixed table"):
        cv.stability(frame, kmeans, metric="cosine")
    for function in cv.gap_statistic, cv.prediction_strength:
        with pytest.raises(ValueError, match=r"choose_k, .* metric='gower'"):
            function(frame)
