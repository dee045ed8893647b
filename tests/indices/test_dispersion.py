import json

import numpy as np
import plain
import pytest
from numpy.testing import assert_allclose

import clusterval as cv

SHAPES = [(5, 1, 2), (300, 3, 150), (40_000, 9, 4), (500, 70, 90)]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("shape", SHAPES)
def test_scores_match_their_definitions(shape, dtype, isa):
    X, labels = plain.gaussians(*shape)
    X = X.astype(dtype)
    assert cv.calinski_harabasz_score(X, labels) == pytest.approx(
        plain.calinski_harabasz(X, labels), rel=1e-11
    )
    for q in 0.5, 1, 2, 7, np.inf:
        assert cv.davies_bouldin_score(X, labels, q=q) == pytest.approx(
            plain.davies_bouldin(X, labels, q), rel=1e-11
        )


@pytest.mark.parametrize("name", ["calinski_harabasz_score", "davies_bouldin_score"])
@pytest.mark.parametrize("shape", SHAPES)
def test_same_values_as_scikit_learn(name, shape):
    theirs = getattr(pytest.importorskip("sklearn.metrics"), name)
    X, codes = plain.gaussians(*shape)
    # Its distances come from products, which leave a singleton about 1e-8 from its own centroid.
    assert getattr(cv, name)(X=X, labels=codes) == pytest.approx(theirs(X, codes), rel=1e-7)
    with_noise = np.where(codes == 0, -1, codes + 1)
    assert getattr(cv, name)(X, with_noise, noise="cluster") == pytest.approx(
        theirs(X, with_noise), rel=1e-7
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("d", [1, 2, 3, 4, 9])
def test_calinski_harabasz_is_the_same_alone_and_in_a_report(d, weighted, isa):
    X, labels = plain.gaussians(2000, d, 4)
    labels[::7] = -1
    options = {"noise": "exclude", "sample_weight": np.arange(2000) % 4 if weighted else None}
    report = cv.evaluate(X, labels, indices=["calinski_harabasz", "davies_bouldin"], **options)
    assert report.scores["calinski_harabasz"] == cv.calinski_harabasz_score(X, labels, **options)
    assert report.scores["davies_bouldin"] == cv.davies_bouldin_score(X, labels, **options)


def test_dispersion_divides_the_total():
    X, labels = plain.gaussians(500, 4, 6)
    result = cv.dispersion(X, labels)
    assert result.within + result.between == pytest.approx(((X - X.mean(axis=0)) ** 2).sum())
    assert_allclose(result.centroids, [c.mean(axis=0) for c in plain.clusters_of(X, labels)])
    assert result.sizes.tolist() == np.bincount(labels).tolist()
    assert json.loads(json.dumps(result.to_dict()))["within"] == result.within
    assert "within" in repr(result)
    pytest.importorskip("pandas")
    assert_allclose(result.to_frame().drop(columns="size"), result.centroids)


def test_groups_of_clusters_far_apart_lose_no_digits():
    X, labels = plain.gaussians(400, 2, 4)
    X = np.round(X * 64) / 64
    pairs = [plain.davies_bouldin(X[labels // 2 == g], labels[labels // 2 == g]) for g in (0, 1)]
    far = X + 2.0**44 * (labels[:, None] // 2)
    assert cv.davies_bouldin_score(far, labels) == pytest.approx(np.mean(pairs), rel=1e-12)


def test_a_fill_value_does_not_hide_the_rivals():
    X, labels = [0, 1, 2, 1e20, 10, 11, 50, 51, 52, 54], [0, 0, 0, 0, 1, 1, 2, 2, 3, 3]
    assert cv.davies_bouldin_score(X, labels) == pytest.approx(1.5)
    X, labels = plain.gaussians(3000, 4, 6)
    X[(labels == np.bincount(labels).argmax()).argmax()] = 9.97e36
    assert cv.davies_bouldin_score(X, labels) == pytest.approx(plain.davies_bouldin(X, labels))


@pytest.mark.parametrize("q", [1, 2, 3])
def test_weights_repeat_rows(q):
    X, labels = plain.gaussians(200, 3, 9)
    counts = np.arange(200) % 3 * (labels != 4)
    repeated = X.repeat(counts, axis=0), labels.repeat(counts)
    assert cv.davies_bouldin_score(X, labels, q=q, sample_weight=counts) == pytest.approx(
        plain.davies_bouldin(*repeated, q)
    )
    assert cv.calinski_harabasz_score(X, labels, sample_weight=counts) == pytest.approx(
        plain.calinski_harabasz(*repeated)
    )


def test_zero_denominators():
    thirds = np.arange(9) // 3
    assert cv.calinski_harabasz_score(0.1 + thirds, thirds) == np.inf
    assert cv.davies_bouldin_score(0.1 + thirds, thirds) == 0
    assert cv.davies_bouldin_score([0, 0, 1, -7, 3, 5, 20, 21, 22], thirds) == np.inf
    with pytest.warns(cv.ConventionWarning):
        assert np.isnan(cv.calinski_harabasz_score([0.3] * 9, thirds))
    with pytest.warns(cv.ConventionWarning):
        assert np.isnan(cv.davies_bouldin_score([1, 2, 3] + [2] * 6, thirds))


@pytest.mark.parametrize("q", [0, 1e-17, -1, np.nan, "2", None])
def test_bad_q(q):
    with pytest.raises(ValueError, match="q must"):
        cv.davies_bouldin_score([0, 1, 5, 6], [0, 0, 1, 1], q=q)
