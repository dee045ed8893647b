"""`compare` prepares what does not depend on the labels once, and that changes no value."""

from importlib import import_module
from unittest.mock import Mock

import numpy as np
import plain
import pytest
from scipy import sparse

import clusterval as cv

X, TRUE = plain.gaussians(3000, 4, 4)
WORDS = sparse.random(3000, 200, 0.03, "csr", random_state=0) + sparse.eye(3000, 200).tocsr()
WORDS = sparse.hstack([WORDS, np.abs(X[:, :1])], "csr")
LABELINGS = {"true": TRUE, "merged": TRUE // 2, "split": 2 * TRUE + (X[:, 0] > 0)}

# The data, the distance, and the function that does the work that is to be shared.
CASES = {
    "checks": (X, "euclidean", "_backend.check_data"),
    "row norms": (X, "cosine", "_stats.clusters.unit_rows"),
    "sparse row norms": (WORDS, "cosine", "_stats.distances.select.sparse_unit_rows"),
    "sorted features": (X, "manhattan", "_stats.distances.sorted_features._sort_lines"),
    "standardizing": (X, "seuclidean", "_stats.distances.transforms.standardizing"),
    "whitening": (X, "mahalanobis", "_stats.distances.transforms.whitening"),
    "sparse split": (WORDS, "euclidean", "_stats.clusters.split_rows"),
}


def with_noise(labelings, steps):
    """Every so many rows of each labeling become noise; none for a step of 0."""
    return {
        name: np.where(np.arange(len(X)) % step == 0, -1, labels) if step else labels
        for (name, labels), step in zip(labelings.items(), steps, strict=True)
    }


@pytest.mark.parametrize("step", [0, 7])
@pytest.mark.parametrize(("data", "metric", "worker"), CASES.values(), ids=CASES)
def test_three_labelings_prepare_as_much_as_one(data, metric, worker, step, monkeypatch):
    file, _, name = worker.rpartition(".")
    module = import_module(f"clusterval.{file}")
    monkeypatch.setattr(module, name, spy := Mock(wraps=getattr(module, name)))
    labelings = with_noise(LABELINGS, [step] * 3)
    cv.compare(data, {"true": labelings["true"]}, metric=metric, n_jobs=1)
    for_one = spy.call_count
    spy.reset_mock()
    cv.compare(data, labelings, metric=metric, n_jobs=1)
    assert spy.call_count == for_one > 0


@pytest.mark.parametrize("steps", [(0, 0, 0), (7, 7, 7), (7, 0, 5), (0, 5, 0)])
@pytest.mark.parametrize(("data", "metric"), [case[:2] for case in CASES.values()], ids=CASES)
def test_the_values_are_those_of_one_labeling_at_a_time(data, metric, steps):
    labelings = with_noise(LABELINGS, steps)
    for name, report in cv.compare(data, labelings, metric=metric).reports.items():
        alone = cv.evaluate(data, labelings[name], indices=list(report.scores), metric=metric)
        assert report.scores == alone.scores
        np.testing.assert_array_equal(report.silhouette.values, alone.silhouette.values)
