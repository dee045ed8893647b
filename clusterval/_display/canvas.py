"""What the plots share: axes, colours, and tick labels that stay legible and stay text."""

import math
from collections.abc import Sequence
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


def one_panel(ax: Any, size: tuple[float, float]) -> Any:
    """The user's axes, or those of a new figure of this many inches."""
    return panels(ax, 1, size)[0]


def panels(ax: Any, count: int, size: tuple[float, float], per_row: int = 3) -> list[Any]:
    """The user's axes, a grid in the place of a single one, or new axes each of this size."""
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


def inches_for(n_names: int, least: float) -> float:
    """A side of a figure that has room for this many names."""
    return max(least, 1.5 + INCHES_PER_NAME * min(n_names, MAX_NAMES))


def name_ticks(axis: Any, positions: NDArray[Any], names: Sequence[Any] | NDArray[Any]) -> None:
    """Put names at rising positions, less any that would overlap. Set the limits first."""
    is_x = axis.axis_name == "x"
    points = axis.axes.bbox.size[0 if is_x else 1] * 72 / axis.figure.dpi
    points_per_unit = points / np.ptp(axis.get_view_interval())
    font = float(np.clip(points / len(positions) * 0.9, SMALLEST_FONT, LARGEST_FONT))
    kept, following = [], 0
    while following < len(positions):
        kept.append(following)
        following = int(positions.searchsorted(positions[following] + font / points_per_unit))
    texts = [shortened(names[i]) for i in kept]
    # A character is about 0.7 of the font's size wide.
    crowded = is_x and max(map(len, texts)) * 0.7 * font * len(texts) > points
    style = {"fontsize": font, "rotation": 90 * crowded, "parse_math": False, "usetex": False}
    axis.set_ticks(positions[kept], texts, **style)


def coverage_text(coverage: float) -> str:
    """What follows a score or a name, if noise was left out of it."""
    return "" if coverage == 1 else f" ({percent(coverage)} of rows)"


def top_legend(ax: Any) -> None:
    """A legend in a line above the axes, where it hides nothing."""
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False, fontsize="small")


def shortened(name: Any) -> str:
    """A name on one line, less its middle if it is long."""
    text = " ".join(str(name).splitlines())
    half = MAX_CHARACTERS // 2
    return text if len(text) <= MAX_CHARACTERS else f"{text[:half]}…{text[-half + 1 :]}"
