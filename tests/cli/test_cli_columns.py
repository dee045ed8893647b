"""Which columns the command takes as labels and as features, and the guards on both."""

import numpy as np
import pytest
from command import (
    LABELS,
    NOISY,
    SCORE,
    SCORES,
    N,
    X,
    edited,
    in_a_new_folder,
    indexed,
    lines,
    save,
    table,
)
from scipy import sparse

import clusterval as cv

pytest.importorskip("pyarrow")

command = pytest.fixture(in_a_new_folder, name="command")


@pytest.mark.parametrize(
    "names", [[0, 1, 2, -1], [*"abc", "-1"], ["a", "b", "c", " -1.0"], ["01", "1x", 2, -1]]
)
@pytest.mark.parametrize("flags", ["", "--exact-labels", "--noise singletons"])
def test_minus_one_is_noise(command, names, flags):
    save(table(group=np.array(names)[NOISY]))
    expected = cv.evaluate(X, NOISY, noise="singletons" if "noise" in flags else None)
    report = command.json(f"{SCORE} {flags}")
    assert report["scores"] == pytest.approx(expected.scores, rel=1e-12)
    assert (report["noise_share"], command.errors) == (expected.noise_share, "")


def respelled(first, second):
    names = np.array([first, "x", "y"], object)[LABELS]
    names[[3, 6]] = second
    return table(group=names), np.where(np.isin(range(N), [3, 6]), 3, LABELS)


@pytest.mark.parametrize(
    ("first", "second"), [("B cell", "b cell"), ("1", "01"), ("1.1", "1.10"), ("a b", "a  b")]
)
def test_labels_that_are_alike_need_a_decision(command, first, second):
    text, apart = respelled(first, second)
    save(text)
    assert f"{second!r} is very like {first!r} in row 2" in command.error(SCORE)
    assert command.json(f"{SCORE} --merge-labels")["scores"] == pytest.approx(SCORES)
    exact = command.json(f"{SCORE} --exact-labels")
    assert exact["scores"] == pytest.approx(cv.evaluate(X, apart).scores)


@pytest.mark.parametrize(("first", "second"), [("T", "T "), ("é", "e\u0301"), ("1", "1.0")])
def test_labels_that_read_the_same_are_merged_with_a_note(command, first, second):
    save(respelled(first, second)[0])
    assert command.json(SCORE)["scores"] == pytest.approx(SCORES)
    assert f"merged the label {second!a} with {first!a}" in command.errors
    assert command.json(f"{SCORE} --exact-labels")["k"] == 4


WORDS = lines(np.array(["B cell", "T", "U"])[LABELS])


@pytest.mark.parametrize(
    "text",
    [
        lines(LABELS),
        lines(f"{label:.18e}" for label in LABELS),
        "cluster\n" + lines(LABELS),
        WORDS,
        "type\n" + WORDS,
        ("type\n" + WORDS).replace("\n", ",\n"),
        indexed("0\n" + lines(LABELS), ","),
        indexed('"x"\n' + WORDS, '"",'),
        lines(f"Cluster {label}" for label in LABELS),
        lines(np.array(["1", "2 B cell", "3"])[LABELS]),
        "My clusters\n\ncluster\n" + lines(LABELS),
        lines(['"x"', *(f'"{i + 1}" "{word}"' for i, word in enumerate(WORDS.splitlines()))]),
        lines(["x", *(f"{i + 1} {label}" for i, label in enumerate(LABELS))]),
    ],
)
def test_files_of_labels(command, text):
    save(text, "labels.txt")
    assert command.json("score X.npy --labels labels.txt")["scores"] == SCORES


def test_files_of_labels_whose_first_row_is_in_doubt(command):
    line = "score X.npy --labels labels.txt"
    save("0\n" + lines(LABELS), "labels.txt")
    assert "--label-header" in command.error(line)
    assert command.json(f"{line} --label-header")["scores"] == SCORES
    save(edited(WORDS, 1, "type"), "labels.txt")
    assert "--no-label-header" in command.error(line)
    assert command.json(f"{line} --no-label-header")["k"] == 4


@pytest.mark.parametrize(("lost", "first"), [(-1, 0), (0, 1)])
def test_labels_that_are_headed_0_and_a_row_short(command, lost, first):
    order = np.random.default_rng(0).permutation(N)
    np.save("X.npy", X[order])
    save("0\n" + lines(np.delete(LABELS[order] + first, lost)), "labels.csv")
    line = "score X.npy --labels labels.csv"
    assert "seems to be a header" in command.error(line)
    assert command.json(f"{line} --no-label-header")["n"] == N
    sparse.save_npz("X.npz", sparse.csr_array(X[order]))
    assert "seems to be a header" in command.error(line.replace("npy", "npz"))


def test_noise_label(command):
    save(table(group=NOISY + 1, kind=np.array([*"abc", "unassigned"])[NOISY]))
    expected = pytest.approx(cv.evaluate(X, NOISY).scores)
    assert command.json(f"{SCORE} --ignore kind --noise-label 0")["scores"] == expected
    line = "score a.csv --labels kind --ignore group --noise-label unassigned"
    assert command.json(line)["scores"] == expected


@pytest.mark.parametrize("gap", ["", "NA", "nan"])
@pytest.mark.parametrize("names", [["0.0", "1.0", "2.0"], list("abc")])
def test_a_reference_may_have_gaps(command, gap, names):
    truth = np.where(np.arange(N) % 5 == 0, gap, np.array(names)[LABELS])
    save(table(truth=truth))
    save(lines(["truth", *truth]), "truth.csv")
    np.save("truth.npy", np.where(truth == gap, np.nan, LABELS))
    for word in ("a.csv:truth", "truth.csv", "truth.npy"):
        report = command.json(f"score X.npy --labels labels.npy --reference {word}")
        assert report["scores"] == SCORES | {"ari": 1, "ami": 1}
        assert (report["n"], report["contingency"]["n"]) == (N, 24)


def test_na_among_codes_may_be_a_class(command):
    save(table(region=np.array(["EU", "NA", "SA"])[LABELS]))
    assert "--exact-labels" in command.error(f"{SCORE} --reference region")
    assert command.json(f"{SCORE} --reference region --exact-labels")["contingency"]["n"] == N


def test_points_in_columns(command):
    save(
        lines(
            [
                ",".join(["", *(f"cell{i}" for i in range(N))]),
                *(f"gene{i}" + ",1.5" * N for i in range(5)),
            ]
        )
    )
    assert "transpose it" in command.error("score a.csv --labels labels.npy")


@pytest.mark.parametrize("spread", [(2, 0.5), (4, 1), (4, 3)])
def test_counts_of_rare_and_common_things_need_no_flag(command, spread):
    rng = np.random.default_rng(0)
    labels = np.arange(300) % 3
    counts = rng.poisson(rng.lognormal(*spread, 50) * rng.lognormal(0, 0.3, (300, 50)))
    np.save("X.npy", counts)
    np.save("labels.npy", labels)
    report = command.json("score X.npy --labels labels.npy")
    assert report["scores"] == cv.evaluate(counts, labels).scores


@pytest.mark.parametrize("name", ["iris", "digits", "wine", "breast_cancer"])
def test_ordinary_data_needs_no_flag(command, name):
    points, labels = getattr(pytest.importorskip("sklearn.datasets"), f"load_{name}")(
        return_X_y=True
    )
    np.save("X.npy", points)
    np.save("labels.npy", labels)
    assert command.json("score X.npy --labels labels.npy")["n"] == len(points)


@pytest.mark.parametrize(
    "flags", ["--features x z", "--features z,x", "--features '[xz]'", "--ignore y"]
)
def test_choosing_columns(command, flags):
    report = command.json(f"{SCORE} {flags}")
    assert (report["input"]["features"], report["input"]["left_out"]) == (["x", "z"], ["y"])
    assert report["scores"] == cv.evaluate(X[:, [0, 2]], LABELS).scores
    assert "Features (2)  x, z\n" in command.text(f"{SCORE} {flags}")


@pytest.mark.parametrize("features", ["'*'", "x:n"])
def test_features_overrides_a_suspicion_but_never_takes_the_labels(command, features):
    save(table(n=range(N)))
    report = command.json(f"{SCORE} --features {features}")
    assert report["scores"] == cv.evaluate(np.c_[X, range(N)], LABELS).scores


def test_counts_are_features_but_a_named_labeling_among_them_is_not(command):
    counts = np.random.default_rng(1).poisson(2 + LABELS, size=(3, N))
    save(table(**dict(zip("xyz", counts, strict=True)), leiden=NOISY))
    assert "--ignore leiden," in command.error(SCORE)
    report = command.json(f"{SCORE} --ignore leiden")
    assert report["scores"] == cv.evaluate(counts.T, LABELS).scores


def test_arrays_have_numbered_columns_and_the_same_guards(command):
    np.save("all.npy", np.c_[range(N), X, LABELS])
    assert "--ignore 1," in command.error("score all.npy --labels labels.npy")
    assert command.json("score all.npy --labels 5 --features 2-4")["scores"] == SCORES
    sparse.save_npz("all.npz", sparse.csc_array(np.c_[X, LABELS]))
    assert command.json("score all.npz --labels 4")["scores"] == pytest.approx(SCORES)
