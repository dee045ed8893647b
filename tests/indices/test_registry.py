"""The tables of indices and of distances name what exists, and a new entry needs no more."""

import sys
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import plain
import pytest
from scipy.spatial.distance import cdist

import clusterval as cv
from clusterval._indices.registry import INDICES, Index, Score
from clusterval._inputs import metrics
from clusterval._inputs.data import check_data
from clusterval._stats.distances import select

X, LABELS = plain.gaussians(90, 3, 3, gap=9)


def test_every_row_names_a_function():
    for index in INDICES.values():
        for path in filter(None, [index.formula, index.estimate]):
            file, function = path.split(".")
            assert callable(getattr(import_module(f"clusterval._indices.{file}"), function))
    for distance in [*metrics.DISTANCES.values(), metrics.FUNCTION]:
        assert callable(getattr(select, distance.method))


@pytest.fixture
def unexplained(monkeypatch):
    """Adds an index, W / (W + B), and gives its value for X and LABELS."""

    def formula(statistics):
        moments = statistics.moments()
        return Score(moments.within / (moments.within + moments.between))

    row = Index("unexplained", "W / T", "new.formula", "centroids", high=1, larger_is_better=False)
    monkeypatch.setitem(sys.modules, "clusterval._indices.new", SimpleNamespace(formula=formula))
    monkeypatch.setitem(INDICES, row.name, row)
    within = sum(
        len(cluster) * cluster.var(axis=0).sum() for cluster in plain.clusters_of(X, LABELS)
    )
    return pytest.approx(within / (len(X) * X.var(axis=0).sum()))


def test_a_new_index_is_in_reports(unexplained):
    report = cv.evaluate(X, LABELS, indices="all")
    assert report.scores["unexplained"] == unexplained
    assert report.to_dict()["larger_is_better"]["unexplained"] is False
    comparison = cv.compare(X, {"merged": LABELS % 2, "true": LABELS}, by="unexplained")
    assert comparison.best == "true"
    assert "lower for davies_bouldin, unexplained" in repr(comparison)


def test_a_new_index_selects(unexplained):
    kmeans = pytest.importorskip("sklearn.cluster").KMeans(3, n_init=3, random_state=0)
    assert -cv.scorer("unexplained")(kmeans.fit(X), X) == unexplained
    assert cv.choose_k(X, kmeans, [2, 3], criteria="unexplained", rng=0).picks == {"unexplained": 3}
    test = cv.structure_test(X, kmeans, 4, index="unexplained", rng=0)
    assert (test.statistic, test.pvalue) == (unexplained, 0.2)


def test_a_new_index_runs_on_dask(unexplained):
    chunked = pytest.importorskip("dask.array").from_array(X, chunks=(40, -1))
    assert cv.evaluate(chunked, LABELS, indices="unexplained").scores["unexplained"] == unexplained


def test_a_new_distance_is_a_row_and_a_function(monkeypatch):
    def chord(statistics):
        rows = statistics.points.values
        units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        return statistics.on(check_data(units, statistics.runner)).method

    monkeypatch.setattr(select, "chord", chord, raising=False)
    monkeypatch.setitem(metrics.DISTANCES, "chord", metrics.Distance("chord", options=()))
    monkeypatch.setitem(metrics._CANONICAL, "chord", "chord")  # Derived from the table on import.
    expected = plain.silhouette_parts(np.sqrt(2 * cdist(X, X, "cosine").clip(0)), LABELS)[0]
    assert cv.silhouette_samples(X, LABELS, metric="chord") == pytest.approx(expected)
    report = cv.evaluate(X, LABELS, indices=["silhouette", "dunn"], metric="chord")
    assert report.scores["silhouette"] == pytest.approx(expected.mean())
    assert any("Dunn does not take chord" in note for note in report.notes)
