"""Where a text file's table starts and how it is written, judged from its first rows.

What those rows leave in doubt is not guessed: the error names the flag that settles it.
"""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from clusterval.cli.suspects import FEWEST_IDS
from clusterval.selection.summary import counted

# Enough to see past a title or an export's details.
HEAD_ROWS = 60
# A comma comes last because it is also a decimal mark.
SEPARATORS = "\t;|,"

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
NO_VALUE = re.compile(r"|n/?a|nan|-?inf|null|#n/a|#.*[!?]", re.IGNORECASE)


@dataclass(frozen=True)
class TextOptions:
    """What the user said of a text file. None leaves the matter to the file."""

    encoding: str = "utf-8"
    header: bool | None = None
    sep: str | None = None
    decimal: str | None = None
    skip_rows: int = 0
    skip_footer: int | None = None
    mentioned: tuple[str, ...] = ()
    """Names that the user expects in the header."""
    labels_for: int | None = None
    """For a file of labels, the number of points."""


class Row(NamedTuple):
    """A row that is not blank, and the numbers of its first and last lines."""

    line: int
    last_line: int
    cells: list[str]


class Head:
    """The first rows of a text file."""

    def __init__(self, path: str, data: bytes, options: TextOptions) -> None:
        self.path, self.options = path, options
        splits = {sep: _first_rows(data, sep, options) for sep in options.sep or SEPARATORS}
        fits = {sep: _fit(rows) for sep, rows in splits.items()}
        best = max(fits, key=fits.__getitem__)
        self.sep = best if any(fits[best]) else options.sep or ","
        self.rows = splits[self.sep]
        if not self.rows:
            raise ValueError(f"{path} is empty" + " below --skip-rows" * bool(options.skip_rows))
        if any("\0" in cell for cell in self.rows[0].cells):
            raise UnicodeError
        self.width = _usual_width(self.rows[1:] or self.rows)
        if self.width == 1 and options.sep is None:
            self._refuse_spaces()
        if options.header is None:
            self._refuse_title()

    def names(self) -> list[str]:
        """The first row, as names for all columns."""
        names = self.rows[0].cells
        missing, shared = self.width - len(names), min(self.width, len(names))
        if not missing or not any(cell for row in self.rows for cell in row.cells[shared:]):
            return names[:shared] + [""] * missing
        if missing == 1 and _are_row_names([row.cells[0] for row in self.rows[1:]]):
            return ["", *names]  # R's write.table gives row names no cell in the header.
        raise self.ragged(self.rows[0].line, len(names))

    def has_header(self) -> bool | None:
        """Whether the first row holds names; None if it is all text and could be either."""
        if self.options.header is not None:
            return self.options.header
        first = self.rows[0].cells
        words = {cell.lower() for cell in first if not NUMBER.fullmatch(cell)}
        is_from_pandas = len(first) > 1 and first == ["", *map(str, range(len(first) - 1))]
        if is_from_pandas or words & {name.lower() for name in self.options.mentioned}:
            return True
        if any(map(NUMBER.fullmatch, first)) or all(map(NO_VALUE.fullmatch, first)):
            if self.options.labels_for is not None:
                return False  # If that is wrong, there will be one label too many.
            raise ValueError(
                f"{self.path}: row {self.rows[0].line} looks like data, not like a header; "
                "pass --no-header if it is data, or --header if it names the columns"
            )
        below = [row.cells for row in self.rows[1:]]
        has_numbers = bool(below) and any(
            all(map(NUMBER.fullmatch, column)) for column in zip(*below, strict=False)
        )
        return True if has_numbers or self.options.labels_for is None else None

    def decimal(self) -> str:
        """The decimal mark: "point" or "comma"."""
        if self.options.decimal or self.options.labels_for is not None:
            return self.options.decimal or "point"
        numbers = [cell for row in self.rows[1:] for cell in row.cells if NUMBER.fullmatch(cell)]
        points, commas = ([cell for cell in numbers if mark in cell] for mark in ".,")
        if not all(map(THOUSANDS.fullmatch, points)):
            return "point"
        if not all(map(THOUSANDS.fullmatch, commas)):
            return "comma"
        if points and self.sep in ";\t":  # As spreadsheets write where a point groups digits.
            raise ValueError(
                f"{self.path}: the point in {points[0]!r} could mark decimals or thousands; "
                "pass --decimal point, or save the file without thousands separators"
            )
        return "point"

    def ragged(self, row: int, n_cells: int) -> ValueError:
        """The error for a row with too many or too few cells."""
        advice = "fix that row; a cell that holds the separator needs quotes"
        if row == self.rows[0].line and self.options.labels_for is None:
            full = next(other for other in self.rows if len(other.cells) == self.width)
            advice = f"if it is a title, pass --skip-rows {full.line - 1}"
            if self.sep == "," and (n_cells, self.width) == (1, 2):
                advice += "; if this is one column with decimal commas, pass --sep semicolon"
        return ValueError(
            f"{self.path}: row {row} has {counted(n_cells, 'cell')} separated by {self.sep!r}, "
            f"but other rows have {self.width}; {advice}"
        )

    def _refuse_spaces(self) -> None:
        """Stop if what seems to be one column is several, with spaces between them."""
        rows = [row.cells[0].split() for row in self.rows[1:]]
        if len(rows) < 2 or min(map(len, rows)) < 2:
            return
        firsts, lasts = {words[0] for words in rows}, {words[-1] for words in rows}
        are_numbers = all(map(NUMBER.fullmatch, lasts))
        are_numbers &= 2 * len({tuple(words) for words in rows}) > len(rows)
        # Row names that never repeat, before labels that do.
        are_named = len(firsts) == len(rows) >= max(FEWEST_IDS, 2 * len(lasts))
        if self.options.labels_for is None:
            if are_numbers or are_named:
                raise ValueError(f"{self.path}: spaces seem to separate columns; pass --sep space")
        elif are_named or (are_numbers and all(map(NUMBER.fullmatch, firsts))):
            raise ValueError(f"{self.path}: spaces seem to separate columns; save it as CSV")

    def _refuse_title(self) -> None:
        """Stop if a better header than the first row comes before the data."""
        full = [row for row in self.rows if len(row.cells) == self.width]
        used = [j for j in range(self.width) if any(row.cells[j] for row in full)]
        if not any(NUMBER.fullmatch(cell) for row in full for cell in row.cells):
            return
        first = self.rows[0].cells
        if len(first) >= self.width - 1 > 1 and all(first[1 : used[-1] + 1]):
            return
        for row in full:
            cells = [row.cells[j] for j in used]
            if all(cells[1:]):
                if row is self.rows[0] or any(map(NUMBER.fullmatch, cells)):
                    return
                fix = f"pass --skip-rows {row.line - 1}"
                raise ValueError(
                    f"{self.path}: the header seems to be row {row.line}, with other text above "
                    f"it; {fix if self.options.labels_for is None else 'remove that text'}"
                )


def _first_rows(data: bytes, sep: str, options: TextOptions) -> list[Row]:
    text = io.TextIOWrapper(io.BytesIO(data), options.encoding, newline="")
    lines = (line.removeprefix("\ufeff") for line in islice(text, options.skip_rows, None))
    reader = csv.reader(lines, delimiter=sep)
    rows: list[Row] = []
    line = options.skip_rows
    try:
        for cells in reader:
            start, line = line + 1, options.skip_rows + reader.line_num
            if any(stripped := [cell.strip() for cell in cells]):
                rows.append(Row(start, line, stripped))
            if len(rows) == HEAD_ROWS:
                break
    except csv.Error:
        # A cell of over 128 kB: a wide row under the wrong separator, or an unclosed quote.
        return rows or [Row(line + 1, line + 1, [" "])]
    return rows


def _usual_width(rows: list[Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def _fit(rows: list[Row]) -> tuple[bool, bool]:
    """Whether a separator splits most rows, and whether it splits the first one too."""
    splits_most = bool(rows) and _usual_width(rows[1:] or rows) > 1
    return splits_most, splits_most and len(rows[0].cells) > 1


def _are_row_names(cells: list[str]) -> bool:
    """Whether they are distinct, and either row numbers or not numbers at all."""
    if len(set(cells)) < len(cells):
        return False
    if all(map(str.isdecimal, cells)):
        return len(cells) >= FEWEST_IDS or cells == sorted(cells, key=int)
    return not any(map(NUMBER.fullmatch, cells))
