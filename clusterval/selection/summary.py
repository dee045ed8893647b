"""A result describes itself once, as lines and tables; text and HTML both come from that."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clusterval.runtime.extras import require
from clusterval.runtime.results import text_table

Columns = Mapping[str, Sequence[Any] | np.ndarray]

LINE_WIDTH = 96
# Names listed in a note before the rest are only counted.
MAX_NAMED = 5


@dataclass(frozen=True)
class Section:
    """A line of text, and under it a table: columns, or a `Contingency`."""

    title: str
    table: Any = None


class Summarised:
    """Gives a result its `repr`, its HTML and its data frame."""

    notes: tuple[str, ...]

    def _sections(self) -> list[Section]:
        raise NotImplementedError

    def _columns(self) -> Columns:
        raise NotImplementedError

    def to_frame(self) -> Any:
        """The main table as a pandas DataFrame, indexed by its first column."""
        columns = self._columns()
        return require("pandas", "frames").DataFrame(columns).set_index(next(iter(columns)))

    def __repr__(self) -> str:
        blocks = [_section_text(section) for section in self._sections()]
        if self.notes:
            blocks.append("\n".join(["Notes", *(_wrap(note, "- ") for note in self.notes)]))
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        from clusterval.presentation.html import summary_html

        return summary_html(self._sections(), self.notes)


def listed(names: Sequence[Any] | np.ndarray) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(map(str, names[:MAX_NAMED]))
    return shown if len(names) <= MAX_NAMED else f"{shown} and {len(names) - MAX_NAMED:,} more"


def counted(count: int, noun: str) -> str:
    """'1 row' or '1,200 rows'."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _section_text(section: Section) -> str:
    lines = [_wrap(section.title)] if section.title else []
    if isinstance(section.table, Mapping):
        lines.append(text_table(section.table))
    elif section.table is not None:
        lines.append(repr(section.table))
    return "\n".join(lines)


def _wrap(text: str, bullet: str = "") -> str:
    indents: dict[str, Any] = {"initial_indent": bullet, "subsequent_indent": " " * len(bullet)}
    return textwrap.fill(text, LINE_WIDTH, break_on_hyphens=False, **indents)
