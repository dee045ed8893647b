"""Results as HTML for notebooks. Every piece of text is escaped on its way in, in `_element`."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from clusterval.indices.external.crosstab import Contingency
from clusterval.runtime.results import cell_text
from clusterval.selection.summary import Columns, Section

# Longer tables lose their middle rows; a contingency table shows this corner.
MAX_ROWS = 40
MAX_COLUMNS = 25

# MathJax 2 and 3 skip elements of these classes, so a label such as $x$ shows as typed.
_NO_MATH = 'class="tex2jax_ignore mathjax_ignore"'


def summary_html(sections: Iterable[Section], notes: Sequence[str]) -> str:
    """A result's lines, tables and notes."""
    parts = []
    for section in sections:
        if section.title:
            parts.append(_element("p", section.title))
        if isinstance(section.table, Mapping):
            parts.append(_columns_html(section.table))
        elif section.table is not None:
            parts.append(contingency_html(section.table))
    if notes:
        parts += [_element("p", "Notes"), "<ul>", *(_element("li", n) for n in notes), "</ul>"]
    return f"<div {_NO_MATH}>{''.join(parts)}</div>"


def contingency_html(table: Contingency) -> str:
    """The first rows and columns of a contingency table, with its margins."""
    n_classes, n_clusters = table.shape
    height, width = min(n_classes, MAX_ROWS), min(n_clusters, MAX_COLUMNS)
    shown = (table.rows < height) & (table.columns < width)
    corner = np.zeros((height, width), object)
    corner[table.rows[shown], table.columns[shown]] = table.counts[shown]
    gap = ["..."] * (width < n_clusters)
    header = ["", *table.cluster_names[:width], *gap, "total"]
    rows = [[table.class_names[i], *corner[i], *gap, table.class_sizes[i]] for i in range(height)]
    rows += [["..."] * len(header)] * (height < n_classes)
    rows.append(["total", *table.cluster_sizes[:width], *gap, table.n])
    title = f"Contingency of {table.n:,} rows: {n_classes:,} x {n_clusters:,} (classes x clusters)"
    return f"<div {_NO_MATH}>{_element('p', title)}{_table_html(header, rows)}</div>"


def _columns_html(columns: Columns) -> str:
    n_rows, half = len(next(iter(columns.values()))), MAX_ROWS // 2
    shown = range(n_rows) if n_rows <= MAX_ROWS else [*range(half), None, *range(-half, 0)]
    rows = [["..." if i is None else values[i] for values in columns.values()] for i in shown]
    return _table_html(list(columns), rows)


def _table_html(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> str:
    """The header and each row's first cell hold names, which are not rounded."""
    head = "".join(_element("th", name) for name in header)
    body = "".join(
        f"<tr>{_element('th', name)}{''.join(_element('td', cell_text(c)) for c in cells)}</tr>"
        for name, *cells in rows
    )
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _element(tag: str, content: Any) -> str:
    return f"<{tag}>{escape(str(content))}</{tag}>"
