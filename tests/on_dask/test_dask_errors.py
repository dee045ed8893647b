"""Bad Dask input raises what it does in memory, and what is unsupported is refused by name."""

import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from dask_inputs import blobs, chunked
from dask_inputs import small_blocks as small_blocks

import clusterval as cv

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")


def never_computed(*shape):
    def fail(block):
        pytest.fail("the collection was computed")

    return da.zeros(shape, chunks=10).map_blocks(fail, meta=np.empty((0,) * len(shape)))


def assert_same_error(function, in_memory, on_dask, **options):
    with pytest.raises(ValueError) as expected:  # noqa: PT011
        function(*in_memory, **options)
    with pytest.raises(type(expected.value)) as raised:
        function(*on_dask, **options)
    assert str(raised.value) == str(expected.value)


@pytest.mark.parametrize(
    ("value", "dtype", "metric"),
    [
        (np.nan, float, "euclidean"),
        (np.inf, float, "cosine"),
        (0, float, "cosine"),
        ("seven", object, "sqeuclidean"),
        (1e308, float, "euclidean"),
    ],
)
def test_bad_rows_are_named_by_their_number_in_the_whole(value, dtype, metric):
    X, labels = blobs()
    X = X.astype(dtype)
    X[[1100] if value == 1e308 else [431, 700, 1100]] = value
    labels[1100] = 9
    assert_same_error(cv.silhouette_score, (X, labels), chunked(X, labels), metric=metric)


def test_missing_labels_are_counted_over_all_chunks():
    X, labels = blobs()
    labels = np.where(np.isin(np.arange(len(X)), [600, 640, 1199]), np.nan, labels)
    assert_same_error(cv.evaluate, (X, labels), chunked(X, labels))
    series = pd.Series(labels).astype("Int64")
    lazy = dd.from_pandas(series, npartitions=5)
    assert_same_error(cv.adjusted_rand_score, (X[:, 0] > 0, series), (X[:, 0] > 0, lazy))


@pytest.mark.parametrize(
    ("X", "labels"),
    [
        (np.ones((6, 2)), np.arange(5) % 2),
        (np.ones((6, 2)), np.zeros(6, int)),
        (np.ones((6, 2)), np.arange(6)),
        (np.ones((6, 2)), np.ones((6, 2))),
        (np.ones((6, 2)), np.ones(0)),
        (np.ones((6, 2, 2)), np.arange(6) % 2),
        (np.ones((6, 0)), np.arange(6) % 2),
        (np.ones((0, 2)), np.ones(0)),
        (np.ones((6, 2), complex), np.arange(6) % 2),
    ],
)
def test_bad_shapes(X, labels):
    on_dask = da.from_array(X, 4), da.from_array(labels, 4)
    assert_same_error(cv.calinski_harabasz_score, (X, labels), on_dask)


def test_bad_tables():
    for first, second in ([0, 1, 1], [0, 1]), ([0, 1, 0], [-1, -1, -1]):
        on_dask = da.from_array(first, 2), da.from_array(second, 2)
        assert_same_error(cv.rand_score, (first, second), on_dask, noise="exclude")


def test_series_in_another_order_are_refused():
    labels = pd.Series(np.arange(12) // 3)
    swapped = labels.iloc[[0, 1, 2, 3, 4, 11, 6, 7, 8, 9, 10, 5]]
    lazy = dd.from_pandas(swapped, npartitions=3, sort=False)
    for other in labels, dd.from_pandas(labels, npartitions=2):
        with pytest.raises(ValueError, match=r"first differ at row 5"):
            cv.adjusted_rand_score(other, lazy)
    assert cv.adjusted_rand_score(labels, dd.from_pandas(labels, npartitions=5)) == 1
    assert cv.adjusted_rand_score(labels.set_axis(range(12, 24)), lazy) < 1


def halves(X, k=2):
    return np.arange(len(X)) % k


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("manhattan", lambda X, y: cv.silhouette_score(X, y, metric="manhattan")),
        ("precomputed", lambda X, y: cv.silhouette_score(X, y, metric="precomputed")),
        ("w=", lambda X, y: cv.silhouette_score(X, y, w=[1, 2])),
        ("sample_weight", lambda X, y: cv.davies_bouldin_score(X, y, sample_weight=[1] * 20)),
        ("sample_weight", lambda X, y: cv.evaluate(X, y, sample_weight=[1] * 20)),
        ("sample_weight", lambda X, y: cv.silhouette(np.eye(20, 2), halves(X), sample_weight=y)),
        ("dunn", lambda X, y: cv.evaluate(X, y, indices="all")),
        ("dunn", lambda X, y: cv.dunn_score(X, y)),
        ("dunn", lambda X, y: cv.dunn_score(np.eye(20, 2), y)),
        ("dbcv", lambda X, y: cv.dbcv(X, y)),
        ("choose_k", lambda X, y: cv.choose_k(X, halves, ks=[2, 3])),
        ("gap_statistic", lambda X, y: cv.gap_statistic(X, halves, ks=[1, 2])),
        ("stability", lambda X, y: cv.stability(X, halves)),
        ("prediction_strength", lambda X, y: cv.prediction_strength(X, halves, ks=[2, 3])),
        ("structure_test", lambda X, y: cv.structure_test(X, halves)),
        ("Scorer", lambda X, y: cv.scorer("silhouette")(halves, X)),
        ("from_counts", lambda X, y: cv.Contingency.from_counts(X)),
        ("Delayed", lambda X, y: cv.rand_score(y.to_delayed()[0], y)),
    ],
)
def test_the_rest_is_refused_by_name_before_any_work(name, call):
    with pytest.raises(ValueError, match=f"{name}.*Dask|Dask.*{name}"):
        call(never_computed(20, 2), never_computed(20))


def test_sample_size_and_plots_are_refused():
    X, labels = chunked(*blobs())
    with pytest.raises(ValueError, match="sample_size is not supported on Dask"):
        cv.silhouette_score(X, labels, sample_size=10)
    with pytest.raises(ValueError, match=r"plot.* is not supported on Dask"):
        cv.silhouette(X, labels, metric="cosine").plot()


def test_a_list_of_dask_rows_is_not_computed():
    with pytest.raises(ValueError, match="does not support Dask input as X"):
        cv.silhouette_score(list(da.eye(4)), [0, 0, 1, 1])


def test_an_old_dask_is_refused(monkeypatch):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    bound = project["optional-dependencies"]["dask"][0].partition(">=")[2]
    for name in [name for name in sys.modules if name.startswith("clusterval._dask")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setattr(dask, "__version__", "2025.3.1")
    with pytest.raises(ImportError, match=f"needs Dask {bound} or later.* this is 2025.3.1"):
        cv.rand_score(da.zeros(4), [0, 0, 1, 1])


def test_labels_that_change_between_passes():
    X, labels = chunked(*blobs())
    labels = labels.map_blocks(lambda block: np.random.default_rng().permutation(block))
    with pytest.raises(ValueError, match=r"labels changed.*persist"):
        cv.davies_bouldin_score(X, labels)
    kept = labels.persist()
    expected = cv.davies_bouldin_score(X.compute(), kept.compute())
    assert cv.davies_bouldin_score(X, kept) == pytest.approx(expected)
