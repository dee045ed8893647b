"""`evaluate`: its scores are those of the single functions, and its notes fire when due."""

import json

import numpy as np
import pytest
from scipy.sparse import coo_matrix
from scipy.spatial.distance import pdist

import clusterval as cv
from clusterval._indices.registry import INDICES


@pytest.fixture
def data():
    labels = np.arange(120) % 3
    return np.random.default_rng(0).normal(size=(120, 3)) + 9 * np.eye(3)[labels], labels


def with_noise(labels, step=10):
    return np.where(np.arange(len(labels)) % step == 0, -1, labels)


def notes_of(*arguments, **options):
    return " ".join(cv.evaluate(*arguments, **options).notes)


def test_default_scores_are_those_of_the_single_functions(data):
    X, labels = data
    reference = np.arange(120) % 6
    report = cv.evaluate(X, labels, reference=reference)
    assert list(report.scores.items()) == [
        ("ari", cv.adjusted_rand_score(reference, labels)),
        ("ami", pytest.approx(cv.adjusted_mutual_info_score(reference, labels))),
        ("silhouette", pytest.approx(cv.silhouette_score(X, labels))),
        ("calinski_harabasz", pytest.approx(cv.calinski_harabasz_score(X, labels))),
        ("davies_bouldin", pytest.approx(cv.davies_bouldin_score(X, labels))),
    ]
    assert (report.n, report.k, report.coverage, report.notes) == (120, 3, 1, ())
    assert report.matching.accuracy == 0.5


def test_printout_states_the_facts_in_order(data):
    X, labels = data
    text = repr(cv.evaluate(X, with_noise(labels), reference=labels))
    expected = [
        "120 rows, 3 clusters of 36, 10.0% noise; euclidean distance",
        *("ari", "ami", "silhouette", "higher", "davies_bouldin", "lower"),
        *("Contingency", "one-to-one", "Silhouette by cluster", "Notes"),
    ]
    for piece in expected:
        assert piece in text
        text = text.partition(piece)[2]


def test_indices_can_be_named(data):
    X, labels = data
    assert list(cv.evaluate(X, labels, indices="davies_bouldin").scores) == ["davies_bouldin"]
    assert list(cv.evaluate(X, labels, labels, ["silhouette"]).scores)[:2] == ["ari", "ami"]
    assert list(cv.evaluate(X, labels, labels, ["purity"]).scores) == ["purity"]
    assert set(cv.evaluate(X, labels, labels, "all").scores) == set(INDICES)


def test_labels_alone():
    report = cv.evaluate(None, list("aabbc"), reference=[0, 0, 1, 1, 1])
    assert list(report.scores) == ["ari", "ami"]
    assert report.matching.mapping == {"a": 0, "b": 1}
    assert "labels only" in repr(report)


def test_noise_is_left_out_inside_and_one_group_outside(data):
    X, labels = data
    noisy = with_noise(labels)
    kept = noisy >= 0
    report = cv.evaluate(X, noisy, reference=labels)
    assert report.scores["silhouette"] == pytest.approx(cv.silhouette_score(X[kept], labels[kept]))
    assert report.scores["ari"] == cv.adjusted_rand_score(labels, noisy)
    assert (report.k, report.coverage, report.noise_share) == (3, 0.9, 0.1)
    assert np.array_equal(np.isnan(report.silhouette.values), ~kept)
    assert report.contingency.cluster_names.tolist() == [-1, 0, 1, 2]


def test_noise_is_never_matched_to_a_class():
    matching = cv.evaluate(None, [0, 0, -1, -1, -1], reference=list("aaabb")).matching
    assert (matching.mapping, matching.accuracy) == ({0: "a"}, 0.4)
    assert matching.recall == {"a": 2 / 3, "b": 0}
    assert cv.evaluate(None, [-1, -1, -1], reference=list("aab")).matching.mapping == {}


@pytest.mark.parametrize(
    ("noise", "k", "coverage"), [("cluster", 4, 1), ("exclude", 3, 0.9), ("singletons", 3, 1)]
)
def test_a_named_noise_policy_holds_for_every_index(data, noise, k, coverage):
    X, labels = data
    noisy = with_noise(labels)
    report = cv.evaluate(X, noisy, reference=labels, noise=noise)
    assert (report.k, report.coverage) == (k, coverage)
    assert report.scores["ari"] == cv.adjusted_rand_score(labels, noisy, noise=noise)
    assert report.scores["silhouette"] == pytest.approx(cv.silhouette_score(X, noisy, noise=noise))


@pytest.mark.parametrize("noise", [None, "exclude", "cluster"])
def test_weights_equal_repeated_rows(data, noise):
    X, labels = data
    weights = np.random.default_rng(1).integers(4, size=120)
    inputs = X, with_noise(labels), with_noise(np.arange(120) % 6, step=7)
    weighted = cv.evaluate(*inputs, sample_weight=weights, noise=noise)
    repeated = cv.evaluate(*(part.repeat(weights, axis=0) for part in inputs), noise=noise)
    assert weighted.scores == pytest.approx(repeated.scores)
    assert (weighted.n, weighted.coverage) == (repeated.n, repeated.coverage)
    assert np.array_equal(weighted.contingency.to_numpy(), repeated.contingency.to_numpy())


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_each_repeat_of_a_noise_row_is_a_singleton(data, metric):
    X, noisy = data[0], with_noise(data[1])
    weights = np.random.default_rng(1).integers(4, size=120)
    options = {"indices": ["silhouette", "calinski_harabasz"], "noise": "singletons"}
    weighted = cv.evaluate(X, noisy, sample_weight=weights, metric=metric, **options)
    X, noisy = X.repeat(weights, axis=0), noisy.repeat(weights)
    alone = np.where(noisy == -1, 3 + np.arange(len(noisy)), noisy)
    expected = cv.silhouette_score(X, alone, metric=metric), cv.calinski_harabasz_score(X, alone)
    assert tuple(weighted.scores.values()) == pytest.approx(expected)


def test_tol_shows_the_estimate_and_its_interval():
    labels = np.arange(40_000) % 3
    X = np.random.default_rng(0).normal(size=(40_000, 3)) + 4 * np.eye(3)[labels]
    report = cv.evaluate(X, labels, tol=0.01, rng=0)
    estimate, expected = report.estimate, cv.silhouette(X, labels, tol=0.01, rng=0)
    np.testing.assert_array_equal(report.silhouette.values, expected.values)
    assert report.scores["silhouette"] == estimate.score == expected.score
    assert estimate.low <= cv.silhouette_score(X, labels) <= estimate.high <= estimate.low + 0.02
    assert f"{estimate.low:.6f} to {estimate.high:.6f}" in repr(report)
    assert report.to_dict()["estimate"]["high"] == estimate.high > estimate.low
    assert "are estimates" in repr(cv.compare(X, {"only": labels}, tol=0.01, rng=0))


def test_other_distances(data):
    X, labels = data
    cosine = cv.evaluate(X, labels, metric="cosine")
    assert cosine.scores["silhouette"] == pytest.approx(
        cv.silhouette_score(X, labels, metric="cosine")
    )
    assert "always Euclidean" in cosine.notes[0]
    given = cv.evaluate(pdist(X), labels, metric="precomputed")
    assert given.scores["silhouette"] == pytest.approx(cv.silhouette_score(X, labels))
    assert np.isnan(given.scores["davies_bouldin"])
    assert "needs features" in given.notes[0]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_rows_give_the_report_of_dense_ones(metric):
    X, labels = np.random.default_rng(0).poisson(0.3, size=(60, 400)), np.arange(60) % 3
    dense, sparse = (cv.evaluate(form, labels, metric=metric) for form in (X, coo_matrix(X)))
    assert sparse.scores == pytest.approx(dense.scores)
    assert sparse.notes == dense.notes
    assert "concentrated" in sparse.notes[-1]


def test_one_cluster_is_an_error_unless_something_can_be_scored(data):
    X, labels = data
    with pytest.raises(ValueError, match="at least 2"):
        cv.evaluate(X, np.zeros(120, int))
    report = cv.evaluate(X, np.zeros(120, int), reference=labels)
    assert report.scores["ari"] == 0
    assert np.isnan(report.scores["silhouette"])
    assert "Undefined" in report.notes[0]


def test_notes_on_the_clusters(data):
    X, labels = data
    assert "1 singleton cluster (7)" in notes_of(X, np.append(labels[:-1], 7))
    assert "Cluster 0 holds 90.0%" in notes_of(X, (np.arange(120) >= 108).astype(int))
    assert "negative silhouette" in notes_of(X, np.random.default_rng(0).permutation(labels))
    assert "Convention for ari" in notes_of(None, [0, 0, 0], reference=[1, 1, 1])


@pytest.mark.parametrize("scale", [1e-170, 1, 1e170])
def test_notes_on_the_features(data, scale):
    X, labels = data
    assert "feature 1 spreads" in notes_of(X * [1, 1000, 1] * scale, labels)
    assert notes_of(np.column_stack([X, np.full(120, 0.1)]) * scale, labels) == ""
    wide = np.random.default_rng(0).normal(size=(120, 300)) * scale
    assert "concentrated" in notes_of(wide, labels)
    assert "concentrated" not in notes_of(wide + 5 * scale * labels[:, None], labels)


def test_frames_name_their_features_and_must_be_aligned(data):
    pandas = pytest.importorskip("pandas")
    X, labels = pandas.DataFrame(data[0] * [1, 1000, 1], columns=["a", "income", "b"]), data[1]
    report = cv.evaluate(X, labels)
    assert "feature income spreads" in report.notes[-1]
    assert report.to_frame()["score"].to_dict() == report.scores
    with pytest.raises(ValueError, match="share keys"):
        cv.evaluate(X, pandas.Series(labels)[::-1])


def test_arrow_tables_name_their_features(data):
    table = pytest.importorskip("pyarrow").table({"a": data[0][:, 0], "b": data[0][:, 1] * 1000})
    assert "feature b spreads" in notes_of(table, data[1])


def test_density_indices_treat_noise_as_their_functions_do(data):
    X, noisy = data[0], with_noise(data[1])
    scores = cv.evaluate(X, noisy, indices=["dbcv", "dunn"]).scores
    expected = {"dbcv": cv.dbcv_score(X, noisy), "dunn": cv.dunn_score(X, noisy, noise="exclude")}
    assert scores == expected


def test_to_dict_is_strict_json():
    report = cv.evaluate([0, 0, 5, 5, 9], [0, 0, 1, 1, -1], reference=list("aabbb"))
    content = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert content["scores"]["calinski_harabasz"] == "inf"
    assert content["clusters"]["size"] == [2, 2]
    assert content["larger_is_better"]["davies_bouldin"] is False


def test_html_shows_labels_as_typed(data):
    X, labels = data
    names = np.array(["<b>x</b>", "$y$", "<script>"])[labels]
    names[0] = "<i>"
    html = cv.evaluate(X, names, reference=names)._repr_html_()
    assert not any(tag in html for tag in ("<b>", "<i>", "<script>"))
    assert "&lt;b&gt;x&lt;/b&gt;" in html
    assert "mathjax_ignore" in html


def test_printouts_stay_short():
    labels = np.arange(6000) // 2
    report = cv.evaluate(np.arange(6000), labels, reference=labels)
    assert repr(report).count("\n") < 100
    assert report._repr_html_().count("<tr>") < 150


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": None}, "both None"),
        ({"labels": [0, 1, 1]}, "X has 120 rows and labels has 3"),
        ({"reference": [0, 1]}, "reference has 2;"),
        ({"indices": ["silhuette"]}, "no index 'silhuette'"),
        ({"indices": ["ari"]}, "needs a reference"),
        ({"indices": []}, "indices is empty"),
        ({"noise": "drop"}, "noise must be"),
    ],
)
def test_bad_arguments(data, change, message):
    with pytest.raises(ValueError, match=message):
        cv.evaluate(**({"X": data[0], "labels": data[1]} | change))
