"""Results as HTML. Every piece of text is escaped on its way in, in `_element`."""

from collections.abc import Iterable, Sequence
from html import escape

from clusterval._display.result import Section

# A longer table loses its middle rows.
MAX_ROWS = 40


def result_html(sections: Iterable[Section], notes: Sequence[str]) -> str:
    """A result's lines, tables and notes."""
    parts = []
    for section in sections:
        if section.title:
            parts.append(_element("p", section.title))
        if section.table:
            parts.append(_table_html(section.cells(MAX_ROWS)))
    if notes:
        parts += [_element("p", "Notes"), "<ul>", *(_element("li", n) for n in notes), "</ul>"]
    # MathJax 2 and 3 skip elements of these classes, so a label such as $x$ shows as typed.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table_html(columns: list[list[str]]) -> str:
    header, *rows = zip(*columns, strict=True)
    head = "".join(_element("th", name) for name in header)
    body = "".join(
        f"<tr>{_element('th', name)}{''.join(_element('td', cell) for cell in cells)}</tr>"
        for name, *cells in rows
    )
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>"
