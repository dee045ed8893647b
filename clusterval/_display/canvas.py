"""What the plots share: axes, titles, colours, and tick labels that stay legible and stay text."""

import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._runtime.messages import percent, require

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, SKY, RED, ORANGE, GREEN = "#0072B2", "#56B4E9", "#D55E00", "#E69F00", "#009E73"
GREY = "#666666"

# A figure grows by this many inches for each name along an axis, up to `MAX_NAMES` of them.
INCHES_PER_NAME = 0.125
MAX_NAMES = 100
MAX_CHARACTERS = 28
LARGEST_FONT, SMALLEST_FONT = 10.0, 6.5
# The style of a user's text, in which $ must not start a formula.
AS_TYPED = {"parse_math": False, "usetex": False}
# Points between a panel and its title, if a legend lies between them.
ABOVE_LEGEND = 24


@dataclass
class Drawing:
    """A plot for a page: its title, and a figure for each of its panels."""

    title: str = ""
    figures: list[Any] = field(default_factory=list)


DRAWING = ContextVar[Drawing | None]("drawing", default=None)


@contextmanager
def off_screen() -> Iterator[Drawing]:
    """Collect a plot's panels as figures that pyplot does not know, so that none is shown."""
    token = DRAWING.set(drawing := Drawing())
    try:
        yield drawing
    finally:
        DRAWING.reset(token)


def one_panel(ax: Any, size: tuple[float, float]) -> Any:
    """The user's axes, or those of a new figure of this many inches."""
    return panels(ax, 1, size)[0]


def panels(ax: Any, count: int, size: tuple[float, float], per_row: int = 3) -> list[Any]:
    """The user's axes, a grid in the place of a single one, or new axes each of this size."""
    if (drawing := DRAWING.get()) is not None:
        new_figure = require("matplotlib.figure", "plot").Figure
        drawing.figures = [new_figure(size, layout="constrained") for _ in range(count)]
        return [figure.add_subplot() for figure in drawing.figures]
    n_rows = math.ceil(count / per_row)
    n_columns = math.ceil(count / n_rows)
    if ax is None:
        inches = size[0] * n_columns, size[1] * n_rows
        figure = require("matplotlib.pyplot", "plot").figure(figsize=inches, layout="constrained")
        return [figure.add_subplot(n_rows, n_columns, i + 1) for i in range(count)]
    given = list(np.ravel(ax))
    if len(given) == count:
        return given
    if len(given) != 1 or (place := given[0].get_subplotspec()) is None:
        raise ValueError(f"this plot has {count} panels: ax must be one subplot, or {count} axes")
    figure, grid = given[0].figure, place.subgridspec(n_rows, n_columns)
    given[0].set_visible(False)
    return [figure.add_subplot(grid[i]) for i in range(count)]


def titled(axes: Any, title: str) -> Any:
    """Finish a plot, given its panel or its list of panels. Return the figure."""
    first, *others = np.ravel(axes)
    figure = first.figure
    if (drawing := DRAWING.get()) is not None:
        drawing.title = title
    if not others:
        title = "\n".join(filter(None, [title, first.get_title()]))
        first.set_title(title, pad=ABOVE_LEGEND if first.get_legend() else None, **AS_TYPED)
    elif {ax for ax in figure.axes if ax.get_visible()} == {first, *others}:
        # A figure that also holds the user's own plots is the user's to name.
        figure.suptitle(figure.get_suptitle() or title, **AS_TYPED)
    figure._repr_html_ = partial(_shown_in_notebook, figure)
    return figure


def _shown_in_notebook(figure: Any) -> Any:
    """IPython calls this when it shows a figure. Left open, that would be shown again."""
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot and "inline" in pyplot.get_backend():
        pyplot.close(figure.figure)
    return type(figure.figure)._repr_html_(figure.figure)


def inches_for(n_names: int, least: float) -> float:
    """A side of a figure that has room for this many names."""
    return max(least, 1.5 + INCHES_PER_NAME * min(n_names, MAX_NAMES))


def name_ticks(
    axis: Any, positions: NDArray[Any], names: Sequence[Any] | NDArray[Any], like: Any = None
) -> None:
    """Put names at rising positions, less any that would overlap. Set the limits first.

    A secondary axis has no size of its own yet, and is `like` the one that it faces.
    """
    is_x, sized = axis.axis_name == "x", like or axis
    points = sized.axes.bbox.size[0 if is_x else 1] * 72 / axis.figure.dpi
    points_per_unit = points / np.ptp(sized.get_view_interval())
    font = float(np.clip(points / len(positions) * 0.9, SMALLEST_FONT, LARGEST_FONT))
    kept, following = [], 0
    while following < len(positions):
        kept.append(following)
        following = int(positions.searchsorted(positions[following] + font / points_per_unit))
    texts = [shortened(names[i]) for i in kept]
    # A character is about 0.7 of the font's size wide.
    crowded = is_x and max(map(len, texts)) * 0.7 * font * len(texts) > points
    style = {"fontsize": font, "rotation": 90 * crowded, **AS_TYPED}
    axis.set_ticks(positions[kept], texts, **style)


def coverage_text(coverage: float) -> str:
    """What follows a score or a name, if noise was left out of it."""
    return "" if coverage == 1 else f" ({percent(coverage)} of rows)"


def top_legend(ax: Any) -> None:
    """A legend in a line above the axes, where it hides nothing."""
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False, fontsize="small")


def shortened(name: Any, most: int = MAX_CHARACTERS) -> str:
    """A name on one line, less its middle if it is long."""
    text = "".join(mark if mark.isprintable() else " " for mark in str(name))
    half = most // 2
    return text if len(text) <= most else f"{text[:half]}…{text[-half + 1 :]}"
