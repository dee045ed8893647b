"""CSV and TSV. Every cell is read as text, so the parser guesses no type and drops no row."""

import gzip
import re
import sys
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.cli.columnar import ArrowSheet, pa, pc
from clusterval.cli.layout import NUMBER, THOUSANDS, Head, TextOptions
from clusterval.cli.sheet import Features, Sheet, numbered
from clusterval.runtime.extras import require
from clusterval.selection.summary import counted

# Bytes parsed at a time. A row must fit in it; Ctrl-C waits for it.
BLOCK = 1 << 24
# Parsing stops at this many rows of the wrong width, beyond those of --skip-footer.
MOST_RAGGED = 100
# Cells that decide whether a column is meant to hold numbers.
SAMPLED_CELLS = 200
# With fewer rows than this, the last is too often their sum by chance.
FEWEST_SUMMED = 5

PLAIN_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
# Numbers as they are formatted for the eye: (1,200.50), $3, 12 %.
STYLED_NUMBER = re.compile(r"[-+\u2212(]?[$€£¥]?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?[-)%$€£]?")
SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)


class TextSheet(ArrowSheet):
    """Columns of text. Rows keep the numbers that a spreadsheet would show."""

    rows: NDArray[np.int64]
    decimal: str
    may_have_totals: bool

    def row_number(self, row: int) -> int:
        return int(self.rows[row])

    def features(self, columns: Sequence[int]) -> Features:
        features = super().features(columns)
        self.refuse_totals(features.values is not None and _ends_in_sums(features.values))
        return features

    def refuse_totals(self, found: bool) -> None:
        """Stop at a last row of totals, unless the user has said what that row is."""
        if found and self.may_have_totals:
            raise ValueError(
                f"{self.path}: row {self.rows[-1]} looks like a row of totals; pass "
                "--skip-footer 1 to leave it out, or --skip-footer 0 if it is a point"
            )

    def numbers(self, column: int) -> NDArray[Any] | str:
        cells = self._in_plain_form(self.columns[column])
        try:
            return cells.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            pass
        typed = pc.utf8_trim_whitespace(self.columns[column])
        sample = typed.filter(pc.not_equal(typed, ""))[:SAMPLED_CELLS].to_pylist()
        if not sample:
            return "is empty"
        if not any(map(STYLED_NUMBER.fullmatch, sample)):
            return f"holds text, such as {sample[0]!r:.30}"
        row = max(pc.index(pc.match_substring_regex(cells, PLAIN_NUMBER), False).as_py(), 0)
        raise ValueError(f"{self.place(row, column)}: {self._complaint(typed[row].as_py())}")

    def _in_plain_form(self, cells: Any) -> Any:
        if self.decimal == "comma":
            # A point is then no part of a number, and must not be read as one.
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
        return pc.ascii_trim_whitespace(cells)

    def _complaint(self, cell: str) -> str:
        other, mark = ("point", ".") if self.decimal == "comma" else ("comma", ",")
        advice = "fix or remove that row, or leave the column out with --ignore"
        if STYLED_NUMBER.fullmatch(cell):
            advice = "save the file with plain numbers: no thousands separators or other symbols"
        if NUMBER.fullmatch(cell) and mark in cell:
            flag = f"if the {other} marks decimals, pass --decimal {other}"
            advice = f"{flag}; if thousands, remove it" if THOUSANDS.fullmatch(cell) else flag
        what = f"{cell!r:.40} is not a number" if cell else "the cell is empty"
        return f"{what}; {advice}"


def read_text(path: str, options: TextOptions) -> Sheet:
    """Read a delimited file, which `-` takes from standard input."""
    data = _read_bytes(path)
    try:
        head = Head(path, data, options)
        has_header = head.has_header()
        names = head.names() if has_header else numbered(head.width)
        if has_header and len(head.rows) == 1:
            raise ValueError(f"{path} has a header but no rows of data")
        skipped = head.rows[0].last_line if has_header else head.rows[0].line - 1
        table, rows, n_blank = _parse(data, head, skipped)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {options.encoding} text; name its encoding with --encoding (Excel "
            "often writes cp1252 or utf-16), or check that its suffix matches its format"
        ) from error
    if has_header is None and (has_header := _starts_with_names(table, head)):
        table, rows, names = table[1:], rows[1:], head.names()
    columns = table.columns
    # A separator at the end of each line makes a column of nothing.
    kept = [j for j, name in enumerate(names) if (has_header and name) or _has_text(columns[j])]
    if not kept:
        raise ValueError(f"{path} has no rows of data")
    sheet = TextSheet(
        path,
        [columns[j] for j in kept],
        [names[j] or f"unnamed {j + 1}" for j in kept],
        is_numbered=not has_header,
    )
    sheet.rows, sheet.decimal = rows, head.decimal()
    if not names[kept[0]] and _is_index(sheet.columns[0]):
        sheet.row_names = [0]
    if n_blank:
        sheet.notes.append(f"{path}: skipped {counted(n_blank, 'blank row')}")
    sheet.may_have_totals = options.skip_footer is None and options.labels_for is None
    sheet.refuse_totals(any(map(_is_called_a_total, sheet.columns)))
    return sheet


def _read_bytes(path: str) -> bytes:
    if path == "-":
        return sys.stdin.buffer.read()
    with gzip.open(path) if path.lower().endswith(".gz") else open(path, "rb") as file:
        try:
            return file.read()
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ValueError(f"{path} is not a whole gzip file ({error})") from error


def _parse(data: bytes, head: Head, skipped: int) -> tuple[Any, NDArray[np.int64], int]:
    """The rows of data below line `skipped`, their numbers, and how many rows were blank."""
    table, uneven = _read_csv(data, head, skipped)
    rows = np.arange(table.num_rows + len(uneven)) + skipped + 1
    has_long_cells = b'"' in data and _count_lines(data) > skipped + len(rows)
    rows = np.delete(rows, [row - skipped - 1 for row in uneven])
    if has_long_cells:
        _refuse_swallowed_rows(table, rows, head)
    blank = _blank_rows(table)
    keep = np.ones(len(rows), bool)
    keep[blank] = False
    ragged = {row: n_cells for row, n_cells in uneven.items() if n_cells}
    n_blank = len(blank) + len(uneven) - len(ragged)
    if footer := head.options.skip_footer:
        end = sorted([*rows[keep][-footer:], *ragged])[-footer:][0]
        keep &= rows < end
        ragged = {row: n_cells for row, n_cells in ragged.items() if row < end}
    if ragged:
        error = head.ragged(row := min(ragged), ragged[row])
        if head.options.labels_for is None and keep.any() and row > rows[keep][-1]:
            raise ValueError(f"{error}; if it is a footer, pass --skip-footer {len(ragged)}")
        raise error
    if keep[: (count := int(keep.sum()))].all():
        return table[:count], rows[:count], n_blank
    return table.filter(keep), rows[keep], n_blank


def _read_csv(data: bytes, head: Head, skipped: int) -> tuple[Any, dict[int, int]]:
    """The rows of the usual width, and for each other row its width, or 0 if it is blank."""
    arrow_csv = require("pyarrow.csv", "cli")
    uneven: dict[int, int] = {}
    ragged: list[int] = []

    def set_aside(row: Any) -> str:
        uneven[row.number] = row.actual_columns if row.text.replace(head.sep, "").strip() else 0
        if uneven[row.number]:
            ragged.append(row.number)
        return "skip" if len(ragged) < MOST_RAGGED + (head.options.skip_footer or 0) else "error"

    names = numbered(head.width)
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(data),
            # Only a single thread knows the numbers of the rows that it sets aside.
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=BLOCK,
                skip_rows=skipped,
                column_names=names,
                encoding=head.options.encoding,
            ),
            arrow_csv.ParseOptions(
                delimiter=head.sep,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if "invalid UTF8" in str(error):
            raise UnicodeError from error
        if ragged:
            raise head.ragged(ragged[0], uneven[ragged[0]]) from error
        raise ValueError(
            f"{head.path} cannot be read as a table; look for a quote that is never closed "
            f"({error!s:.120})"
        ) from error
    return table, uneven


def _count_lines(data: bytes) -> int:
    """Exact for UTF-8 and one-byte encodings, and otherwise too many."""
    lone_returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + lone_returns + (not data.endswith((b"\n", b"\r")))


def _refuse_swallowed_rows(table: Any, rows: NDArray[np.int64], head: Head) -> None:
    """A stray quote makes one cell of all the rows up to the next quote."""
    for cells in table.columns:
        long = np.flatnonzero(pc.match_substring_regex(cells, r"[\r\n]").to_numpy())
        if not len(long):
            continue
        n_separators = pc.count_substring(cells.take(long), head.sep).to_numpy()
        if len(found := rows[long[n_separators >= head.width - 1]]):
            raise ValueError(
                f"{head.path}: a quote in row {found[0]} is not closed on that line, so it "
                "hides the rows that follow; close or remove it"
            )


def _blank_rows(table: Any) -> NDArray[np.intp]:
    rows = np.flatnonzero(_is_blank(table.column(0)).to_numpy())
    for cells in table.columns[1:]:
        if len(rows):
            rows = rows[_is_blank(cells.take(rows)).to_numpy()]
    return rows


def _is_blank(cells: Any) -> Any:
    return pc.equal(pc.utf8_trim_whitespace(cells), "")


def _has_text(cells: Any) -> bool:
    return not all(pc.all(_is_blank(part)).as_py() for part in (cells[:1], cells))


def _is_index(cells: Any) -> bool:
    """Whether a first column without a name holds row names, and not measurements."""
    sample = [cell.strip() for cell in cells[:SAMPLED_CELLS].to_pylist()]
    return all(cell.isdecimal() or not NUMBER.fullmatch(cell) for cell in sample)


def _starts_with_names(table: Any, head: Head) -> bool:
    """Whether a file of textual labels has a header. A name does not recur below itself."""
    named = (cells for cells in table.columns if cells[0].as_py().strip())
    if any(pc.index(cells[1:], cells[0]).as_py() >= 0 for cells in named):
        return False
    if table.num_rows == head.options.labels_for:
        raise ValueError(
            f"{head.path}: {head.rows[0].cells[-1]!r} in row {head.rows[0].line} could be a label "
            "or a header; if it is a label, pass --no-label-header, and if not, a row is missing"
        )
    return True


def _is_called_a_total(cells: Any) -> bool:
    last = cells[-1]
    if not SUMMARY.fullmatch(last.as_py().strip()):
        return False
    return pc.index(cells, last).as_py() == len(cells) - 1


def _ends_in_sums(X: NDArray[Any]) -> bool:
    """Whether the last row is the sum of the others, as far as rounded cells can show."""
    if len(X) <= FEWEST_SUMMED or not X[-1].any():
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        return np.allclose(X[:-1].sum(axis=0), X[-1], rtol=1e-3, atol=0)
