"""The base of every result, which describes itself once for text, HTML and frames."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from clusterval._runtime.messages import require

Columns = Mapping[Any, Sequence[Any] | np.ndarray]

LINE_WIDTH = 96
# A longer table loses its middle rows.
TEXT_ROWS, HTML_ROWS = 20, 40


@dataclass(frozen=True)
class Section:
    """A line of text, and the table under it, whose first column holds names."""

    title: str
    table: Columns | None = None

    def cells(self, max_rows: int) -> list[list[str]]:
        """The table as a list of columns of text, each under its heading."""
        columns = list((self.table or {}).items())
        n_rows, half = len(columns[0][1]) if columns else 0, max_rows // 2
        shown = range(n_rows) if n_rows <= max_rows else [*range(half), None, *range(-half, 0)]
        return [
            [
                str(heading),
                *("..." if i is None else (cell_text if j else str)(values[i]) for i in shown),
            ]
            for j, (heading, values) in enumerate(columns)
        ]


class Result:
    """What every result can do: print, show in a notebook, and become JSON, a frame or a page."""

    _title: ClassVar[str]
    """The heading of the page."""

    @property
    def settings(self) -> dict[str, Any]:
        """The function that made this result and its arguments. Data is only described."""
        return dict(vars(self).get("_settings", {}))

    def _verdict(self) -> list[str]:
        """What the page says first: a finding, and sentences that qualify it."""
        return [self._sections()[0].title or self._title]

    def _page_sections(self) -> list[Section]:
        """The sections of the page, which has room for wider tables than a printout."""
        return self._sections()

    def _plots(self) -> list[Callable[[], Any]]:
        """The calls that draw the page's plots."""
        return [self.plot] if hasattr(self, "plot") else []

    def _sections(self) -> list[Section]:
        raise NotImplementedError

    def _columns(self) -> Columns:
        raise NotImplementedError

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}  # type: ignore[arg-type]

    def to_dict(self) -> dict[str, Any]:
        """The attributes as strict JSON values: NaN is None, and infinity is "inf"."""
        return jsonable(self._fields())

    def to_frame(self) -> Any:
        """The main table as a pandas DataFrame, indexed by its first column."""
        columns = self._columns()
        return require("pandas", "frames").DataFrame(columns).set_index(next(iter(columns)))

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write one self-contained page: the verdict, then plots, tables, notes and settings.

        Parameters
        ----------
        path : str or path
            The file to write. One that is already there is replaced.
        """
        from clusterval._display.page import page_of

        Path(path).write_bytes(page_of(self, self.settings))

    def __repr__(self) -> str:
        blocks = [_section_text(section) for section in self._sections()]
        if notes := getattr(self, "notes", ()):
            blocks.append("\n".join(["Notes", *(_wrap(note, "- ") for note in notes)]))
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        parts = []
        for section in self._sections():
            if section.title:
                parts.append(element("p", section.title))
            if section.table:
                parts.append(table_html(section.cells(HTML_ROWS)))
        if notes := getattr(self, "notes", ()):
            parts += [element("p", "Notes"), "<ul>", *(element("li", n) for n in notes), "</ul>"]
        # MathJax 2 and 3 skip elements of these classes, so a label such as $x$ shows as typed.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def jsonable(value: Any) -> Any:
    """Convert to what `json.dumps(..., allow_nan=False)` takes.

    NaN becomes None, and the infinities "inf" and "-inf". Labels of other types become text.
    """
    if isinstance(value, np.ndarray | np.generic):
        value = (value.astype(str) if value.dtype.kind in "mM" else value).tolist()
    if isinstance(value, Mapping):
        return {str(jsonable(key)): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def cell_text(value: Any) -> str:
    """One cell of a table: floats to four digits, anything else as it prints."""
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if 1e4 <= abs(float(value)) < 1e12 else f"{value:#.4g}".rstrip(".")
    return str(value)


def _section_text(section: Section) -> str:
    lines = [_wrap(section.title)] if section.title else []
    columns = [
        [(cell.rjust if j else cell.ljust)(max(map(len, cells))) for cell in cells]
        for j, cells in enumerate(section.cells(TEXT_ROWS))
    ]
    return "\n".join(lines + ["  ".join(line).rstrip() for line in zip(*columns, strict=True)])


def _wrap(text: str, bullet: str = "") -> str:
    indents: dict[str, Any] = {"initial_indent": bullet, "subsequent_indent": " " * len(bullet)}
    return textwrap.fill(text, LINE_WIDTH, break_on_hyphens=False, **indents)


def table_html(columns: list[list[str]]) -> str:
    """A table from its columns of text, each of which starts with its heading."""
    header, *rows = zip(*columns, strict=True)
    head = "".join(element("th", name) for name in header)
    body = "".join(
        f"<tr>{element('th', name)}{''.join(element('td', cell) for cell in cells)}</tr>"
        for name, *cells in rows
    )
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def element(tag: str, text: str) -> str:
    """All text enters the HTML here, so all of it is escaped."""
    return f"<{tag}>{escape(text)}</{tag}>"
