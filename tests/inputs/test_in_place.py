"""X is read where it lies, in any layout and type, and the layout changes no bit."""

import tracemalloc

import numpy as np
import plain
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clusterval as cv
from clusterval._inputs import containers, points
from clusterval._kernels.arguments import STORED_TYPES, Rows
from clusterval._runtime.machine import kernels
from clusterval._runtime.threads import one_thread


def frame_of_columns(X):
    columns = {f: column.copy() for f, column in enumerate(X.T)}
    return pytest.importorskip("pandas").DataFrame(columns, copy=False)


def arrow_table(X):
    return pytest.importorskip("pyarrow").table({f"x{f}": x.copy() for f, x in enumerate(X.T)})


LAYOUTS = {
    "Fortran": np.asfortranarray,
    "some columns": lambda X: np.hstack([X, X])[:, : X.shape[1]],
    "every other value": lambda X: np.asfortranarray(X.repeat(2, 0).repeat(2, 1))[::2, ::2],
    "backwards": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "pandas": lambda X: pytest.importorskip("pandas").DataFrame(np.asfortranarray(X)),
    "pandas columns": frame_of_columns,
    "polars": lambda X: pytest.importorskip("polars").DataFrame(np.asfortranarray(X), orient="row"),
    "arrow": arrow_table,
}


@pytest.fixture(autouse=True)
def small_tables_in_place(monkeypatch):
    monkeypatch.setattr(containers, "FEW_ROWS", 0)


@pytest.fixture(params=["mapped", "in memory"])
def memory(request, monkeypatch):
    """Pairs are measured across the columns of a mapped file, and on a copy of any others."""
    if request.param == "mapped":
        monkeypatch.setattr(points, "_is_mapped", lambda _: True)


def clusters_in(dtype, n, d, k=4):
    """Clusters whose values, of both signs if it has them, fit in a byte."""
    X, labels = plain.gaussians(n, d, k)
    if dtype == np.bool_:
        return X > 0, labels
    offset = 128 * (np.dtype(dtype).kind == "u")
    return ((X * 30).clip(-128, 127) + offset).astype(dtype), labels


@pytest.mark.parametrize("dtype", STORED_TYPES, ids=str)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("d", [3, 37])
def test_every_type_meets_the_definitions(dtype, order, d, isa, always_plan, memory):
    X, labels = clusters_in(dtype, 150, d)
    X = np.asarray(X, order=order)
    tolerance = plain.TOLERANCE["float32" if dtype in (np.float16, np.float32) else "float64"]
    for metric in ["euclidean", "cityblock", "canberra"] + ["cosine"] * (dtype != np.bool_):
        found = cv.silhouette_samples(X, labels, metric=metric)
        assert_allclose(found, plain.silhouettes(X, labels, metric), 0, tolerance)
    for name in "calinski_harabasz", "davies_bouldin":
        score = getattr(cv, f"{name}_score")
        assert score(X, labels) == pytest.approx(getattr(plain, name)(X, labels), rel=1e-10)
        assert score(X, labels) == score(X.astype(float, order="C"), labels)
    assert cv.dunn_score(X, labels) == pytest.approx(cv.dunn_score(X.astype(float), labels))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("dtype", "d"), [("f8", 1), ("f8", 2), ("f8", 21), ("f4", 9), ("u1", 40)])
def test_the_layout_changes_no_bit(layout, dtype, d, isa, memory):
    X, labels = clusters_in(dtype, 1100, d)
    labels, laid_out = labels - 1, LAYOUTS[layout](X)
    for score in cv.silhouette_samples, cv.calinski_harabasz_score, cv.davies_bouldin_score:
        assert_array_equal(*(score(x, labels, noise="exclude") for x in (laid_out, X)))


@pytest.mark.parametrize("layout", ["Fortran", "pandas columns"])
@pytest.mark.parametrize(
    "score",
    [
        cv.dunn_score,
        cv.dbcv_score,
        lambda *data: cv.silhouette_samples(*data, tol=0.05, rng=0),
        lambda *data: cv.silhouette_score(*data, sample_size=200, random_state=0),
        *(
            lambda *data, metric=metric: cv.silhouette_samples(*data, metric=metric)
            for metric in ["correlation", "hamming", "chebyshev", "mahalanobis", "jaccard"]
        ),
    ],
)
def test_the_layout_changes_no_bit_of_the_other_methods(layout, score, memory):
    X, labels = clusters_in("i2", 1500, 6)
    assert_array_equal(score(LAYOUTS[layout](X), labels), score(X, labels))


@pytest.mark.parametrize("layout", ["Fortran", "pandas columns"])
def test_repeated_rows_are_found_in_columns(layout, monkeypatch, memory):
    monkeypatch.setattr("clusterval._stats.distances.by_pairs.LEAST_COST", 0)
    monkeypatch.setattr("clusterval._stats.distances.by_pairs.HASHED_VALUES", 1)
    X, labels = clusters_in(np.bool_, 900, 9)
    found = cv.silhouette_samples(LAYOUTS[layout](X), labels)
    assert_allclose(found, plain.silhouettes(X, labels), 0, 1e-10)


def test_each_column_keeps_its_own_type(isa, memory):
    X, labels = clusters_in("u1", 300, len(STORED_TYPES))
    frame = frame_of_columns(X // 2).astype(dict(enumerate(STORED_TYPES)))
    values = frame.to_numpy(float)
    assert_array_equal(cv.silhouette_samples(frame, labels), cv.silhouette_samples(values, labels))
    assert cv.davies_bouldin_score(frame, labels) == cv.davies_bouldin_score(values, labels)


@pytest.mark.parametrize("dtype", STORED_TYPES, ids=str)
def test_every_value_is_read_as_numpy_converts_it(dtype, isa):
    every_half = np.arange(2**16, dtype=np.uint16)
    bits = np.r_[every_half, np.random.default_rng(0).permutation(every_half)]
    X = (bits % 2 == 0 if dtype == np.bool_ else bits.view(dtype)).reshape(-1, 16)
    with np.errstate(invalid="ignore"):
        expected = X.astype(float)
    for stored in X, np.asfortranarray(X):
        job = kernels("moments").Gather(Rows(stored), np.arange(len(X), dtype=np.int64))
        assert_array_equal(one_thread().run(job).values, expected)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_value_that_is_not_finite_is_named(layout, value, isa):
    X, labels = clusters_in("f4", 5000, 5)
    X[4321, 3] = X[4999, 0] = value
    with pytest.raises(ValueError, match="first at row 4321, column 3"):
        cv.calinski_harabasz_score(LAYOUTS[layout](X), labels)


def large(dtype):
    """Enough values that a copy would stand out from the kernels' fixed buffers."""
    rng = np.random.default_rng(0)
    return rng.integers(100, size=(20_000, 400), dtype="u1").astype(dtype), np.arange(20_000) % 4


def peak_bytes(X, labels, *, pairs):
    """The most memory that a few scores take, once their modules are loaded."""
    for _ in range(2):
        tracemalloc.start()
        cv.calinski_harabasz_score(X, labels)
        cv.silhouette_score(X, labels, metric="cosine")
        if pairs:
            cv.silhouette_score(X, labels, sample_size=50, random_state=0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return peak


@pytest.mark.parametrize("layout", ["pandas", "pandas columns", "polars", "arrow"])
def test_a_table_is_not_copied_for_passes_over_its_rows(layout):
    X, labels = large("f8")
    assert peak_bytes(LAYOUTS[layout](X), labels, pairs=False) < X.nbytes / 4


@pytest.mark.parametrize(("dtype", "order"), [("f4", "F"), ("f2", "C"), ("u1", "C"), ("i8", "F")])
def test_a_memory_mapped_file_is_not_copied(dtype, order, tmp_path):
    X, labels = large(dtype)
    np.save(tmp_path / "X.npy", np.asarray(X, order=order))
    assert peak_bytes(np.load(tmp_path / "X.npy", mmap_mode="r"), labels, pairs=True) < 2 * X.size
