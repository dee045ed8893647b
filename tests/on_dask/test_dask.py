"""Dask input on the local scheduler gives what the same data gives in memory."""

import errno
import json
import os
import warnings
from dataclasses import replace

import numpy as np
import pytest
from dask_inputs import CUTS, LABEL_CUTS, blobs, chunked
from dask_inputs import small_blocks as small_blocks

import clusterval as cv
from clusterval._indices.silhouette import silhouette_widths

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")

from clusterval._dask import blocks, estimate, shuffle, tasks
from clusterval._dask.chunks import Chunks, Source
from clusterval._dask.moments import GlobalMoments
from clusterval._dask.row_scores import block_scores
from clusterval._dask.statistics import ChunkedStatistics
from clusterval._stats.distances.measurers import CpuMeasurer
from clusterval._stats.moments import Moments

METRICS = ["euclidean", "sqeuclidean", "cosine"]


def assert_same_silhouette(ours, expected, atol=1e-10):
    arrays = ours.values, ours.a, ours.b, ours.neighbor
    assert all(isinstance(array, da.Array) for array in arrays)
    values, a, b, neighbor = dask.compute(*arrays)
    np.testing.assert_allclose(values, expected.values, rtol=0, atol=atol)
    np.testing.assert_allclose([a, b], [expected.a, expected.b], rtol=atol)
    np.testing.assert_array_equal(neighbor, expected.neighbor)
    assert ours.score == pytest.approx(expected.score, abs=atol / 10)
    assert ours.macro_score == pytest.approx(expected.macro_score, abs=atol)
    np.testing.assert_array_equal(ours.clusters.names, expected.clusters.names)
    summaries = [list(each.clusters.columns().values())[1:] for each in (ours, expected)]
    np.testing.assert_allclose(*summaries, rtol=0, atol=atol)
    assert ours.notes == expected.notes


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("noise", ["cluster", "exclude", "singletons"])
def test_silhouette(metric, noise):
    X, labels = blobs()
    labels[labels == 4] = labels[:1] = -1  # The first chunk is all noise.
    ours = cv.silhouette(*chunked(X, labels), metric=metric, noise=noise)
    assert_same_silhouette(ours, cv.silhouette(X, labels, metric=metric, noise=noise))


@pytest.mark.usefixtures("always_plan")
@pytest.mark.parametrize(
    ("dtype", "apart", "sizes"),
    [
        ("float64", 0, (700, 500)),
        ("float64", 0.7, (450, 450, 100, 100, 50, 50)),
        ("float32", 1.5, (450, 450, 100, 100, 50, 50)),
        ("int8", 1.5, (600, *[3] * 200)),
    ],
)
def test_planned_blocks(dtype, apart, sizes):
    X, labels = blobs(sizes, d=9, apart=apart)
    X = (10 * X).astype(dtype)
    atol = 1e-5 if dtype == "float32" else 1e-10
    assert_same_silhouette(cv.silhouette(*chunked(X, labels)), cv.silhouette(X, labels), atol)


@pytest.mark.parametrize(("apart", "most"), [(0.9, 1.15), (0, 1.05)])
def test_pruning_and_shared_pairs_survive(monkeypatch, apart, most):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 2000)
    X, labels = blobs((3000, 3000, 1000, 1000, 1000, 1000), d=40, apart=apart)
    pairs, add_sums = [], CpuMeasurer.add_sums

    def counting(self, row_ids, blocks, sums):
        is_triangle = (blocks["shared"] == 1) & (blocks["query_start"] == blocks["target_start"])
        heights = blocks["query_stop"] - blocks["query_start"]
        areas = heights * (blocks["target_stop"] - blocks["target_start"])
        pairs.append((areas / (1 + is_triangle)).sum())
        add_sums(self, row_ids, blocks, sums)

    monkeypatch.setattr(CpuMeasurer, "add_sums", counting)
    monkeypatch.setattr(CpuMeasurer, "measure_all", None)
    expected, in_memory = cv.silhouette_score(X, labels), sum(pairs)
    pairs.clear()
    ours = cv.silhouette_score(da.from_array(X, (3000, -1)), labels)
    assert ours == pytest.approx(expected, abs=1e-12)
    assert sum(pairs) <= min(most * in_memory, 0.5001 * len(X) ** 2)


def test_the_first_of_equally_near_clusters_is_the_neighbor():
    X = np.repeat([[0.0, 0], [1, 0], [-1, 0], [0, 1]], 300, axis=0)
    labels = np.repeat([3, 2, 0, 1], 300)
    assert_same_silhouette(cv.silhouette(*chunked(X, labels)), cv.silhouette(X, labels))


@pytest.mark.parametrize("k", [10, 100_000])
def test_a_hundred_million_points_take_few_blocks(monkeypatch, k):
    monkeypatch.undo()
    sizes = np.random.default_rng(0).multinomial(10**8, np.random.default_rng(0).dirichlet([1] * k))
    spans = blocks.cut_blocks(sizes + 1, row_bytes=64)
    assert 128 <= len(spans) <= 256
    assert blocks.edges_of(spans)[-1] == 10**8 + k


def test_a_hundred_million_points_take_under_100000_tasks(monkeypatch):
    monkeypatch.undo()
    n, k, d = 10**8, 100, 16
    X, zeros = da.zeros((n, d), chunks=(n // 200, d), dtype="float32"), np.zeros(k)
    moments = Moments(zeros + n / k, np.zeros((k, 2, d)), zeros, zeros, zeros, None, 1.0)
    model, chunks = (
        GlobalMoments(moments, "float32", X.dtype, False),
        Chunks.of(Source(X), tasks.Scheduler(None)),
    )
    with dask.config.set(scheduler="processes"):  # Which gets the graph that a cluster would.
        places = da.arange(n, chunks=n // 200)
        scores, _ = block_scores(chunks, places, model, tasks.Scheduler(None), silhouette_widths)
    assert 20_000 < len(tasks.graph_of([tasks.merged(sum, scores)], "all")) < 100_000


@pytest.mark.parametrize(("dtype", "noise"), [("float64", "exclude"), ("float32", "cluster")])
def test_rows_sorted_in_a_file_give_the_same_bits(monkeypatch, tmp_path, dtype, noise):
    X, labels = blobs()
    lazy = chunked(X.astype(dtype), np.where(labels == labels[0], -1, labels))
    expected = cv.silhouette(*lazy, noise=noise)
    monkeypatch.setattr(shuffle, "MEMORY_BYTES", 0)
    monkeypatch.setattr(shuffle, "deliver", None)
    with dask.config.set({"temporary-directory": str(tmp_path / "new")}):
        ours = cv.silhouette(*lazy, noise=noise)
    assert ours.score == expected.score
    np.testing.assert_array_equal(ours.values, expected.values)
    assert os.listdir(tmp_path / "new") == []


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_shuffle_in_stages(monkeypatch, metric):
    monkeypatch.setattr(shuffle, "DIRECT_BATCHES", 0)
    X, labels = blobs()
    labels[:1] = -1  # The first chunk sends nothing.
    options = {"metric": metric, "noise": "exclude"}
    ours = cv.silhouette(*chunked(X, labels), **options)
    assert_same_silhouette(ours, cv.silhouette(X, labels, **options))


def test_no_room_for_the_sorted_rows(monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shuffle, "MEMORY_BYTES", 0)
    monkeypatch.setattr(os, "posix_fallocate", full, raising=False)
    with pytest.raises(OSError, match=r"57,600 bytes .*No space left.*temporary-directory"):
        cv.silhouette_score(*chunked(*blobs()))


def test_no_bit_depends_on_the_threads():
    X, labels = chunked(*blobs())
    one, two = (cv.silhouette_samples(X, labels, n_jobs=n_jobs).compute() for n_jobs in (1, 2))
    np.testing.assert_array_equal(one, two)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X,
        lambda X: X.astype("float32"),
        lambda X: X[:, 0],
        lambda X: X + 1e13,
        lambda X: X * 1e-300,
        lambda X: X * np.geomspace(1e250, 1e300, len(X))[:, None],
        lambda X: (X * np.geomspace(1e-15, 1e15, len(X))[:, None]).astype("float32"),
        lambda X: X * (np.arange(len(X)) > 230)[:, None] * 1e-200,
    ],
)
def test_moments_merge(change):
    X, labels = blobs()
    X = change(X)
    for function in cv.calinski_harabasz_score, cv.davies_bouldin_score:
        assert function(*chunked(X, labels)) == pytest.approx(function(X, labels), rel=1e-12)


@pytest.mark.parametrize("q", [0.5, 2, 3, 400, np.inf])
def test_davies_bouldin_orders(q):
    X, labels = blobs()
    labels = np.sort(labels) - 1  # Chunks lack clusters, and some hold only noise.
    expected = cv.davies_bouldin_score(X, labels, q=q, noise="exclude")
    ours = cv.davies_bouldin_score(*chunked(X, labels), q=q, noise="exclude")
    assert ours == pytest.approx(expected, rel=1e-12)


def test_dispersion_and_its_conventions():
    X, labels = blobs()
    ours, expected = cv.dispersion(*chunked(X, labels)), cv.dispersion(X, labels)
    np.testing.assert_allclose(ours.centroids, expected.centroids, rtol=1e-13)
    assert ours.within == pytest.approx(expected.within, rel=1e-13)
    assert cv.calinski_harabasz_score(*chunked(0.1 * labels, labels)) == np.inf
    with pytest.warns(cv.ConventionWarning):
        assert np.isnan(cv.calinski_harabasz_score(*chunked(0 * X + 0.1, labels)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_estimate_draws_the_same_sample(monkeypatch, dtype):
    monkeypatch.setattr(estimate, "SAMPLE_BYTES", 16_000)
    monkeypatch.setattr(estimate, "SAMPLE_CELLS", 1500)
    X, labels = blobs((3000, 3000, 2000, 500, 40))
    X, options = X.astype(dtype), {"tol": 2e-3, "rng": 1, "noise": "exclude"}
    expected = cv.estimate_silhouette(X, labels - 1, **options)
    ours = cv.estimate_silhouette(da.from_array(X, (3000, -1)), labels - 1, **options)
    assert not ours.exact
    assert ours.n_scored == expected.n_scored
    assert (ours.low, ours.high) == pytest.approx((expected.low, expected.high), abs=1e-7)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_value_to_a_tolerance_needs_no_shuffle(monkeypatch, dtype):
    X, labels = blobs((3000, 9000, 7000, 500, 40, 1))
    X, options = X.astype(dtype), {"noise": "exclude"}
    exact = cv.silhouette(X, labels - 1, **options)
    monkeypatch.setattr(ChunkedStatistics, "score_rows", None)
    lazy = da.from_array(X, ((5000, 0, 1, 6000, 4000, 4540), -1))
    ours, again = (cv.silhouette(lazy, labels - 1, tol=5e-3, rng=0, **options) for _ in "12")
    values = ours.values.compute()
    np.testing.assert_array_equal(np.isnan(values), labels == 0)
    assert np.nanquantile(abs(values - exact.values), 0.99) <= ours.error <= 5e-3
    assert ours.score == again.score == pytest.approx(np.nanmean(values), abs=1e-12)
    np.testing.assert_allclose(ours.clusters.median, exact.clusters.median, atol=5e-3)


@pytest.mark.parametrize("metric", METRICS)
def test_the_estimate_is_exact_where_that_is_cheaper(metric):
    X, labels = blobs()
    ours = cv.estimate_silhouette(*chunked(X, labels), metric=metric)
    assert ours.exact
    assert ours.score == pytest.approx(cv.silhouette_score(X, labels, metric=metric), abs=1e-12)


@pytest.mark.parametrize("noise", [None, "exclude", "singletons"])
def test_tables_add(noise):
    reference, labels = np.sort(blobs()[1]) - 1, blobs(seed=1)[1] - 1
    on_dask = da.from_array(reference, (CUTS,)), da.from_array(labels, (LABEL_CUTS,))
    expected = cv.contingency(reference, labels, noise=noise)
    assert cv.contingency(*on_dask, noise=noise).to_dict() == expected.to_dict()
    assert cv.adjusted_mutual_info_score(on_dask[0], labels, noise=noise) == expected.ami()


@pytest.mark.parametrize(
    "dtype", ["string", "category", pd.CategoricalDtype(list("ihgfedcbaz")), object]
)
def test_series_keep_their_names_and_order(dtype):
    codes = blobs()[1]
    labels = pd.Series(np.array(list("abcdefghi"))[codes]).astype(dtype)
    ours = cv.contingency(dd.from_pandas(labels, npartitions=7), codes % 3)
    assert ours.to_dict() == cv.contingency(labels, codes % 3).to_dict()


def test_categories_that_differ_between_partitions():
    labels = dd.from_pandas(pd.Series(list("ccbbaadd")), npartitions=4).astype("category")
    ours = cv.contingency(labels, np.arange(8) // 3)
    assert ours.to_dict() == cv.contingency(labels.compute(), np.arange(8) // 3).to_dict()


def test_ordered_categories_that_differ_between_partitions():
    names, ordered = pd.Series(list("ccbbaadd")), pd.CategoricalDtype(ordered=True)
    labels = dd.from_pandas(names, npartitions=4).map_partitions(lambda part: part.astype(ordered))
    assert cv.rand_score(labels, names) == 1


def test_chunks_of_unknown_size_and_of_few_columns():
    X, labels = blobs()
    kept = (X[:, 0] > -1) & (np.arange(len(X)) >= 300)
    lazy = da.from_array(X, (300, 2))[da.from_array(kept, 300)]
    lazy_labels = da.from_array(labels, 500)[da.from_array(kept, 500)]
    assert_same_silhouette(cv.silhouette(lazy, lazy_labels), cv.silhouette(X[kept], labels[kept]))


def test_chunks_of_few_columns_are_not_joined_into_huge_ones(monkeypatch):
    monkeypatch.setattr("clusterval._dask.chunks.JOINED_BYTES", 10_000)
    X, labels = blobs()
    columns = da.from_array(X, (-1, 1))
    assert max(Chunks.of(Source(columns), tasks.Scheduler(None)).lengths) == len(X) // 5
    assert cv.dispersion(columns, labels).within == pytest.approx(cv.dispersion(X, labels).within)


def test_parquet_and_zarr(tmp_path):
    zarr = pytest.importorskip("zarr")
    X, labels = blobs()
    frame = pd.DataFrame(X, columns=list("vwxyz")).assign(label=labels.astype(str))
    dd.from_pandas(frame, npartitions=3).to_parquet(tmp_path / "rows")
    zarr.open_array(tmp_path / "X", mode="w", shape=X.shape, chunks=(500, 3), dtype="f8")[:] = X
    stored, expected = dd.read_parquet(tmp_path / "rows"), cv.silhouette_score(X, labels)
    for points in stored[list("vwxyz")], da.from_zarr(str(tmp_path / "X")), X:
        assert cv.silhouette_score(points, stored["label"]) == pytest.approx(expected, abs=1e-12)


def test_results_can_be_passed_back_in(monkeypatch):
    monkeypatch.setattr(shuffle, "DIRECT_BATCHES", 0)
    X, labels = blobs()
    ours = cv.silhouette(*chunked(X, labels)).neighbor
    assert cv.rand_score(ours, cv.silhouette(X, labels).neighbor) == 1


def test_sparse_chunks_are_refused_by_name():
    from scipy.sparse import csr_matrix

    X, labels = chunked(*blobs())
    with pytest.raises(ValueError, match="csr_matrix in X is not supported on Dask"):
        cv.silhouette_score(X.map_blocks(csr_matrix, meta=csr_matrix((0, 0))), labels)


def test_a_frame_of_the_points():
    X, labels = blobs()
    ours = cv.silhouette(*chunked(X, labels), metric="cosine")
    expected = cv.silhouette(X, labels, metric="cosine")
    pd.testing.assert_frame_equal(ours.to_frame().compute(), expected.to_frame())
    assert repr(ours) == repr(expected)


@pytest.mark.parametrize("options", [{}, {"metric": "cosine", "noise": "singletons"}, {"tol": 0.1}])
def test_evaluate(options):
    X, labels = blobs()
    X[:, 0] *= 100
    reference, labels = labels % 3, np.where(labels == 3, -1, labels)
    expected = cv.evaluate(X, labels, reference, **options)
    assert expected.notes[0].startswith("Not apart")  # Valleys are sought in memory only.
    expected = replace(expected, notes=expected.notes[1:])
    ours = cv.evaluate(*chunked(X, labels), da.from_array(reference, 700), **options)
    assert ours.scores == pytest.approx(expected.scores, rel=1e-11)
    assert ours.notes == expected.notes
    assert repr(ours) == repr(expected)
    json.dumps(ours.to_dict(), allow_nan=False)


def test_evaluate_with_one_cluster_keeps_the_external_scores():
    X, labels = blobs()
    ours = cv.evaluate(*chunked(X, 0 * labels), reference=labels)
    assert ours.notes == cv.evaluate(X, 0 * labels, reference=labels).notes
    assert ours.scores["ari"] == 0


def test_warnings_come_once_and_point_at_the_caller():
    X, labels = blobs()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        cv.calinski_harabasz_score(*chunked(X, labels / 2))
    assert [("look like scores" in str(w.message), w.filename) for w in caught] == [
        (True, __file__)
    ]


def test_compare():
    X, labels = blobs()
    labelings = {"coarse": labels // 2, "fine": labels}
    want = cv.compare(X, labelings, labels)
    found = cv.compare(
        da.from_array(X, 500), {"coarse": da.from_array(labels // 2, 300), "fine": labels}, labels
    )
    assert (found.best, found.ranks) == (want.best, want.ranks)
    assert found.reports["coarse"].scores == pytest.approx(want.reports["coarse"].scores)
    np.testing.assert_array_equal(found.pairwise_ari, want.pairwise_ari)
