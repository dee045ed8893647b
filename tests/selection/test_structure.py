"""The test for structure: against one group, and against uniform noise."""

import json

import numpy as np
import pytest

import clusterval as cv

cluster = pytest.importorskip("sklearn.cluster")

BLOBS = np.random.default_rng(0).normal(size=(90, 3)) + 12 * np.eye(3).repeat(30, axis=0)
NOISE = np.random.default_rng(0).random((90, 2))


def slabs(X, k):
    return X[:, 0].argsort().argsort() * k // len(X)


def test_several_groups_are_found_with_one_fit():
    calls = []
    result = cv.structure_test(BLOBS, lambda X: calls.append(1) or X.argmax(axis=1), rng=0)
    assert result.pvalue == cv.separation(BLOBS, BLOBS.argmax(axis=1)).pvalue < 0.001
    assert (result.against, len(calls)) == ("one group", 1)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["separation"]["n_groups"] == 3


def test_a_skewed_cloud_is_one_group_though_it_is_not_uniform():
    X, kmeans = np.random.default_rng(0).lognormal(size=(300, 4)), cluster.KMeans(3, n_init=2)
    assert cv.structure_test(X, kmeans, rng=0).pvalue > 0.05
    assert cv.structure_test(X, kmeans, 19, against="uniform", rng=0).pvalue == 0.05


def test_one_cluster_is_no_evidence():
    assert cv.structure_test(BLOBS, cluster.DBSCAN(eps=100)).pvalue == 1


def test_options_of_the_other_test_are_refused():
    with pytest.raises(ValueError, match="only to against='uniform'"):
        cv.structure_test(BLOBS, cluster.KMeans(3), against="one group", box="axes")
    with pytest.raises(ValueError, match="against must be"):
        cv.structure_test(BLOBS, cluster.KMeans(3), against="gaussian")


@pytest.mark.parametrize("index", ["silhouette", "davies_bouldin"])
def test_against_uniform_noise(index):
    options = {"clusterer": cluster.KMeans(3), "n_references": 19, "index": index, "rng": 0}
    found = cv.structure_test(BLOBS, **options)
    assert found.pvalue == 1 / 20
    assert found.statistic == pytest.approx(cv.evaluate(BLOBS, np.arange(90) // 30).scores[index])
    assert "p = 0.05" in repr(found)
    assert cv.structure_test(NOISE, **options).pvalue > 0.1


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_distances_that_uniform_references_cannot_have_are_refused(metric):
    with pytest.raises(ValueError, match=metric):
        cv.structure_test(BLOBS > 3, cluster.KMeans(3), against="uniform", metric=metric)


@pytest.mark.parametrize("box", ["pca", "axes"])
def test_uniform_noise_on_uneven_scales_has_no_structure(box):
    sets = np.random.default_rng(0).random((5, 300, 5)) * [10, 1, 1, 1, 1]
    ward = cluster.AgglomerativeClustering(8)
    pvalues = [cv.structure_test(X, ward, 9, box=box, rng=0).pvalue for X in sets]
    assert np.mean(pvalues) > 0.3


def test_pvalue_counts_the_references_that_score_as_well():
    result = cv.structure_test(NOISE, lambda X: slabs(X, 2), n_references=30, box="axes", rng=0)
    assert 0 < (result.null >= result.statistic).sum() < 30
    assert result.pvalue == (1 + (result.null >= result.statistic).sum()) / 31


def test_structure_test_with_noise_and_undefined_references():
    dbscan = cluster.DBSCAN(eps=1.2, min_samples=8)
    labels = dbscan.fit_predict(BLOBS)
    result = cv.structure_test(BLOBS, dbscan, n_references=9, against="uniform", rng=0)
    values = cv.silhouette_samples(BLOBS, labels, noise="exclude")
    assert result.statistic == pytest.approx(np.nansum(values) / 90)
    assert np.isnan(result.null).any()
    assert result.pvalue == 0.1
    json.dumps(result.to_dict(), allow_nan=False)
    with pytest.raises(ValueError, match="at least 2"):
        cv.structure_test(BLOBS, cluster.DBSCAN(eps=100), against="uniform")
