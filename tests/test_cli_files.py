"""Files as people save them, and the guards on labels and features."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest
from command import (
    BODY,
    CLEAN,
    COLUMNS,
    LABELS,
    NOISY,
    SCORE,
    SCORES,
    SEMICOLONS,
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
from scipy.spatial.distance import pdist, squareform

import clusterval as cv

pa = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")

command = pytest.fixture(in_a_new_folder, name="command")

SAME = {
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "mark before a quote": '\ufeff"x"' + CLEAN[1:],
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "blank rows": "\n" + edited(CLEAN, 5, "\n  \n,,,\n,\n{}") + "\n,,,\n",
    "spaces": CLEAN.replace(",", " , "),
    "all quoted": '"' + CLEAN.rstrip().replace(",", '","').replace("\n", '"\n"') + '"',
    "separator ends each line": CLEAN.replace("\n", ",\n"),
    "separator ends data lines": "x,y,z,group\n" + BODY.replace("\n", ",\n"),
    "capitals": CLEAN.upper(),
    "pandas index": indexed(CLEAN, ","),
    "R row names": indexed(CLEAN, '"",', '"cell{}"'),
    "R write.table": indexed(CLEAN, "", '"{}"'),
    "R write.table, reordered": lines(
        ["x,y,z,group", *(f'"{i * 7 % N + 1}",{row}' for i, row in enumerate(BODY.splitlines()))]
    ),
    "pandas default names": "0,1,2,group\n" + BODY,
    "labels as floats": table(group=LABELS.astype(float)),
}


@pytest.mark.parametrize("form", SAME)
def test_forms_that_need_no_flag(command, form):
    save(SAME[form])
    report = command.json(SCORE)
    assert (report["scores"], report["n"], len(report["input"]["features"])) == (SCORES, N, 3)


TOTALS = ",".join(f"{total:.4f}" for total in X.sum(axis=0))
FLAGGED = {
    "title": ("My results\n\n" + CLEAN, "--skip-rows 2"),
    "padded title": ("My results,,,\n,,,\n" + CLEAN, "--skip-rows 2"),
    "title over semicolons": ("Results, final\n" + SEMICOLONS, "--skip-rows 1"),
    "comments": ("# made by a tool\n# on, some, day\n" + CLEAN, "--skip-rows 2"),
    "two headers": ("position,,,result\n" + CLEAN, "--skip-rows 1"),
    "Excel's sep line": ("sep=;\n" + SEMICOLONS, "--skip-rows 1"),
    "footer": (CLEAN + "\nSource: the lab\n", "--skip-footer 1"),
    "named totals": (CLEAN + "1.5,2.5,3.5,Total\n", "--skip-footer 1"),
    "bare totals": (CLEAN + f"{TOTALS},30\n", "--skip-footer 1"),
    "spaces between columns": (CLEAN.replace(",", " "), "--sep space"),
    "row number": (table(n=range(1, N + 1)), "--ignore n"),
    "row numbers of joined tables": (table(n=np.arange(N) % 24 + 1), "--ignore n"),
    "index read back": (indexed(CLEAN, "Unnamed: 0,"), "--ignore 'Unnamed: 0'"),
    "shuffled ids": (table(who=np.arange(N) * 7919 % 1009), "--ignore who"),
    "repeated ids": (table(donorId=np.arange(N) // 2 * 1000), "--ignore donorId"),
    "repeated subjects": (table(subject=np.arange(N) // 2 + 100), "--ignore subject"),
    "id in one word": (table(sampleid=np.arange(N) // 2 * 1000), "--ignore sampleid"),
    "text": (table(name=[f"cell {i}" for i in range(N)]), "--ignore name"),
    "another labeling": (table(b=NOISY), "--ignore b"),
    "several": (table(n=range(N), b=LABELS * 10, e=[""] * N), "--ignore n b e"),
}


@pytest.mark.parametrize("form", FLAGGED)
def test_the_flag_in_the_message_gives_the_clean_result(command, form):
    text, flag = FLAGGED[form]
    save(text)
    assert flag in command.error(SCORE)
    assert command.json(f"{SCORE} {flag}")["scores"] == SCORES


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings(command, encoding):
    save(table(group=np.array(["a", "b", "é"])[LABELS]).encode(encoding))
    assert "--encoding" in command.error(SCORE)
    report = command.json(f"{SCORE} --encoding {encoding}")
    assert (report["scores"], report["clusters"]["cluster"]) == (SCORES, ["a", "b", "é"])


def test_a_bad_byte_far_down(command):
    save((CLEAN + BODY * 40).encode() + b"1,2,3,\xe9\n")
    assert "--encoding" in command.error(SCORE)


@pytest.mark.parametrize("labels", [LABELS, np.array(list("abc"))[LABELS]])
def test_no_header(command, labels):
    save("\ufeff" + table(group=labels).partition("\n")[2])
    assert "--no-header" in command.error("score a.csv --labels 4")
    report = command.json("score a.csv --labels 4 --no-header")
    assert (report["scores"], report["input"]["features"]) == (SCORES, ["1:3"])


def test_a_first_row_without_values_is_no_header(command):
    save("nan,nan,nan,nan\n" + BODY)
    assert "--no-header" in command.error("score a.csv --labels labels.npy")


@pytest.mark.parametrize("sep", ";\t")
def test_marks_that_could_be_thousands(command, sep):
    values = 1 + np.arange(N) ** 2 / 1000
    text = table(x=[f"{value:.3f}" for value in values], y=None, z=None).replace(",", sep)
    expected = pytest.approx(cv.evaluate(values, LABELS).scores)
    for mark, name in [(".", "point"), (",", "comma")]:
        save(text.replace(".", mark))
        assert f"--decimal {name}" in command.error(SCORE)
        assert command.json(f"{SCORE} --decimal {name}")["scores"] == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("#DIV/0!,1,2,0", "row 9, column 'x': '#DIV/0!' is not a number"),
        ("1,,2,0", "row 9, column 'y': the cell is empty"),
        ("1,2,NaN,0", "row 9, column 'z': the value is missing"),
        ("1,2,1e999,0", "row 9, column 'z': the value is infinite"),
        ('1,"1,234.5",2,0', "row 9, column 'y': '1,234.5' is not a number"),
        ("1,2,3,", "row 9, column 'group': the label is missing"),
        ("1,2,3,NA", "row 9, column 'group': 'NA' looks like a missing label"),
        ("1,2,3", "row 9 has 3 cells"),
        ("1,2,3,4,0", "row 9 has 5 cells"),
        ("# a comment", "row 9 has 1 cell"),
        ('1,2,3,"0', "a quote in row 9 is not closed"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_bad_cells_by_row_and_column(command, line, message, newline):
    save(("Title\n\n" + edited(edited(CLEAN, 5, line), 2, "\n \n{}")).replace("\n", newline))
    assert message in command.error(f"{SCORE} --skip-rows 2")


def test_ditto_marks_hide_no_rows(command):
    notes = ["fine"] * N
    notes[3] = '"two\nlines"'
    save(table(note=notes))
    assert command.json(f"{SCORE} --ignore note")["scores"] == SCORES
    notes[10] = notes[11] = '"'
    save(table(note=notes))
    assert "quote in row 12" in command.error(f"{SCORE} --ignore note")


def test_blank_rows_are_counted(command):
    save(edited(CLEAN, 5, ",,,\n\n{}"))
    assert command.json(SCORE)["input"]["notes"] == ["a.csv: skipped 2 blank rows"]
    assert "2 blank rows" in command.errors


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


def test_a_column_of_another_file_must_be_in_the_same_order(command):
    ids = np.array([f"cell{i}" for i in range(N)])
    save(table(group=None, barcode=ids))
    line = "score a.csv --ignore barcode --labels b.csv"
    save(table(x=None, y=None, z=None, barcode=ids), "b.csv")
    assert "b.csv:" in command.error(line)
    assert command.json(f"{line}:group")["scores"] == SCORES
    save(table(x=None, y=None, z=None, group=LABELS[::-1], barcode=ids[::-1]), "b.csv")
    assert "same order" in command.error(f"{line}:group")


BARCODES = np.array([f"AAC{i}-1" for i in range(N + 1)])


@pytest.mark.parametrize("rows", [np.arange(N)[::-1], np.arange(N) + 1])
@pytest.mark.parametrize("mark", "-.")
def test_ids_are_found_under_any_name_and_in_any_column(command, rows, mark):
    save(table(group=None, barcode=BARCODES[:N]))
    line, ids = "score a.csv --ignore barcode --labels b.csv:group", BARCODES.tolist()
    ids = np.array([name.replace("-", mark) for name in ids])
    save(indexed(table(x=None, y=None, z=None, Cell=ids[:N]), ","), "b.csv")
    assert command.json(line)["scores"] == SCORES
    save(indexed(table(x=None, y=None, z=None, Cell=ids[rows]), ","), "b.csv")
    assert f"row 2, column 'Cell' is '{ids[rows[0]]}'" in command.error(line)


def test_row_names_and_labels_with_a_space_between_are_not_one_label(command):
    rows = (f'"{name}" {label}' for name, label in zip(BARCODES, LABELS, strict=False))
    save(lines(['"x"', *rows]), "truth.txt")
    assert "spaces seem to separate" in command.error(f"{SCORE} --reference truth.txt")


def test_points_in_columns(command):
    save(lines([",".join(["", *BARCODES[:N]]), *(f"gene{i}" + ",1.5" * N for i in range(5))]))
    assert "transpose it" in command.error("score a.csv --labels labels.npy")


@pytest.mark.parametrize("intruder", [np.arange(N) * 7919 % 1009 * 1000, np.arange(N) // 10])
def test_an_id_or_a_labeling_among_counts(command, intruder):
    counts = np.random.default_rng(1).poisson(3 + 2 * LABELS, size=(3, N))
    save(table(**dict(zip("xyz", counts, strict=True)), w=intruder))
    assert "--ignore w," in command.error(SCORE)
    assert command.json(f"{SCORE} --ignore w")["scores"] == cv.evaluate(counts.T, LABELS).scores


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
    assert "--ignore 1 5" in command.error("score all.npy --labels labels.npy")
    assert command.json("score all.npy --labels 5 --features 2-4")["scores"] == SCORES
    sparse.save_npz("all.npz", sparse.csc_array(np.c_[X, LABELS]))
    assert command.json("score all.npz --labels 4")["scores"] == pytest.approx(SCORES)


@pytest.mark.parametrize("form", [lambda condensed: condensed, squareform])
def test_precomputed(command, form):
    np.save("D.npy", form(pdist(X)))
    report = command.json("score D.npy --labels labels.npy --metric precomputed")
    assert report["scores"]["silhouette"] == pytest.approx(SCORES["silhouette"])


def test_parquet_embeddings_categories_and_float32(command):
    points = X.astype(np.float32)
    names = pa.array(np.array(["a", "b", "c", "-1"])[NOISY]).dictionary_encode()
    columns = {"vector": pa.FixedSizeListArray.from_arrays(points.ravel(), 3), "group": names}
    parquet.write_table(pa.table(columns | {"old": names}), "a.parquet", row_group_size=7)
    line = "score a.parquet --labels group"
    assert "--ignore old" in command.error(line)
    assert command.json(f"{line} --ignore old")["scores"] == cv.evaluate(points, NOISY).scores


def test_parquet_index_and_nulls(command):
    frame = pytest.importorskip("pandas").DataFrame(COLUMNS, index=np.arange(N) ** 2)
    frame.to_parquet("a.parquet")
    assert command.json("score a.parquet --labels group")["scores"] == SCORES
    frame.loc[4, "y"] = None
    frame.to_parquet("a.parquet")
    assert "row 3, column 'y'" in command.error("score a.parquet --labels group")


def test_bad_values_in_arrays_are_counted_from_1(command):
    bad = X.copy()
    bad[4, 2] = np.inf
    np.save("bad.npy", bad)
    sparse.save_npz("bad.npz", sparse.csc_array(bad))
    for name in ("bad.npy", "bad.npz"):
        line = f"score {name} --labels labels.npy --ignore 1"
        assert "row 5, column 3: the value is infinite" in command.error(line)


def test_one_column_or_several(command):
    line = "score a.csv --labels labels.npy"
    np.savetxt("a.csv", X)
    assert "--sep space" in command.error(line)
    assert command.json(f"{line} --sep space --no-header")["scores"] == SCORES
    save(lines(["x", *X[:, 0]]).replace(".", ","))
    assert "--sep semicolon" in command.error(line)
    assert command.json(f"{line} --sep semicolon")["scores"] == cv.evaluate(X[:, 0], LABELS).scores
    save(lines(['"x"', *(f'"{i}" {label}' for i, label in enumerate(LABELS))]), "labels.txt")
    assert "spaces" in command.error("score X.npy --labels labels.txt")


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_nothing_is_unpickled(command):
    np.save("objects.npy", np.array([Trap()]))
    np.savez("objects.npz", format=np.array([Trap()]))
    assert "pickled" in command.error("score objects.npy --labels labels.npy")
    assert "save_npz" in command.error("score objects.npz --labels labels.npy")
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.parquet", "a.csv.gz", "a.xlsx"])
@pytest.mark.parametrize("share", [0, 0.05, 0.8])
def test_files_cut_short(command, name, share):
    np.save("a.npy", X)
    sparse.save_npz("a.npz", sparse.csr_array(X))
    parquet.write_table(pa.table(COLUMNS), "a.parquet")
    save(gzip.compress(CLEAN.encode()), "a.csv.gz")
    save(b"PK", "a.xlsx")
    whole = Path(name).read_bytes()
    save(whole[: int(share * len(whole))], name)
    assert name in command.error(f"score {name} --labels labels.npy")
