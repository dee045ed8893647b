"""Very wide rows are measured in slabs, and small integers as integers."""

import numpy as np
import plain
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import clusterval as cv
from clusterval._kernels.arguments import BLOCK, Pairs, Rows
from clusterval._runtime.machine import dense_kernels
from clusterval._runtime.threads import one_thread

# Each is a little wider than one slab, or than two.
WIDE = [("float64", 1025), ("float64", 2100), ("float32", 2051), ("uint8", 4100)]


def clusters_in(dtype, n, d, k):
    X, labels = plain.gaussians(n, d, k)
    return ((X * 30 + 128).clip(0, 255) if dtype == "uint8" else X).astype(dtype), labels


def tolerance(dtype):
    return plain.TOLERANCE["float32" if dtype == "float32" else "float64"]


@pytest.mark.parametrize(("dtype", "d"), WIDE)
@pytest.mark.parametrize("k", [2, 30])
def test_wide_rows_meet_the_definition(dtype, d, k, isa):
    X, labels = clusters_in(dtype, 170, d, k)
    X[1], X[2, :1000] = X[0], X[0, :1000]
    weights = np.arange(len(X)) % 2 + 1
    expected = plain.silhouettes(X.repeat(weights, 0), labels.repeat(weights))
    found = cv.silhouette_samples(X, labels, sample_weight=weights)
    assert_allclose(found.repeat(weights), expected, 0, tolerance(dtype))


@pytest.mark.parametrize(("dtype", "d"), WIDE[::2] + WIDE[3:])
def test_more_rows_than_a_table_holds(dtype, d, isa):
    """Rows that are 0 in most features keep the definition quick."""
    rng, row_ids = np.random.default_rng(0), np.arange(1200)
    few = rng.integers(256, size=(1200, 3))
    X = np.zeros((1200, d), dtype)
    X[:, [0, d // 2, -1]] = few
    distances = cdist(few, few)
    kernel, rows = (
        dense_kernels("float32" if dtype == "float32" else "float64"),
        Rows(X, largest=255),
    )
    blocks, sums = np.array([(0, 600, 0, 600, 1), (600, 1200, 0, 70, 0)], BLOCK), np.zeros(1200)
    job = kernel.BlockSums(
        Pairs(rows, rows, "euclidean"), row_ids=row_ids, blocks=blocks, sums=sums
    )
    while job.next_wave():
        one_thread().run(job)
    expected = np.r_[distances[:600, :600].sum(axis=1), distances[600:, :70].sum(axis=1)]
    assert_allclose(sums, expected, tolerance(dtype))


def test_one_scan_fills_several_tables(isa):
    X, labels = clusters_in("float64", 1200, 1030, 2)
    X[:, 3:-3] = 0
    distances, together = cdist(*[X[:, X.any(axis=0)]] * 2), labels == labels[:, None]
    expected = distances[~together].min() / distances[together].max()
    assert cv.dunn_score(X, labels) == pytest.approx(expected, rel=1e-10)
    pairs = np.arange(1200) // 2
    expected = plain.silhouette_parts(distances, pairs)[0]
    assert_allclose(cv.silhouette_samples(X, pairs), expected, 0, 1e-10)


@pytest.mark.parametrize(("dtype", "d"), [("float64", 1100), ("uint8", 50)])
def test_extreme_pairs(dtype, d, isa):
    X, labels = clusters_in(dtype, 120, d, 3)
    distances, together = cdist(X, X), labels == labels[:, None]
    expected = distances[~together].min() / distances[together].max()
    assert cv.dunn_score(X, labels) == pytest.approx(expected, rel=1e-10)
    assert_allclose(cv.dbcv(X, labels).values, plain.validities(X, labels), 0, 1e-10)


@pytest.mark.parametrize("largest", [1, 1999, 2000, 2048, 32767])
@pytest.mark.parametrize("d", [24, 33, 1030])
def test_integers_at_and_past_the_limit_of_packing(largest, d, isa, always_plan):
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    X = rng.choice([-largest, 0, largest], size=(90, d)).astype("int16")
    X[:4], X[4:8] = largest, -largest
    assert_allclose(cv.silhouette_samples(X, labels), plain.silhouettes(X, labels), 0, 1e-10)


def test_integers_at_unit_length_are_not_packed(isa):
    X, labels = clusters_in("uint8", 100, 40, 3)
    found = cv.dunn_score(X, labels, metric="cosine")
    assert found == pytest.approx(cv.dunn_score(X / 1, labels, metric="cosine"), rel=1e-10)


@pytest.mark.parametrize(("dtype", "d"), [("float64", 1100), ("uint8", 50)])
def test_threads_change_no_bit(dtype, d, many_cores):
    X, labels = clusters_in(dtype, 700, d, 3)
    assert_array_equal(*(cv.silhouette_samples(X, labels, n_jobs=n) for n in (1, 5)))


def test_rows_that_differ_only_where_they_are_not_probed(monkeypatch):
    monkeypatch.setattr("clusterval._stats.distances.by_pairs.LEAST_COST", 0)
    X, labels = clusters_in("float64", 60, 600, 3)
    X[:, ::2] = 1
    assert_allclose(cv.silhouette_samples(X, labels), plain.silhouettes(X, labels), 0, 1e-10)
