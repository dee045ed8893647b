"""Tables that people see as a grid of cells: delimited text, and Excel workbooks.

Libraries find the encoding and the separator. What is left here is to tell the table from the text
around it. Every cell is read as text, so the parser guesses no type and drops no row.
"""

import csv
import gzip
import io
import re
import sys
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterval._cli.sheets import HOLDS_TEXT, MISSING, Features, Sheet, TextOptions, numbered
from clusterval._cli.tables import TRIED_CELLS, ArrowSheet, cast, pa, pc
from clusterval._runtime.messages import counted, first_few, require

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# The head of a file shows its layout: this much text and a few more lines. More takes longer.
HEAD_CHARACTERS, MORE_LINES, SNIFFED_LINES = 1 << 15, 4, 100
# The most rows of text that are weighed as the header. Each takes a pass over the head.
TITLE_ROWS = 20
# Bytes parsed at a time. A row must fit in it; Ctrl-C waits for it.
BLOCK = 1 << 24
# The last rows, which may be totals; and the fewest rows that seldom add up to one by chance.
FOOTER_ROWS, FEWEST_SUMMED = 3, 5

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
DATE = re.compile(r"\d{1,4}([-/])\d{1,2}\1\d{1,4}([ T]\d.*)?")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
SUMMARY = re.compile(r"((grand )?totals?|sum|mean|median|average|avg):?", re.IGNORECASE)


class Row(NamedTuple):
    """A row of the head that is not blank, and the numbers of its first and last lines."""

    line: int
    last_line: int
    cells: list[str]
    is_comment: bool


class TextSheet(ArrowSheet):
    """The table in some UTF-8 text. Rows keep the numbers that a spreadsheet would show."""

    def __init__(self, path: str, data: bytes, sep: str, options: TextOptions) -> None:
        self.path, self.sep, self.options = path, sep, options
        rows = _split(_head(data, options.skip_rows), sep, options.skip_rows)
        if not rows:
            raise ValueError(f"{path} is empty" + " below --skip-rows" * bool(options.skip_rows))
        self.width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
        start = self._find_start(rows)
        first, *below = rows[start:]
        header = self._read_header(first, below)
        if header and not below:
            raise ValueError(f"{path} has a header but no rows of data")
        n_above = first.line - 1 if header or start else options.skip_rows
        table, numbers, n_blank = self._parse(data, first.last_line if header else n_above)
        names = header or numbered(self.width)
        # A separator at the end of each line makes a column of nothing.
        kept = [j for j in range(self.width) if (header and names[j]) or _has_text(table[j])]
        titles = [names[j] or f"unnamed {j + 1}" for j in kept]
        super().__init__(path, [table[j] for j in kept], titles, is_numbered=not header)
        self.row_numbers = numbers
        self.row_names = [0] if not names[kept[0]] and _are_row_names(below, kept[0]) else []
        footer = options.skip_footer or 0
        self.skipped = {"above the table": n_above, "blank": n_blank, "below the table": footer}
        self.decimal = options.decimal or self._find_decimal(below)
        self.starts_with_zero = first.cells == ["0"] and options.header is None

    def features(self, columns: Sequence[int]) -> Features:
        features = super().features(columns)
        last_rows = range(max(len(self) - FOOTER_ROWS, 1), len(self))
        for row in last_rows if self.options.skip_footer is None else ():
            named = (cells for cells in self.columns if SUMMARY.fullmatch(str(cells[row]).strip()))
            is_named = any(pc.index(cells, cells[row]).as_py() == row for cells in named)
            if is_named or (features.columns and _is_total(features.values, row)):
                raise ValueError(
                    f"{self.path}: row {self.row_numbers[row]} looks like totals or means; pass "
                    f"--skip-footer {len(self) - row} if so, or --skip-footer 0 if it is a point"
                )
        return features

    def numbers(self, column: int) -> NDArray[Any] | str:
        typed = cells = self.columns[column]
        if self.decimal == "comma":  # A point must then not be read as part of a number.
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
        if (numbers := cast(cells, pa.float64())) is not None:
            return numbers.to_numpy()
        cells = pc.utf8_trim_whitespace(cells)
        is_missing = pc.match_substring_regex(cells, "(?i)^(|n/?a|null)$")
        cells = pc.if_else(is_missing, None, cells)
        if cells.null_count == len(cells):
            return "is empty"
        for kind in (pa.float64(), pa.bool_()):
            if (numbers := cast(cells, kind)) is not None:
                return numbers.cast(pa.float64()).to_numpy()
        # Without letters, a cell is meant as a number: (1,200.50), $3, 12 %.
        sample = cells.drop_null()[:TRIED_CELLS].to_pylist()
        if all(map(DATE.fullmatch, sample)):
            return f"holds dates, such as {sample[0]!r:.30}"
        if all(re.search(r"[^\W\d_eE]|\d[-/:]\d|^\D*$", cell) for cell in sample):
            return f"{HOLDS_TEXT}, such as {sample[0]!r:.30}"
        is_plain = pc.match_substring_regex(cells, f"^({NUMBER.pattern.replace(',', '')})$")
        row = max(pc.index(is_plain, False).as_py(), 0)
        cell = typed[row].as_py().strip()
        advice = "write a plain number, without thousands separators, or --ignore the column"
        if NUMBER.fullmatch(cell) and (mark := "comma" if "," in cell else "point") != self.decimal:
            advice = f"if the {mark} marks decimals, pass --decimal {mark}; if thousands, remove it"
        raise ValueError(f"{self.place(row, column)}: {cell!r:.40} is not a number; {advice}")

    def _find_start(self, rows: list[Row]) -> int:
        """Which row starts the table. Only comments, and rows above a header, are passed over."""
        full = [i for i, r in enumerate(rows) if len(r.cells) == self.width and not r.is_comment]
        used = [j for j in range(self.width) if any(rows[i].cells[j] for i in full)]
        filled = [i for i in full if all(rows[i].cells[j] for j in used[1:])]
        headers = list(takewhile(lambda i: _are_names(rows[i], rows[i + 1 :]), filled[:TITLE_ROWS]))
        if headers and self.options.header is not False:
            expected = [i for i in headers if self._is_expected(rows[i])]
            ends = {rows[i].last_line for i in filled}
            after_gap = [i for i in headers if i and rows[i].line - 1 not in ends]
            return (expected or after_gap[-1:] or headers)[0]
        # Any header has numbers or gaps in it, or is a comment, as numpy.savetxt writes it.
        start = filled[0] if filled else 0
        while start and not self._is_expected(rows[start]):
            if (above := rows[start - 1]).is_comment:
                return start - (len(above.cells) == self.width and self.options.header is not False)
            start -= 1
            if _are_names(above, rows[start + 1 :]):
                break
        return start

    def _is_expected(self, row: Row) -> bool:
        """Whether a row holds the name of a column that one of the flags gives."""
        words = {cell.lower() for cell in row.cells if not NUMBER.fullmatch(cell)}
        return any(name.lower() in words for name in self.options.names)

    def _read_header(self, first: Row, below: list[Row]) -> list[str]:
        """A name, perhaps empty, for each column; or no names if the first row is data."""
        names, width, options = first.cells, self.width, self.options
        is_from_pandas = len(names) > 1 and names == ["", *map(str, range(len(names) - 1))]
        is_header = is_from_pandas or self._is_expected(first) or _are_names(first, below)
        if options.header is False or not (options.header or is_header or first.is_comment):
            if options.header is False or options.n_labels or _is_like(first, below):
                return []  # If that is wrong of a file of labels, it will be a row too long.
            raise ValueError(
                f"{self.path}: row {first.line} could be data or a header; pass --no-header if it "
                "is data, or --header if it names the columns"
            )
        shared = min(width, len(names))
        if len(names) == width or not any(any(row.cells[shared:]) for row in (first, *below)):
            return names[:shared] + [""] * (width - shared)
        is_unique = len({row.cells[0] for row in below}) == len(below)
        advice = f"if it is a title, pass --skip-rows {first.last_line}, or else check --sep"
        if not options.n_labels and all(NUMBER.fullmatch(self.sep.join(r.cells)) for r in below):
            advice += "; for one column with decimal commas, pass --sep semicolon"
        elif len(names) == width - 1 and is_unique and _are_row_names(below, 0):
            return ["", *names]  # R's write.table gives row names no cell in the header.
        raise self._ragged(first.line, len(names), advice)

    def _find_decimal(self, rows: list[Row]) -> str:
        numbers = [cell for row in rows for cell in row.cells if NUMBER.fullmatch(cell)]
        points, commas = ([cell for cell in numbers if mark in cell] for mark in ".,")
        if self.options.n_labels or not all(map(THOUSANDS.fullmatch, points)):
            return "point"
        if not all(map(THOUSANDS.fullmatch, commas)):
            return "comma"
        if points and self.sep in ";\t":  # As spreadsheets write where a point groups digits.
            raise ValueError(
                f"{self.path}: the point in {points[0]!r} could mark decimals or thousands; "
                "pass --decimal point, or save the file without thousands separators"
            )
        return "point"

    def _parse(self, data: bytes, n_above: int) -> tuple[Any, NDArray[np.int64], int]:
        """The rows of data below line `n_above`, their numbers, and how many rows were blank."""
        arrow_csv, names = require("pyarrow.csv", "cli"), numbered(self.width)
        uneven: dict[int, int] = {}  # For each row of another width, that width, or 0 if blank.

        def set_aside(row: Any) -> str:
            uneven[row.number] = row.actual_columns * bool(row.text.replace(self.sep, "").strip())
            return "skip"

        # Only a single thread knows the numbers of the rows that it sets aside.
        reading = arrow_csv.ReadOptions(use_threads=False, block_size=BLOCK, column_names=names)
        parsing = arrow_csv.ParseOptions(delimiter=self.sep, invalid_row_handler=set_aside)
        reading.skip_rows = n_above
        parsing.newlines_in_values, parsing.ignore_empty_lines = True, False
        as_text = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        try:
            table = arrow_csv.read_csv(pa.BufferReader(data), reading, parsing, as_text)
        except pa.ArrowInvalid as error:
            raise ValueError(f"{self.path}: is a quote never closed? ({error!s:.120})") from error
        last_row = n_above + len(table) + len(uneven)
        rows = np.delete(np.arange(last_row + 1), [*range(n_above + 1), *uneven])
        if b'"' in data and _count_lines(data) > last_row:
            self._refuse_swallowed_rows(table, rows)
        # In a lone column of the right length, a blank row is an empty cell.
        keep = ~_are_blank(table) | (self.width == 1 and len(table) == self.options.n_labels)
        ragged = [row for row, n_cells in uneven.items() if n_cells]
        n_blank = last_row - n_above - int(keep.sum()) - len(ragged)
        if footer := self.options.skip_footer or 0:
            end = min(sorted([*rows[keep][-footer:], *ragged])[-footer:], default=0)
            keep, ragged = keep & (rows < end), [row for row in ragged if row < end]
        if ragged:
            advice = "fix that row; a cell that holds the separator needs quotes"
            if not self.options.n_labels and not keep[rows > ragged[0]].any():
                advice += f"; if it is a footer, pass --skip-footer {footer + len(ragged)}"
            elif not self.options.n_labels and ragged[0] <= TITLE_ROWS:
                advice += f"; if it is above the header, pass --skip-rows {ragged[0]}"
            raise self._ragged(ragged[0], uneven[ragged[0]], advice)
        count = int(keep.sum())
        return table[:count] if keep[:count].all() else table.filter(keep), rows[keep], n_blank

    def _refuse_swallowed_rows(self, table: Any, rows: NDArray[np.int64]) -> None:
        """A stray quote makes one cell of all the rows up to the next quote."""
        for cells in table.columns:
            for i in np.flatnonzero(pc.match_substring_regex(cells, r"[\r\n]").to_numpy()):
                if str(cells[i]).count(self.sep) >= self.width - 1:
                    raise ValueError(
                        f"{self.path}: a quote in row {rows[i]} is not closed on that line, so it "
                        "hides the rows that follow; close or remove it"
                    )

    def _ragged(self, row: int, n_cells: int, advice: str) -> ValueError:
        return ValueError(
            f"{self.path}: row {row} has {counted(n_cells, 'cell')} separated by {self.sep!r}, "
            f"but other rows have {self.width}; {advice}"
        )


def read_text(path: str, options: TextOptions) -> Sheet:
    """Read a delimited file, which `-` takes from standard input."""
    try:
        if path == "-":
            data = sys.stdin.buffer.read()
        else:
            with gzip.open(path) if path.lower().endswith(".gz") else open(path, "rb") as file:
                data = file.read()
        data = _as_utf8(data, options.encoding)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file ({error})") from error
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {options.encoding or 'UTF-8, UTF-16 or cp1252'} text; name its "
            "encoding with --encoding, or check that its suffix matches its format"
        ) from error
    sep = _find_separator(_head(data, options.skip_rows), options)
    if sep == " " and b'"' not in data:  # Columns may be padded so that they line up.
        while b"  " in data:
            data = data.replace(b"  ", b" ")
        data = data.replace(b"\n ", b"\n").lstrip(b" ")
    return TextSheet(path, data, sep, options)


def read_xlsx(path: str, options: TextOptions) -> Sheet:
    """Read one sheet of a workbook, by default the first, as if it had been saved as CSV."""
    calamine = require("python_calamine", "cli")
    with open(path, "rb") as file:
        try:
            book = calamine.CalamineWorkbook.from_filelike(file)
            if (name := options.sheet or book.sheet_names[0]) not in book.sheet_names:
                raise ValueError(
                    f"{path} has no sheet {name!r}, only {first_few(book.sheet_names)}"
                )
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        except calamine.CalamineError as error:
            raise ValueError(f"{path} is not a whole .xlsx file ({error})") from error
    csv.writer(text := io.StringIO()).writerows(
        [repr(cell).removesuffix(".0") if isinstance(cell, float) else cell for cell in row]
        for row in sheet.to_python(skip_empty_area=False)
    )
    path += f" (sheet {name!r} of {len(book.sheet_names)})" * (len(book.sheet_names) > 1)
    return TextSheet(path, text.getvalue().encode(), ",", options)


def _as_utf8(data: bytes, encoding: str | None) -> bytes:
    if encoding is None and not data.isascii():
        # Cells are not prose, so they are not judged for sense: the first that decodes wins.
        unjudged = {"steps": 1, "chunk_size": 1, "threshold": np.inf, "preemptive_behaviour": False}
        library = require("charset_normalizer", "cli")
        matches = library.from_bytes(data, cp_isolation=ENCODINGS, **unjudged)
        encoding = matches.best().encoding if matches else "ascii"
    data = data if encoding in (None, "utf_8") else data.decode(str(encoding)).encode()
    if b"\0" in data[:HEAD_CHARACTERS].partition(b"\n")[0]:
        raise UnicodeError
    return data


def _find_separator(head: list[str], options: TextOptions) -> str:
    """What the user or Excel's sep= line declares, or else what the library finds."""
    if options.sep and not options.n_labels:
        return options.sep
    if head and (declared := re.fullmatch(r'"?sep=([ -~\t])"?\n', head[0])):
        return declared[1]
    lines = [line for line in head if line.strip() and not line.startswith("# ")]
    sample = lines[:SNIFFED_LINES]
    # The library is offered only the marks that many rows have outside quotes.
    bare = [re.sub(r'"[^"]*"', "", line) for line in sample]
    marks = [mark for mark in ",;\t| " if 3 * sum(mark in line for line in bare) > len(bare)]
    # A space comes last, since labels have them too. Those repeat, unlike rows that have an id.
    are_words = not all(NUMBER.fullmatch(word) for line in bare[1:] for word in line.split())
    if marks != [" "] or (options.n_labels and are_words and len(set(lines)) < 0.9 * len(lines)):
        marks = [mark for mark in marks if mark != " "]
    if marks in ([], [","]) or options.sep in marks:
        return options.sep if options.sep in marks else ","
    dialect = require("clevercsv", "cli").Detector().detect("".join(sample), delimiters=marks)
    return (dialect and dialect.delimiter) or ","


def _head(data: bytes, n_skipped: int) -> list[str]:
    """The first lines after those skipped."""
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors="replace")
    list(islice(text, n_skipped))
    lines = [*text.readlines(HEAD_CHARACTERS), *islice(text, MORE_LINES)]
    return [line.replace("\0", "") for line in lines]


def _split(head: list[str], sep: str, n_above: int) -> list[Row]:
    reader = csv.reader((line.removeprefix("# ") for line in head), delimiter=sep)
    rows, done = [], 0
    with suppress(csv.Error):  # A cell of over 128 kB ends the head.
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                is_comment = head[done].startswith("# ")
                rows.append(Row(n_above + done + 1, n_above + reader.line_num, cells, is_comment))
            done = reader.line_num
    return rows


def _columns(first: Row, below: list[Row]) -> list[tuple[str, ...]]:
    """Each cell of a row, followed by the cells under it."""
    alike = (row.cells for row in below if len(row.cells) == len(first.cells))
    return list(zip(first.cells, *alike, strict=True))


def _are_names(row: Row, below: list[Row]) -> bool:
    """Whether a row is all text, and stands above numbers or else recurs in no column."""
    if any(map(NUMBER.fullmatch, row.cells)) or all(map(MISSING.fullmatch, row.cells)):
        return False
    columns = _columns(row, below)
    recurs = any(top and top in rest for top, *rest in columns)
    return not recurs or any(all(map(NUMBER.fullmatch, rest)) for _, *rest in columns)


def _is_like(first: Row, below: list[Row]) -> bool:
    """Whether a row's numbers are like those under it, unlike years or 0, 1, 2 used as names."""
    columns = [cells for cells in _columns(first, below) if NUMBER.fullmatch(cells[0])]
    values = [[float(c.replace(",", ".")) for c in filter(NUMBER.fullmatch, cs)] for cs in columns]
    tops = [top for top, *_ in values]
    steps = np.diff(tops)
    are_whole = all(cells[0].isdecimal() for cells in columns) and len(set(tops)) == len(tops)
    has_fractions = any(number % 1 for numbers in values for number in numbers)
    are_even = len(steps) > 1 and steps[0] > 0 and np.allclose(steps, steps[0], atol=0)
    if are_even or (are_whole and (has_fractions or tops in ([0], [0, 1], [1, 2]))):
        return False
    ranges = [(min(rest), top, max(rest)) for top, *rest in values if rest]
    return 2 * sum(2 * low - high <= top <= 2 * high - low for low, top, high in ranges) > len(tops)


def _are_row_names(rows: list[Row], column: int) -> bool:
    """Whether a column holds text or whole numbers, and so no measurements."""
    cells = (cell for row in rows for cell in row.cells[column : column + 1])
    return all(cell.isdecimal() or not NUMBER.fullmatch(cell) for cell in cells)


def _count_lines(data: bytes) -> int:
    lone_returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + lone_returns + (not data.endswith((b"\n", b"\r")))


def _are_blank(table: Any) -> NDArray[np.bool_]:
    """For each row, whether all of its cells are empty."""
    blank = np.ones(len(table), bool)
    for cells in table.columns:
        if blank.any():
            blank &= pc.equal(pc.utf8_trim_whitespace(cells), "").to_numpy()
    return blank


def _has_text(cells: Any) -> bool:
    return any(not _are_blank(pa.table({"": part})).all() for part in (cells[:1], cells))


def _is_total(X: NDArray[Any], row: int) -> bool:
    """Whether a row is the sum or the mean of those above, as far as rounded cells can show."""
    with np.errstate(over="ignore", invalid="ignore"):
        total, spread = np.ones(row) @ X[:row], X[: min(row, TRIED_CELLS)].std(axis=0)
        # So near the mean in every feature that about 1 point in 10,000 is there by chance.
        near = spread * min(0.05, 1e-4 ** (1 / max(int(np.count_nonzero(spread)), 1)))
        is_mean = spread.any() and (abs(total / row - X[row]) <= near + 1e-9 * abs(X[row])).all()
        is_sum = X[row].any() and np.allclose(total, X[row], rtol=1e-3, atol=0)
    return row >= FEWEST_SUMMED and bool(is_mean or is_sum)
