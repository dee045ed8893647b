"""A result as one HTML file that needs nothing else: verdict, plots, tables, notes and settings."""

import base64
import io
import warnings
from html import escape
from typing import Any

from clusterval._display import canvas
from clusterval._display.result import Result, Section, element, table_html
from clusterval._runtime.machine import version
from clusterval._runtime.messages import require

# A longer table loses its middle rows.
PAGE_ROWS = 400
# A plot may shrink to this many pixels for each of its inches. On a narrower screen it scrolls.
LEAST_PIXELS_PER_INCH = 52
PIXELS_PER_INCH = 96

HEAD = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { margin: 0 auto; padding: 1rem; max-width: 74rem; background: #fff; color: #1b1b1b;
  font: 16px/1.5 system-ui, sans-serif; overflow-wrap: break-word; }
h1 { font-size: 1.6rem; margin: .5rem 0 1rem; }
h2 { font-size: 1.2rem; margin: 2rem 0 .5rem; border-bottom: 1px solid #ccc; }
p, ul { max-width: 50rem; }
.verdict { padding: .25rem 1rem; border-left: 5px solid #0072b2; background: #eef6fb; }
.verdict p:first-child { font-size: 1.15rem; font-weight: 600; }
figure { margin: 1rem 0 2rem; }
figcaption { font-weight: 600; }
.panels { display: flex; flex-wrap: wrap; gap: .5rem; }
.scrolls { max-width: 100%; overflow-x: auto; margin-bottom: 1rem; }
img { display: block; max-width: 100%; }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }
.scrolls table { width: max-content; }
th, td { padding: .2rem .6rem; text-align: right; }
.scrolls th, .scrolls td { max-width: 11rem; overflow-wrap: anywhere; }
th:first-child, .settings td, .settings th { text-align: left; }
.settings td { overflow-wrap: anywhere; }
thead { border-bottom: 1px solid #888; }
tbody tr:nth-child(even) { background: #f4f4f4; }
</style>
"""


def page_of(result: Result, settings: dict[str, Any]) -> bytes:
    """The page, in UTF-8. All text in it is escaped, and the plots are embedded images."""
    verdict, sections = result._verdict(), result._page_sections()
    parts = [HEAD, element("title", result._title), "</head>\n<body>", element("h1", result._title)]
    parts += ['<div class="verdict">', *(element("p", line) for line in verdict), "</div>"]
    if plots := [_plot_html(plot) for plot in result._plots()]:
        parts += [element("h2", "Plots"), *plots]
    tables = [
        part
        for section in sections
        for part in (
            element("p", section.title) * (section.title not in ("", *verdict)),
            _table(section, "scrolls") if section.table else "",
        )
        if part
    ]
    parts += [element("h2", "Tables"), *tables] if tables else []
    if notes := getattr(result, "notes", ()):
        parts += [element("h2", "Notes"), "<ul>", *(element("li", note) for note in notes), "</ul>"]
    settings = settings | {"clusterval": version()}
    table = {"setting": list(settings), "value": list(map(str, settings.values()))}
    parts += [element("h2", "Settings"), _table(Section("", table), "settings")]
    return "\n".join([*parts, "</body>\n</html>\n"]).encode("utf-8", "backslashreplace")


def _table(section: Section, css_class: str) -> str:
    return f'<div class="{css_class}">{table_html(section.cells(PAGE_ROWS))}</div>'


def _plot_html(plot: Any) -> str:
    """Each panel is an image of its own, so that a narrow screen can stack them."""
    with canvas.off_screen() as drawing:
        plot()
    caption = element("figcaption", drawing.title) if len(drawing.figures) > 1 else ""
    images = "".join(_image_html(figure, drawing.title) for figure in drawing.figures)
    return f'<figure>{caption}<div class="panels">{images}</div></figure>'


def _image_html(figure: Any, description: str) -> str:
    svg, inches = io.BytesIO(), figure.get_figwidth()
    # With a fixed salt and no date, equal results give equal files. Text is left to the browser,
    # which has fonts for more scripts than matplotlib.
    style = require("matplotlib", "plot").rc_context({"svg.hashsalt": "", "svg.fonttype": "none"})
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    widths = (
        f"width:{inches * PIXELS_PER_INCH:.0f}px;min-width:{inches * LEAST_PIXELS_PER_INCH:.0f}px"
    )
    image = f'<img alt="{escape(description)}" style="{widths}" src="{source}">'
    return f'<div class="scrolls">{image}</div>'
