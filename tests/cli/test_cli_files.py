"""Files as people save them."""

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
    "spaces between columns": CLEAN.replace(",", " "),
    "columns that line up": " " + CLEAN.replace(",", "   ").replace("\n", "\n  "),
    "R write.table with spaces": indexed(CLEAN, "", '"cell {}"').replace(",", " "),
    "numpy's header": "# made today\n# " + CLEAN.replace(",", " "),
    "blank row under the header": edited(CLEAN, 2, "\n{}"),
}


@pytest.mark.parametrize("form", SAME)
def test_forms_that_need_no_flag(command, form):
    save(SAME[form])
    report = command.json(SCORE)
    assert (report["scores"], report["n"], len(report["input"]["features"])) == (SCORES, N, 3)


TITLED = {
    "title": ("My results\n\n", ","),
    "title with no gap": ("My results\n", ","),
    "padded title": ("My results,,,\n,,,\n", ","),
    "details": ("Rows,30\nMade by,me,,\nOn,3 March\n", ","),
    "title over semicolons": ("Results, final\n", ";"),
    "title of four words over spaces": ("Export of early March\n\n", " "),
    "title as wide as the table": ("Cells, genes, and, more\nBy me\n", ","),
    "comments": ("# made by a tool\n# on, some, fine, day\n", ","),
    "two headers": ("position,,,result\n", ","),
    "Excel's sep line": ("sep=;\n", ";"),
    "sep line with a rare mark": ("sep=^\r\n", "^"),
}


@pytest.mark.parametrize("form", TITLED)
def test_rows_above_the_header_are_skipped_and_counted(command, form):
    above, sep = TITLED[form]
    skipped = [{"file": "a.csv", "rows": above.count("\n"), "reason": "above the table"}]
    for text, line in [(CLEAN, SCORE), (table(group=None), "score a.csv --labels labels.npy")]:
        save(above + text.replace(",", sep))
        report = command.json(line)
        assert (report["scores"], report["input"]["skipped_rows"]) == (SCORES, skipped)


def test_every_row_that_is_left_out_is_counted_in_both_reports(command):
    save("Title\n" + edited(CLEAN, 5, ",,,\n\n{}") + "Source: the lab\n")
    line = f"{SCORE} --skip-rows 1 --skip-footer 1"
    counts = {"above the table": 1, "blank": 2, "below the table": 1}
    skipped = command.json(line)["input"]["skipped_rows"]
    assert {entry["reason"]: entry["rows"] for entry in skipped} == counts
    assert "a.csv: skipped 2 rows (blank)" in command.errors
    assert " ".join(command.text(line).split()).count("a.csv: skipped") == 3


@pytest.mark.parametrize("first", ["1.5,,", "1.5,2.5", "1.5", "NA,1.5,2.5"])
def test_a_broken_first_row_is_not_taken_for_a_title(command, first):
    save(lines([first, *table(group=None).splitlines()[1:]]))
    assert "row 1" in command.error("score a.csv --labels labels.npy")


TOTALS, MEANS = (",".join(f"{x:.2f}" for x in row) for row in (X.sum(axis=0), X.mean(axis=0)))
FLAGGED = {
    "footer": (CLEAN + "\nSource: the lab\n", "--skip-footer 1"),
    "named totals": (CLEAN + "1.5,2.5,3.5,Total\n", "--skip-footer 1"),
    "bare totals": (CLEAN + f"{TOTALS},30\n", "--skip-footer 1"),
    "bare means": (CLEAN + f"{MEANS},1\n", "--skip-footer 1"),
    "means and spreads": (CLEAN + f"{MEANS},1\n4.1,4.2,4.3,0.8\n", "--skip-footer 2"),
    "row number": (table(n=range(1, N + 1)), "--ignore n"),
    "row numbers of joined tables": (table(n=np.arange(N) % 24 + 1), "--ignore n"),
    "index read back": (indexed(CLEAN, "Unnamed: 0,"), "--ignore 'Unnamed: 0'"),
    "shuffled row numbers": (table(n=np.arange(N) * 7 % N + 1), "--ignore n"),
    "fractional ids": (table(sample_id=1000 + np.arange(N) ** 2 / 10), "--ignore sample_id"),
    "repeated ids": (table(donorId=np.arange(N) // 2 * 1000), "--ignore donorId"),
    "repeated subjects": (table(subject=np.arange(N) // 2 + 100), "--ignore subject"),
    "id in one word": (table(sampleid=np.arange(N) // 2 * 1000), "--ignore sampleid"),
    "text": (table(name=[f"cell {i}" for i in range(N)]), "--ignore name"),
    "another labeling": (table(leiden_05=NOISY), "--ignore leiden_05"),
    "several": (table(n=range(N), res1=LABELS, e=[""] * N), "--ignore n res1 e"),
}


@pytest.mark.parametrize("form", FLAGGED)
def test_the_flag_in_the_message_gives_the_clean_result(command, form):
    text, flag = FLAGGED[form]
    save(text)
    assert flag in command.error(SCORE)
    assert command.json(f"{SCORE} {flag}")["scores"] == SCORES


MEASUREMENTS = {
    "income": 20_000 + 37 * (np.arange(N) * 7 % N),
    "weekday": np.arange(N) % 7,
    "rating": 1 + np.arange(N) * 7 % 5,
    "class_size": 20 + LABELS,
    "n_species": 3 + LABELS,
    "price_index": 100 + np.arange(N) ** 2,
    "target": X[:, 0] / 2,
    "smoker": LABELS == 0,
}


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_measurements_need_no_flag(command, name):
    save(table(**{name: MEASUREMENTS[name]}))
    assert command.json(SCORE)["scores"] == cv.evaluate(np.c_[X, MEASUREMENTS[name]], LABELS).scores


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("names", [["a", "b", "é"], ["ÄÖÜ", "ÜÜß", "€°"]])
def test_encodings(command, encoding, names):
    save(table(group=np.array(names)[LABELS]).encode(encoding))
    report = command.json(SCORE)
    assert (report["scores"], report["clusters"]["cluster"]) == (SCORES, names)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_file_that_starts_with_a_symbol(command, encoding):
    save(("€" + CLEAN).encode(encoding))
    assert command.json(SCORE)["input"]["features"] == ["€x", "y", "z"]


def test_an_encoding_shows_only_far_down(command):
    save((CLEAN + BODY * 60).encode() + b"1,2,3,\xe9\n")
    assert "é" in command.json(SCORE)["clusters"]["cluster"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "cp1251"])
def test_another_encoding_is_named(command, encoding):
    save(table(group=np.array(["a", "b", "Ѓ"])[LABELS]).encode(encoding))
    assert "--encoding" in command.error(SCORE)
    assert command.json(f"{SCORE} --encoding {encoding}")["clusters"]["cluster"][2] == "Ѓ"


@pytest.mark.parametrize("labels", [LABELS, np.array(list("abc"))[LABELS]])
@pytest.mark.parametrize("flag", ["", "--no-header"])
def test_no_header(command, labels, flag):
    save("\ufeff" + table(group=labels).partition("\n")[2])
    report = command.json(f"score a.csv --labels 4 {flag}")
    assert (report["scores"], report["input"]["features"]) == (SCORES, ["1:3"])


@pytest.mark.parametrize(
    "form",
    [{}, {"delimiter": ","}, {"fmt": "%10.4f"}, {"header": "a b c"}, {"header": "my own data set"}],
)
def test_savetxt(command, form):
    np.savetxt("X.txt", X, **form)
    np.savetxt("labels.txt", LABELS, **form)
    assert command.json("score X.txt --labels labels.txt")["scores"] == SCORES


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,2021", "400.5,401.5,403.5", "0.5,1.0,1.5"])
def test_numbers_that_could_be_names(command, header):
    save(edited(table(group=None), 1, header))
    line = "score a.csv --labels labels.npy"
    assert "--header" in command.error(line)
    assert command.json(f"{line} --header")["scores"] == SCORES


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
        ("1,,2,0", "row 9, column 'y': the value is missing"),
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


def test_one_column_with_decimal_commas(command):
    values, line = 100.25 + np.arange(N) ** 2, "score a.csv --labels labels.npy"
    save(lines(["x", *values]).replace(".", ","))
    assert "--sep semicolon" in command.error(line)
    assert command.json(f"{line} --sep semicolon")["scores"] == cv.evaluate(values, LABELS).scores


def workbook(**sheets):
    book = pytest.importorskip("openpyxl").Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")


def test_xlsx(command):
    points = np.c_[X, LABELS == 0]
    rows = [[None, *x.tolist(), bool(k == 0), int(k)] for x, k in zip(X, LABELS, strict=True)]
    rows = [["Results"], [], [None, "x", "y", "z", "smoker", "group"], *rows]
    workbook(data=rows)
    report = command.json("score a.xlsx --labels group")
    assert report["scores"] == cv.evaluate(points, LABELS).scores
    assert [entry["rows"] for entry in report["input"]["skipped_rows"]] == [2]
    rows[6][2] = None
    workbook(notes=[["Read me"], ["All is well"]], data=rows)
    assert "(sheet 'notes' of 2) has no column" in command.error("score a.xlsx --labels group")
    assert "row 7, column 'y'" in command.error("score a.xlsx --labels group --sheet data")
    assert "only notes, data" in command.error("score a.xlsx --labels group --sheet other")


def test_a_parquet_folder_is_read_in_the_order_of_its_numbers(command):
    os.mkdir("parts")
    for name in ("_SUCCESS", ".part.0.parquet.crc"):
        save("", f"parts/{name}")
    for part in range(15):
        parquet.write_table(
            pa.table(COLUMNS)[2 * part : 2 * part + 2], f"parts/part.{part}.parquet"
        )
    assert command.json("score parts --labels labels.npy --ignore group")["scores"] == SCORES
    assert command.json("score X.npy --labels parts:group")["scores"] == SCORES
    assert "never overwritten" in command.error("score parts --labels group --samples parts/s.csv")
    parquet.write_table(pa.table(COLUMNS | {"w": X[:, 0]}), "parts/part.15.parquet")
    assert "column 'w': the value is missing" in command.error("score parts --labels group")


def test_a_partitioned_folder_has_its_column_but_no_order(command):
    parquet.write_to_dataset(pa.table(COLUMNS), "parts", partition_cols=["group"])
    assert command.json("score parts --labels group")["scores"] == pytest.approx(SCORES)
    assert "no order" in command.error("score parts --labels labels.npy --ignore group")
    save(indexed(lines(["group", *LABELS]), ","), "l.csv")
    assert "no order" in command.error("score parts --labels l.csv --ignore group --id index")
    os.mkdir("parts/_delta_log")
    assert "Delta" in command.error("score parts --labels group")


def test_an_array_that_cannot_be_mapped_is_named(command, monkeypatch):
    def as_on_windows(*arguments, **options):
        raise OSError(8, "Not enough memory")

    monkeypatch.setattr("mmap.mmap", as_on_windows)
    assert "X.npy is not a whole .npy file" in command.error("score X.npy --labels labels.npy")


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
