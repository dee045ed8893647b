"""Every form of X and of weights, and the refusals that all the internal indices share."""

import numpy as np
import plain
import pytest

import clusterval as cv
from clusterval._indices.registry import INDICES

INTERNAL = [name for name, index in INDICES.items() if index.kind == "internal" and index.is_exact]
X, LABELS = plain.gaussians(60, 3, 4)
WHOLE = np.round(X * 5) + 40


@pytest.fixture(params=INTERNAL)
def score(request):
    return getattr(cv, f"{request.param}_score")


def unaligned(array):
    copy = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[:] = array
    return copy


FORMS = {
    **{code: lambda x, code=code: x.astype(code) for code in ["i1", "u2", ">i4", "u8", ">f8", "g"]},
    "object": lambda x: x.astype(object),
    "Fortran": np.asfortranarray,
    "strided": lambda x: x.repeat(2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1].copy()[::-1],
    "unaligned": unaligned,
    "masked": np.ma.array,
    "lists": lambda x: x.tolist(),
    "list of rows": list,
    "pandas": lambda x: pytest.importorskip("pandas").DataFrame(x),
    "nullable": lambda x: pytest.importorskip("pandas").DataFrame(x).astype({0: "Int64", 1: "i1"}),
    "sparse frame": lambda x: pytest.importorskip("pandas").DataFrame(x).astype("Sparse[float]"),
    "polars": lambda x: pytest.importorskip("polars").DataFrame(x),
    "arrow": lambda x: pytest.importorskip("pyarrow").table(list(x.T), names=list("xyz")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_score(score, form):
    assert score(FORMS[form](WHOLE), LABELS) == pytest.approx(score(WHOLE, LABELS), rel=1e-12)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f4"])
def test_narrow_floats(score, dtype):
    assert score(WHOLE.astype(dtype), LABELS) == pytest.approx(score(WHOLE, LABELS), rel=1e-5)


def test_a_list_is_not_narrowed_to_its_first_row(score):
    rows = [[True, False, True], *(WHOLE[1:] + 2**30 + 0.5).tolist()]
    assert score(rows, LABELS) == score(np.array(rows, float), LABELS)


def test_read_only_memory_map(score, tmp_path):
    np.save(tmp_path / "X.npy", X)
    assert score(np.load(tmp_path / "X.npy", mmap_mode="r"), LABELS) == score(X, LABELS)


def test_one_dimension_is_one_feature(score):
    assert score(X[:, 0], LABELS) == score(X[:, :1], LABELS)


def test_input_is_never_changed(score):
    points, labels = X.copy(), LABELS.copy()
    score(points, labels)
    assert (points == X).all()
    assert (labels == LABELS).all()


def test_a_fill_value_does_not_flatten_float32_data():
    points = np.float32(X * 1e-6)
    points[0] = 3e38
    np.testing.assert_allclose(
        cv.silhouette_samples(points, LABELS), plain.silhouettes(points, LABELS), atol=1e-5
    )


def test_magnitudes_beyond_any_one_scale(score):
    points = X.copy()
    points[0, 0] = 1e-300
    assert score(points, LABELS) == pytest.approx(score(np.where(points == 1e-300, 0, X), LABELS))
    points[0, 0] = 1e308
    with pytest.raises(ValueError, match="placeholder"):
        score(points, LABELS)


def spoiled(value, dtype=float):
    points = X.astype(dtype)
    points[17, 1] = value
    return points


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (spoiled(np.nan), "NaN .first at row 17, column 1"),
        (spoiled(-np.inf, "f4"), "infinity .first at row 17"),
        (spoiled(None, object), "row 17"),
        (spoiled("tall", object), "row 17, column 1 is 'tall'"),
        (spoiled("1.5", object).tolist(), "row 17, column 1 is '1.5'"),
        (spoiled(1j, object), "row 17"),
        (np.ma.masked_invalid(spoiled(np.nan)), "masked values .first at row 17"),
        ([*X[:17].tolist(), [1.0], *X[18:].tolist()], "unequal length: row 17"),
        (X.astype(complex), "real numbers"),
        (X.astype(str), "real numbers"),
        (np.zeros((60, 2, 2)), "dimensions"),
        (np.zeros((60, 0)), "no features"),
        (np.zeros((0, 2)), "no rows"),
        (None, "table of numbers"),
        (X[:59], "59 rows and labels has 60"),
    ],
)
def test_bad_points_are_named(score, points, message):
    with pytest.raises(ValueError, match=message):
        score(points, LABELS)


def test_bad_cells_in_frames_are_named(score):
    pandas = pytest.importorskip("pandas")
    with pytest.raises(ValueError, match="row 17, column 1"):
        score(pandas.DataFrame(spoiled(np.nan)).astype("Float64"), LABELS)
    with pytest.raises(ValueError, match="row 0, column 'kind' is 'cell'"):
        score(pandas.DataFrame(X).assign(kind="cell"), LABELS)


@pytest.mark.parametrize("labels", [np.zeros(60, int), np.arange(60)])
def test_too_few_or_too_many_clusters(score, labels):
    with pytest.raises(ValueError, match="labels"):
        score(X, labels)


@pytest.mark.parametrize("name", ["silhouette", "calinski_harabasz", "davies_bouldin"])
@pytest.mark.parametrize("noise", ["exclude", "singletons"])
@pytest.mark.filterwarnings("ignore::clusterval.ConventionWarning")
def test_weights_repeat_noise_rows_too(name, noise):
    score, counts, noisy = getattr(cv, f"{name}_score"), np.arange(60) % 4, LABELS - 1
    assert score(X, noisy, noise=noise, sample_weight=counts) == pytest.approx(
        score(X.repeat(counts, axis=0), noisy.repeat(counts), noise=noise), nan_ok=True
    )


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.r_[np.ones(17), 0.5, np.ones(42)], "row 17"),
        (np.r_[np.ones(17), -1, np.ones(42)], "row 17"),
        (np.r_[np.ones(17), np.nan, np.ones(42)], "row 17"),
        (np.ones(3), "shape"),
        (np.zeros(60), "total"),
        (np.full(60, 2**50), "total"),
        (["1"] * 60, "whole numbers"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        cv.silhouette_score(X, LABELS, sample_weight=weights)
