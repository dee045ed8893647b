"""The flags, the report and the output files."""

import csv
import gzip
import os
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from command import (
    CLEAN,
    LABELS,
    NOISY,
    SCORE,
    N,
    X,
    in_a_new_folder,
    indexed,
    lines,
    save,
    table,
)
from scipy.spatial.distance import cdist

import clusterval as cv
from clusterval._cli import main
from clusterval._cli.arguments import EXAMPLES, parse

pa = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")

command = pytest.fixture(in_a_new_folder, name="command")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "name a command"),
        ("score a.csv", "--labels"),
        ("score a.csv --labels grup", "did you mean 'group'?"),
        (f"{SCORE} --labels x", "clusterval compare"),
        (f"{SCORE} --features w", "no column 'w'"),
        (f"{SCORE} --features x group", "holds the labels"),
        (f"{SCORE} --ignore '*'", "--reference"),
        (f"{SCORE} --metric nearest", "nearest"),
        (f"{SCORE} --indices ari", "reference"),
        (f"{SCORE} --encoding rot13", "not the name of an encoding"),
        (f"{SCORE} --skip-rows 99", "empty"),
        (f"{SCORE} --skip-footer 99", "no rows"),
        (f"{SCORE} --indices dunn --plot s.png", "the silhouette among --indices"),
        (f"{SCORE} --samples s.xlsx", ".parquet"),
        (f"{SCORE} --samples absent/s.csv", "does not exist"),
        (f"{SCORE} --samples s.png --plot ./s.png", "same file"),
        ("choose-k X.npy --k 5-2", "1-12"),
    ],
)
def test_mistakes(command, line, message):
    assert message in command.error(line)


@pytest.mark.parametrize(
    ("line", "module", "extra"),
    [("choose-k X.npy", "sklearn", "select"), (f"{SCORE} --plot a.png", "matplotlib", "plot")],
)
def test_missing_extra(command, monkeypatch, line, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"'{extra}' extra: pip install" in command.error(line)


def test_the_examples_in_the_help_parse():
    for name, examples in EXAMPLES.items():
        for example in examples:
            assert parse([name, *shlex.split(example)]).command == name
            assert example in parse([name, "--help"])


def without_input(report):
    return {key: value for key, value in report.items() if key != "input"}


def test_score_is_evaluate(command):
    save(table(truth=NOISY))
    line = f"{SCORE} --reference truth"
    expected = cv.evaluate(X, LABELS, NOISY, "all", metric="cosine")
    flags = "--metric cosine --indices all"
    assert without_input(command.json(f"{line} {flags}")) == expected.to_dict()
    assert command.text(f"{line} {flags}").endswith(f"{expected!r}\n")
    assert command.json(f"{line} --ignore '*'")["scores"] == cv.evaluate(None, LABELS, NOISY).scores


def test_tol_gives_each_row_a_value(command):
    labels = np.arange(9000) % 3
    points = np.random.default_rng(0).normal(size=(9000, 4)) + 3 * labels[:, None]
    np.save("many.npy", points)
    np.save("groups.npy", labels)
    report = command.json("score many.npy --labels groups.npy --tol 0.01 --samples s.parquet")
    assert not report["estimate"]["exact"]
    values = parquet.read_table("s.parquet")["silhouette"].to_numpy()
    assert np.quantile(abs(values - cv.silhouette_samples(points, labels)), 0.99) <= 0.01


def test_compare_is_compare(command):
    save(table(noisy=NOISY))
    expected = cv.compare(X, {"noisy": NOISY, "group": LABELS})
    report = command.json("compare a.csv --labels noisy group --samples s.parquet")
    assert without_input(report) == expected.to_dict()
    assert parquet.read_table("s.parquet")["label"].to_pylist() == LABELS.tolist()


def test_choose_k_is_choose_k(command):
    pytest.importorskip("sklearn")
    expected = cv.choose_k(X, ks=[2, 3, 5], criteria=["silhouette"], rng=4)
    line = "choose-k X.npy --k 2-3,5 --criteria silhouette --seed 4 --samples s.parquet"
    assert without_input(command.json(line)) == expected.to_dict()
    assert parquet.read_table("s.parquet")["label"].to_pylist() == expected.labels.tolist()


def test_compare_goes_by_a_reference_unless_an_index_is_named(command):
    save(table(noisy=NOISY))
    line = "compare a.csv --labels noisy group --reference group"
    assert command.json(line)["by"] == "ari"
    assert command.json(f"{line} --by silhouette")["by"] == "silhouette"


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_choose_k_finds_one_cloud_and_still_gives_a_split(command, metric):
    pytest.importorskip("sklearn")
    cloud = np.random.default_rng(0).lognormal(size=(200, 3))
    np.save("cloud.npy", cloud if metric == "euclidean" else cdist(cloud, cloud))
    report = command.json(f"choose-k cloud.npy --k 1-3 --metric {metric}")
    assert (report["best_k"], report["best_split"]) == (1, report["picks"]["silhouette"])
    assert {"agree", "ks", "curves", "errors", "notes"} < set(report)


def test_notes_call_features_by_name(command):
    save(table(y=X[:, 1] * 1000.5))
    assert any("feature y spreads" in note for note in command.json(SCORE)["notes"])


@pytest.mark.parametrize("name", ["s.csv", "s.tsv.gz"])
def test_samples_hold_no_formulas(command, name):
    names = np.array(["=1+1", "-2+3", "@a;=b", "-1"])
    save(indexed(table(group=names[NOISY]), ",", "+{}x"))
    command.text(f"{SCORE} --samples {name}")
    with (gzip.open if name.endswith("gz") else open)(name, "rt", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t" if "tsv" in name else ","))
    expected = cv.silhouette(X, NOISY, noise="exclude")
    written = {0: "'=1+1", 1: "'-2+3", 2: "'@a;'=b", -1: "-1"}
    assert [row["row"] for row in rows] == [str(i + 1) for i in range(N)]
    assert [row["name"] for row in rows] == [f"'+{i}x" for i in range(N)]
    assert [row["label"] for row in rows] == [written[label] for label in NOISY]
    assert [row["neighbor"] for row in rows] == [written.get(k, "") for k in expected.neighbor]
    values = [float(row["silhouette"] or "nan") for row in rows]
    np.testing.assert_allclose(values, expected.values, rtol=1e-12)


def test_outputs_never_overwrite_inputs(command):
    save(lines(LABELS), "labels.csv")
    os.link("a.csv", "link.csv")
    for name in ("./a.csv", "link.csv", "labels.csv"):
        line = f"score a.csv --ignore group --labels labels.csv:1 --samples {name}"
        assert "never overwritten" in command.error(line)
    assert Path("a.csv").read_text() == CLEAN


def test_plots(command):
    pytest.importorskip("matplotlib")
    command.text(f"{SCORE} --plot a.PNG")
    command.text("compare X.npy --labels labels.npy a.csv:group --plot a.svg")
    assert Path("a.PNG").read_bytes().startswith(b"\x89PNG")
    assert "<svg" in Path("a.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("failure", "status"), [(OSError(28, "No space left"), 2), (KeyboardInterrupt(), 130)]
)
def test_a_failed_write_changes_no_file(command, monkeypatch, failure, status):
    pytest.importorskip("matplotlib")

    def write_half(table, file, options):
        file.write(b"row,")
        raise failure

    monkeypatch.setattr("pyarrow.csv.write_csv", write_half)
    save("older", "s.csv")
    before = sorted(os.listdir())
    assert main(shlex.split(f"{SCORE} --plot a.svg --samples s.csv")) == status
    assert (sorted(os.listdir()), Path("s.csv").read_text()) == (before, "older")


def test_dates_are_no_categories(command):
    save(table(day=[f"2024-01-0{1 + i % 3}" for i in range(len(X))]))
    assert "column 'day' holds dates" in command.error(f"{SCORE} --metric gower")


def test_dbcv_of_distances(command):
    np.save("D.npy", np.sqrt(np.square(X[:, None] - X).sum(axis=2)))
    line = "score D.npy --labels labels.npy --metric precomputed --indices dbcv --dimension 3"
    expected = cv.dbcv_score(X, LABELS, metric="euclidean")
    assert command.json(line)["scores"]["dbcv"] == pytest.approx(expected)
