"""Given matrices of distances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain import gaussians, silhouette_parts
from scipy import sparse
from scipy.spatial.distance import cdist, squareform

import clusterval as cv
from clusterval._stats.distances import precomputed


@pytest.fixture(params=["once", "by bands"])
def each_pass(request, monkeypatch):
    if request.param == "by bands":
        monkeypatch.setattr(precomputed, "SUMS_BYTES", 0)
        monkeypatch.setattr(precomputed, "SUMS_SHARE", 0)


def matrix(n, k):
    X, labels = gaussians(n, 3, k)
    return cdist(X, X), labels


def condensed(square):
    return square[np.triu_indices(len(square), 1)]


def assert_matches(given_as, square, labels, rows=slice(None), **keywords):
    result = cv.silhouette(given_as, labels, metric="precomputed", **keywords)
    s, a, b, neighbor = silhouette_parts(square.astype(float)[rows][:, rows], labels[rows])
    assert_allclose(result.values[rows], s, rtol=0, atol=1e-12)
    assert_allclose(result.a[rows], a, rtol=1e-12)
    assert_allclose(result.b[rows], b, rtol=1e-12)
    assert_array_equal(result.neighbor[rows], neighbor)


@pytest.mark.parametrize("form", [np.array, condensed])
@pytest.mark.parametrize(("n", "k"), [(3, 2), (128, 5), (300, 150), (700, 3)])
def test_definition(form, n, k, each_pass, isa):
    square, labels = matrix(n, k)
    assert_matches(form(square), square, labels)


@pytest.mark.parametrize("form", [np.array, condensed])
@pytest.mark.parametrize("dtype", [*"?bBhHiIqQefdg", ">f8", ">f4", ">i2", "O"])
def test_dtypes(form, dtype):
    square, labels = matrix(140, 4)
    square = (square * 4).astype(dtype)
    assert_matches(form(square).astype(dtype), square, labels)


def unaligned(square):
    memory = np.zeros(square.nbytes + 1, np.uint8)[1:].view(float).reshape(square.shape)
    memory[:] = square
    return memory


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        unaligned,
        sparse.coo_array,
        sparse.csc_matrix,
        lambda square: square.repeat(2, 0).repeat(2, 1)[::2, ::2],
        lambda square: square[::-1, ::-1].copy()[::-1, ::-1],
        lambda square: condensed(square).repeat(3)[::3],
    ],
)
def test_layouts(form):
    square, labels = matrix(140, 4)
    assert_matches(form(square), square, labels)


def test_memory_map(tmp_path):
    square, labels = matrix(200, 4)
    np.save(tmp_path / "distances.npy", squareform(square))
    assert_matches(np.load(tmp_path / "distances.npy", mmap_mode="r"), square, labels)


@pytest.mark.parametrize("form", [np.array, condensed])
def test_weights_and_noise(form, each_pass):
    square, labels = matrix(400, 4)
    labels[::9], weights = -1, np.arange(400) % 4
    square[9], square[:, 4] = np.nan, 1e300
    rows = np.arange(400).repeat(weights * (labels >= 0))
    assert_matches(form(square), square, labels, rows, sample_weight=weights, noise="exclude")


def test_sampled_rows():
    square, labels = matrix(50, 3)
    score = cv.silhouette_score(square, labels, metric="precomputed", sample_size=1, random_state=0)
    assert abs(silhouette_parts(square, labels)[0] - score).min() < 1e-14


def test_threads_change_no_bit(many_cores, each_pass):
    square, labels = matrix(900, 3)
    assert_array_equal(
        *(cv.silhouette_samples(square, labels, metric="precomputed", n_jobs=j) for j in (1, 5))
    )


@pytest.mark.parametrize("scale", [1e-300, 1, 1e307])
def test_rounding_is_accepted_at_any_scale(scale):
    square, labels = matrix(150, 3)
    rough = (square + np.random.default_rng(0).normal(size=square.shape) * 1e-13) * scale
    found = cv.silhouette_samples(rough, labels, metric="precomputed")
    assert_allclose(found, silhouette_parts(square, labels)[0], rtol=0, atol=1e-12)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("at", [(3, 7), (290, 5), (130, 299)])
@pytest.mark.parametrize(
    ("value", "message"),
    [(-1e-3, "negative"), (np.nan, "NaN"), (np.inf, "infinity"), (1e-3, "symmetric")],
)
def test_one_bad_entry_is_found(scale, at, value, message, each_pass):
    square, labels = matrix(300, 3)
    square[0, 1] = square[1, 0] = 1e30  # An outlier excuses nothing.
    square[at] = value
    with pytest.raises(ValueError, match=f"{message}.*row {at[0]}, column {at[1]}"):
        cv.silhouette_score(square * scale, labels, metric="precomputed")


SQUARE, LABELS = matrix(6, 2)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (SQUARE + np.diag([0, 0, 0, 0, 0, 1e-4]), "diagonal, but row 5"),
        (-condensed(SQUARE), "negative"),
        (np.r_[condensed(SQUARE)[1:], np.inf].astype("f2"), "infinity .first at row 4, column 5"),
        (np.triu(SQUARE * 9).astype("u1"), "symmetric"),
        (SQUARE[:, :5], "square"),
        (np.ones(14), "condensed"),
        (np.ones(10), "X has 5 rows and labels has 6"),
        (SQUARE * 1j, "real numbers"),
        (np.ma.masked_greater(SQUARE, 1), "masked"),
        (sparse.csr_array(SQUARE * (SQUARE.max() > SQUARE)), "neighbour graph"),
        (sparse.csr_array(SQUARE * (SQUARE.max() > SQUARE) + np.eye(6) * 1e-20), "neighbour graph"),
    ],
)
def test_refusals(X, message):
    with pytest.raises(ValueError, match=message):
        cv.silhouette_score(X, LABELS, metric="precomputed")


def test_a_stored_zero_is_a_distance():
    square = SQUARE[[0, 0, 2, 3, 4, 5]][:, [0, 0, 2, 3, 4, 5]]
    places = np.nonzero(1 - np.eye(6))
    assert_matches(sparse.coo_array((square[places], places)), square, LABELS)


@pytest.mark.parametrize("score", [cv.silhouette_score, cv.calinski_harabasz_score])
def test_distances_passed_as_features(score):
    with pytest.raises(ValueError, match="precomputed"):
        score(SQUARE, LABELS)
    for features in SQUARE + np.eye(6), np.triu(SQUARE), -SQUARE, np.c_[SQUARE, np.zeros(6)]:
        assert np.isfinite(score(features, LABELS))
