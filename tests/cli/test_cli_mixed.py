"""Text among the features, and --standardize."""

import command
import numpy as np
import pytest
from command import LABELS, SCORE, N, X, save, table

import clusterval as cv

pytest.importorskip("pyarrow")

PLANS = [["free", "gold", "basic"][i % 4 % 3] for i in range(N)]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    return command.in_a_new_folder(tmp_path, monkeypatch, capsys)


def test_gower_reads_text_and_missing_values(run):
    save(
        table(
            plan=["", "NA", " gold ", *PLANS[3:]], z=[*X[:-1, 2], ""], flag=["true", "false"] * 15
        )
    )
    plans, z = [None, None, "gold", *PLANS[3:]], [*X[:-1, 2], None]
    rows = list(zip(X[:, 0], X[:, 1], z, plans, [1, 0] * 15, strict=True))
    result = run.json(f"{SCORE} --metric gower")
    expected = cv.silhouette_score(rows, LABELS, metric="gower")
    assert result["scores"]["silhouette"] == pytest.approx(expected)
    assert result["input"]["features"] == ["x", "y", "z", "plan", "flag"]
    pytest.importorskip("sklearn")
    assert run.json("choose-k a.csv --ignore group --metric gower --k 2-3")["ks"] == [2, 3]


def test_hamming_reads_text_alone(run):
    save(table(plan=PLANS))
    result = run.json("score a.csv --labels labels.npy --features plan --metric hamming")
    assert result["scores"]["silhouette"] == cv.silhouette_score(PLANS, LABELS, metric="hamming")
    save(table(plan=["", *PLANS[1:]]))
    assert "row 2, column 'plan'" in run.error(f"{SCORE} --metric hamming")


def test_text_that_is_no_feature_stops_the_command(run):
    save(table(plan=PLANS))
    assert "--metric gower" in run.error(SCORE)
    save(table(name=[f"n{i}" for i in range(N)], cell_type=PLANS))
    assert "--ignore name cell_type" in run.error(f"{SCORE} --metric gower")
    save(table(plan=["Gold", *PLANS[1:]]))
    assert "--merge-labels" in run.error(f"{SCORE} --metric gower")
    save(table(z=[*X[:-1, 2], "inf"]))
    assert "row 31, column 'z': the value is infinite" in run.error(f"{SCORE} --metric gower")


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_standardize(run, metric):
    save(table(x=X[:, 0] * 1e200, same=[0.1] * N))
    result = run.json(f"{SCORE} --standardize --metric {metric}")
    expected = cv.evaluate((X - X.mean(axis=0)) / X.std(axis=0), LABELS, metric=metric)
    assert result["scores"] == pytest.approx(expected.scores)
    assert "standardised" in result["input"]["notes"][0]


def test_standardize_leaves_the_file_alone_and_refuses_what_it_would_spoil(run):
    run.text("score X.npy --labels labels.npy --standardize")
    assert np.array_equal(np.load("X.npy"), X)
    assert "--standardize needs" in run.error(f"{SCORE} --standardize --metric jaccard")


def test_dbcv_squares_only_the_default_distance(run):
    for flag, metric in ("", "sqeuclidean"), ("--metric euclidean", "euclidean"):
        found = run.json(f"{SCORE} --indices dbcv {flag}")["scores"]["dbcv"]
        assert found == pytest.approx(cv.dbcv_score(X, LABELS, metric=metric))
