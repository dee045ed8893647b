"""Repeated rows are measured once, and labelings that agree share a pass. Neither moves a value."""

from unittest.mock import Mock

import numpy as np
import plain
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform

import clusterval as cv
from clusterval._stats.distances import by_pairs


@pytest.fixture(autouse=True)
def even_when_small(monkeypatch):
    monkeypatch.setattr(by_pairs, "LEAST_COST", 0)


@pytest.fixture
def planners(monkeypatch):
    monkeypatch.setattr(by_pairs, "Planner", spy := Mock(wraps=by_pairs.Planner))
    return spy


def assert_plain(result, X, labels, metric="euclidean", weights=None, **options):
    rows = np.flatnonzero(labels >= 0)
    rows = rows if weights is None else rows.repeat(weights[rows])
    distances = squareform(pdist(X[rows].astype(float), metric, **options))
    values, a, b, _ = plain.silhouette_parts(distances, labels[rows])
    for found, expected in [(result.values, values), (result.a, a), (result.b, b)]:
        np.testing.assert_allclose(found[rows], expected, *[plain.TOLERANCE[X.dtype.name]] * 2)
    assert np.isnan(np.delete(result.values, rows)).all()


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "canberra", "seuclidean"])
def test_repeated_rows_are_measured_once(metric, form, planners):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=60), rng.normal(size=(60, 40)) * (rng.random((60, 40)) < 0.1)]
    picks, weights = rng.integers(60, size=900), rng.integers(3, size=900)
    labels = np.where(rng.random(900) < 0.1, rng.integers(-1, 4, 900), picks % 4)
    labels[picks == 0] = 4  # A cluster of one repeated point.
    options = {"metric": metric, "noise": "exclude", "sample_weight": weights}
    result = cv.silhouette(form(X[picks]), labels, **options)
    assert_plain(result, X[picks], labels, metric, weights)
    distinct = {(pick, label) for pick, label, w in zip(picks, labels, weights, strict=True) if w}
    assert len(planners.call_args.args[1].rows) == sum(label >= 0 for _, label in distinct)


def sweep(X, ks):
    """Labelings that agree as those of k-means do: each row goes to the nearest of k centres."""
    return {k: cdist(X, X[:k]).argmin(axis=1) for k in ks}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "options", [{"metric": "euclidean"}, {"metric": "chebyshev"}, {"metric": "minkowski", "p": 3}]
)
def test_labelings_that_agree_share_one_pass(options, dtype, isa, planners):
    X = plain.gaussians(1500, 7, 4, gap=1)[0].astype(dtype)
    labelings, weights = sweep(X, range(2, 10)), np.arange(1500) % 3
    labelings[3][::9] = labelings[4][:400] = -1
    labelings[5][1] = 7  # A row alone.
    found = cv.compare(X, labelings, indices="silhouette", sample_weight=weights, **options)
    assert not planners.called
    for k, labels in labelings.items():
        assert_plain(found.reports[k].silhouette, X, labels, weights=weights, **options)


def test_unrelated_and_undefined_labelings_go_apart(planners):
    X, rng = plain.gaussians(1500, 7, 4, gap=1)[0], np.random.default_rng(0)
    labelings = sweep(X, range(2, 8)) | {"random": rng.integers(300, size=1500)}
    found = cv.compare(X, labelings | {"one": np.zeros(1500)}, indices="silhouette")
    assert planners.call_count == 1
    assert np.isnan(found.reports["one"].scores["silhouette"])
    for name, labels in labelings.items():
        assert_plain(found.reports[name].silhouette, X, labels)


def test_a_shared_pass_gives_the_same_bits_on_any_number_of_threads(many_cores, planners):
    X = plain.gaussians(9000, 5, 6)[0]
    one, many = (
        cv.compare(X, sweep(X, range(2, 12)), indices="silhouette", n_jobs=n) for n in (1, 5)
    )
    assert not planners.called
    for k, report in one.reports.items():
        np.testing.assert_array_equal(report.silhouette.values, many.reports[k].silhouette.values)
        alone = cv.silhouette(X, sweep(X, [k])[k])
        np.testing.assert_allclose(report.silhouette.values, alone.values, 0, 1e-12)
        np.testing.assert_array_equal(report.silhouette.neighbor, alone.neighbor)
