"""Noise has one meaning: the same labels, and the same treatment, in every function."""

import numpy as np
import plain
import pytest

import clusterval as cv

X, LABELS = plain.gaussians(120, 3, 3)
X = X + 8 * LABELS[:, None]
ROWS = np.arange(120)
NOISY = np.where(ROWS % 5 == 0, -1, LABELS)
KEPT = NOISY >= 0
INTERNAL = ["silhouette", "calinski_harabasz", "davies_bouldin", "dunn"]


def noise_rows(labels, **options):
    report = cv.evaluate(None, labels, np.arange(len(labels)) % 2, **options)
    return round(report.noise_share * report.n)


@pytest.mark.parametrize(
    ("labels", "options", "count"),
    [
        ([0, -1, 1], {}, 1),
        ([0.0, -1.0, -1.0], {}, 2),
        ([-3, -2, -1, 0], {}, 3),
        ([-1, -1], {}, 2),
        (["a", -1, 3], {}, 1),
        (["-1", "0", "1"], {}, 1),
        (["-3", "0.0", " 1"], {}, 1),
        (np.array([b"-1", b"0"]), {}, 1),
        ([10**400, -1, 0], {}, 1),
        ([-1, 1, 1], {}, 0),
        (["-1", "1"], {}, 0),
        ([-4, -1, 0], {}, 0),
        (["-1", "a"], {}, 0),
        (np.array([255, 0], "u1"), {}, 0),
        ([0, -1, 1], {"noise": "cluster"}, 0),
        ([-1, 1, 1], {"noise_label": -1}, 1),
        ([0, 0, -1, 1], {"noise_label": 0}, 2),
        (["0", "0", "1"], {"noise_label": 0}, 2),
        ([0, 0, 1], {"noise_label": "0"}, 2),
        (["unassigned", "a", "b"], {"noise_label": "unassigned"}, 1),
        ([(0, 1), (0, 1), (0, 2)], {"noise_label": (0, 2)}, 1),
    ],
)
def test_what_counts_as_noise(labels, options, count):
    assert noise_rows(labels, **options) == count


@pytest.mark.parametrize("name", INTERNAL)
def test_a_single_internal_index_asks(name):
    score = getattr(cv, f"{name}_score")
    with pytest.raises(ValueError, match=r"24 of 120 rows.*noise='cluster'.*scikit-learn"):
        score(X, NOISY)
    apart = np.where(KEPT, NOISY, 100 + ROWS)
    for labels in NOISY, NOISY.astype(str), np.where(ROWS % 10 == 0, -3, NOISY):
        assert score(X, labels, noise="exclude") == pytest.approx(score(X[KEPT], NOISY[KEPT]))
        assert score(X, labels, noise="singletons") == pytest.approx(score(X, apart))
    assert score(X, NOISY, noise="cluster") == score(X, NOISY + 1)
    assert score(X, NOISY + 1, noise="exclude", noise_label=0) == score(X, NOISY, noise="exclude")


def test_noise_of_no_weight_is_not_there():
    assert cv.silhouette_score(X, NOISY, sample_weight=KEPT) == pytest.approx(
        cv.silhouette_score(X[KEPT], NOISY[KEPT])
    )


@pytest.mark.parametrize(
    "bad", [{"noise": "drop"}, {"noise": 0}, {"noise_label": np.nan}, {"noise_label": [0]}]
)
def test_bad_arguments(bad):
    with pytest.raises(ValueError, match="noise_label"):
        cv.evaluate(X, NOISY, **bad)


def test_singletons_keep_their_place_in_a_categorical():
    pd = pytest.importorskip("pandas")
    table = cv.contingency(
        [0, 0, 1, 1], pd.Categorical([-1, 3, -1, 5], [3, -1, 5]), noise="singletons"
    )
    assert table.cluster_names.tolist() == [3, -1, -1, 5]


@pytest.mark.parametrize("noise", [None, "cluster", "exclude", "singletons"])
@pytest.mark.parametrize("reference", [LABELS, LABELS - 1])
def test_a_report_agrees_with_the_functions(noise, reference):
    report = cv.evaluate(X, NOISY, reference, "all", noise=noise)
    functions = {
        "ari": cv.adjusted_rand_score,
        "purity": cv.purity_score,
        "matched_accuracy": cv.matched_accuracy_score,
    }
    for name, function in functions.items():
        assert report.scores[name] == function(reference, NOISY, noise=noise)
        assert report.scores[name] == getattr(report.contingency, name)()
    assert report.matching.accuracy == report.scores["matched_accuracy"]


@pytest.mark.parametrize("noise", [None, "exclude", "singletons"])
def test_a_reference_has_no_noise(noise):
    assert cv.evaluate(None, LABELS, LABELS - 1, noise=noise).scores["ari"] == 1
    assert cv.contingency(LABELS, LABELS + 1, noise=noise, noise_label=0).n == 120


def test_noise_is_never_matched():
    labels = np.where(LABELS == 0, -1, LABELS * 2)
    assert cv.matched_accuracy_score(LABELS, labels) == (LABELS > 0).mean()
    assert cv.contingency(LABELS, labels).matching().unmatched_classes == [0]
    assert cv.matched_accuracy_score(LABELS, labels, noise="cluster") == 1
    assert cv.matched_accuracy_score(LABELS, np.full(120, -1)) == 0


def test_coverage_stands_beside_the_scores():
    frame = pytest.importorskip("pandas") and cv.evaluate(X, NOISY, LABELS).to_frame()
    assert frame.coverage.to_dict() == pytest.approx(
        {"ari": 1, "ami": 1, "silhouette": 0.8, "calinski_harabasz": 0.8, "davies_bouldin": 0.8}
    )
    assert "80.0% of the rows" in repr(cv.silhouette(X, NOISY, noise="exclude"))


@pytest.mark.parametrize("by", [*INTERNAL, "dbcv", "purity", "completeness", "homogeneity"])
@pytest.mark.parametrize("noise", [None, "singletons", "exclude"])
def test_no_index_is_won_by_calling_rows_noise(by, noise):
    specks = np.full(120, -1)
    for cluster in range(3):
        rows = np.flatnonzero(cluster == LABELS)
        specks[rows[np.linalg.norm(X[rows] - X[rows[0]], axis=1).argsort()[:2]]] = cluster
    labelings = {"specks": specks, "none": np.full(120, -1), "whole": np.r_[LABELS[1], LABELS[1:]]}
    result = cv.compare(X, labelings, LABELS, by=by, noise=noise)
    assert (result.best, result.ranks[by]["whole"]) == ("whole", 1)


def partly_known():
    known = ROWS % 3 > 0
    yield np.where(known, LABELS, np.nan)
    yield [int(label) if row else None for label, row in zip(LABELS, known, strict=True)]
    yield np.ma.array(LABELS, mask=~known)
    for module, make in [
        ("pandas", lambda pd, values: pd.Series(values, dtype="category")),
        ("polars", lambda pl, values: pl.Series(values)),
        ("pyarrow", lambda pa, values: pa.array(values)),
    ]:
        values = [str(label) if row else None for label, row in zip(LABELS, known, strict=True)]
        yield make(pytest.importorskip(module), values)


def test_a_reference_with_missing_values():
    known = ROWS % 3 > 0
    for reference in partly_known():
        report = cv.evaluate(X, NOISY, reference)
        assert report.scores["ari"] == cv.adjusted_rand_score(LABELS[known], NOISY[known])
        assert report.scores["silhouette"] == cv.silhouette_score(X, NOISY, noise="exclude")
        assert (report.n, report.contingency.n) == (120, 80)
        assert any("no class for 40 rows" in note for note in report.notes)
    with pytest.raises(ValueError, match="every value of reference is missing"):
        cv.evaluate(X, LABELS, np.full(120, np.nan))


@pytest.mark.parametrize("noise", [None, "exclude", "singletons"])
@pytest.mark.parametrize("is_lazy", [False, True])
def test_the_same_on_dask(noise, is_lazy):
    da = pytest.importorskip("dask.array")
    labels = np.where(ROWS % 10 == 0, -3, NOISY)
    reference = np.where((ROWS > 45) & (ROWS % 7 > 0), LABELS, np.nan)
    want = cv.evaluate(X, labels, reference, noise=noise)
    classes = da.from_array(reference, 40) if is_lazy else reference
    found = cv.evaluate(da.from_array(X, 50), da.from_array(labels, 30), classes, noise=noise)
    assert found.scores == pytest.approx(want.scores)
    assert (found.notes, found.matching) == (want.notes, want.matching)


def test_a_report_says_when_it_found_no_noise_where_some_may_be_meant():
    for labels in np.where(LABELS, 1, -1), np.array(["-1", "a", "b"])[LABELS]:
        assert any("noise_label=-1" in note for note in cv.evaluate(X, labels).notes)
    assert "No row has the noise label 7." in cv.evaluate(X, LABELS, noise_label=7).notes
    with pytest.raises(ValueError, match="did you mean 'Noise'"):
        cv.evaluate(X, np.array(["Noise", "a", "b"])[LABELS], noise_label="noise")
