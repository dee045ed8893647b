"""Plots of several labelings: their scores, and the tree of how their clusters split."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._display import canvas
from clusterval._display.score_plots import RING, axis_title
from clusterval._evaluate.compare import Comparison, by_resolution
from clusterval._evaluate.report import Report
from clusterval._indices.registry import INDICES
from clusterval._runtime.messages import require
from clusterval._stats.contingency import CountTable
from clusterval.typing import Floats, Mask

# A number in a name. A hyphen after a letter or a digit is no sign.
NUMBER = re.compile(r"((?:(?<![^\W_])-)?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")
LINE_COLORS = canvas.BLUE, canvas.ORANGE, canvas.GREEN, canvas.SKY, canvas.GREY, "#CC79A7"
# A sweep is on a log scale if its values span this factor, and crowd into the lowest fifth.
LOG_SPAN = 20
# A level of the tree shows this many of its largest clusters.
MAX_NODES = 60
# An edge is drawn if it carries this share of the rows of the cluster that it enters.
LEAST_SHARE = 0.05
INCHES_PER_NODE, INCHES_PER_LEVEL = 0.3, 0.72
# In points: the widest and narrowest node, and the widest edge.
LARGEST_NODE, SMALLEST_NODE, WIDEST_EDGE = 36.0, 4.0, 9.0
NOISE_COLOR = "#BBBBBB"


@dataclass
class Sweep:
    """Labelings whose names differ only in numbers, as "leiden_0.5" or "eps=0.3, min_samples=5"."""

    setting: str
    """The name of the number that takes most values."""
    values: Floats
    """That number, for each labeling."""
    lines: dict[str, NDArray[np.intp]]
    """The labelings that share their other numbers, in order of `values`, by those numbers."""

    @classmethod
    def of(cls, names: list[Any]) -> "Sweep | None":
        """None unless the names are such, and make a few lines of three points or more."""
        parts = [NUMBER.split(str(name)) for name in names]
        if len({tuple(each[::2]) for each in parts}) > 1 or len(parts[0]) == 1:
            return None
        words = [re.split("[,;] ", word)[-1].strip(" _=-:") for word in parts[0][::2]]
        numbers = np.array([each[1::2] for each in parts], float)
        counts = np.array([len(set(column)) for column in numbers.T])
        swept = int(counts.argmax())
        others = [j for j in np.flatnonzero(counts > 1) if j != swept]
        keys = np.array([", ".join(f"{words[j]}={row[j]:g}" for j in others) for row in numbers])
        order = numbers[:, swept].argsort(kind="stable")
        lines = {key: order[keys[order] == key] for key in dict.fromkeys(keys.tolist())}
        if len(lines) > len(LINE_COLORS) or min(map(len, lines.values())) < 3:
            return None
        return cls(words[swept] or "labeling", numbers[:, swept], lines)


def plot_comparison(result: Comparison, ax: Any = None) -> Any:
    """A panel for each index, with the leaders ringed. A sweep is a line; other labelings, rows."""
    if not result.ranks:
        raise ValueError("this comparison has no scores to plot: it had neither X nor a reference")
    sweep = Sweep.of(names := list(result.reports))
    size = (3.9, 2.9) if sweep else (3.9, canvas.inches_for(len(names), 2.8))
    panels = canvas.panels(ax, len(result.ranks), size)
    for panel, index in zip(panels, result.ranks, strict=True):
        scores = np.array(result._scores(index))
        leads = np.array([rank == 1 for rank in result.ranks[index].values()])
        is_internal = index in INDICES and INDICES[index].kind == "internal"
        coverages = [report.coverage if is_internal else 1 for report in result.reports.values()]
        if sweep:
            _draw_lines(panel, sweep, scores, leads, coverages, has_legend=panel is panels[0])
        else:
            _draw_rows(panel, names, scores, leads, coverages)
        (panel.set_ylabel if sweep else panel.set_xlabel)(axis_title(index))
        if index == result.by:
            panel.set_title("decides", color=canvas.RED, size="medium")
    best = "" if result.best is None else f": the best is {canvas.shortened(result.best, 44)}"
    return canvas.titled(panels, f"Scores of each labeling{best}")


def _draw_rows(
    ax: Any, names: list[Any], scores: Floats, leads: Mask, coverages: list[float]
) -> None:
    positions = np.arange(len(names))
    ax.plot(scores, positions, "o", color=canvas.BLUE, markersize=5)
    ax.plot(scores[leads], positions[leads], "o", **RING)
    place = {"transform": ax.get_yaxis_transform(), "va": "center"}
    for row in np.flatnonzero(~np.isfinite(scores)).tolist():
        ax.text(0.5, row, str(scores[row]), color=canvas.GREY, ha="center", **place)
    for row, coverage in enumerate(coverages):
        ax.text(1, row, canvas.coverage_text(coverage), size="x-small", **place)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.margins(x=0.1)
    canvas.name_ticks(ax.yaxis, positions, names)
    ax.grid(axis="y", alpha=0.25)


def _draw_lines(
    ax: Any, sweep: Sweep, scores: Floats, leads: Mask, coverages: list[float], *, has_legend: bool
) -> None:
    x, y = sweep.values, np.where(np.isfinite(scores), scores, np.nan)
    for color, (name, rows) in zip(LINE_COLORS, sweep.lines.items(), strict=False):
        ax.plot(x[rows], y[rows], "o-", color=color, markersize=4, label=name)
    ax.plot(x[leads], y[leads], "o", **RING)
    for *point, coverage in zip(x, y, coverages, strict=True):
        if coverage < 1:
            style = {"ha": "center", "size": "xx-small", "color": canvas.GREY}
            ax.annotate(
                f"{min(coverage, 0.99):.0%}", point, (0, 7), textcoords="offset points", **style
            )
    ax.update_datalim([(x.min(), 0), (x.max(), 0)], updatey=False)
    ax.margins(0.07, 0.15)
    if 0 < LOG_SPAN * x.min() <= x.max() and np.median(x) < x.max() / 5:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    elif (x % 1 == 0).all():
        ax.locator_params(axis="x", integer=True)
    key = "\n(percentages are of the rows scored)" * (min(coverages) < 1)
    ax.set_xlabel(canvas.shortened(sweep.setting) + key, **canvas.AS_TYPED)
    if has_legend and len(sweep.lines) > 1:
        for text in ax.legend(fontsize="x-small").get_texts():
            text.set(**canvas.AS_TYPED)


@dataclass
class Level:
    """The nodes of one labeling: its largest clusters and then, if there is any, its noise."""

    names: list[Any]
    sizes: Floats
    silhouettes: Floats
    """NaN for noise, and where the silhouette was not computed."""
    has_noise: bool

    @classmethod
    def of(cls, report: Report) -> "Level":
        """Read the nodes from a report."""
        shown = np.sort(np.argsort(-report.sizes, kind="stable")[:MAX_NODES])
        names, n_noise = report.names[shown].tolist(), report.n - report.sizes.sum()
        means = {}
        if report.silhouette is not None:
            clusters = report.silhouette.clusters
            means = dict(zip(clusters.names.tolist(), clusters.mean, strict=True))
        sizes, noise = report.sizes[shown].tolist(), [n_noise] * bool(n_noise)
        silhouettes = [means.get(name, np.nan) for name in names] + [np.nan] * len(noise)
        return cls(names, np.array(sizes + noise, float), np.array(silhouettes), bool(noise))

    def nodes_of(self, names: NDArray[Any], all_names: NDArray[Any]) -> NDArray[np.intp]:
        """The node of each of a table's groups: -1 for a cluster that is not shown."""
        nodes = dict.fromkeys(all_names.tolist(), -1) | {x: i for i, x in enumerate(self.names)}
        noise = len(self.names) if self.has_noise else -1
        return np.array([nodes.get(name, noise) for name in names.tolist()], np.intp)


def plot_tree(result: Comparison, ax: Any = None) -> Any:
    """A level for each labeling, from the fewest clusters down to the most.

    This is the clustering tree of Zappia and Oshlack (2018).
    """
    order = by_resolution(result.reports)
    reports = [result.reports[name] for name in order]
    levels = [Level.of(report) for report in reports]
    shared = [
        _shared_rows(table, *pair)
        for table, pair in zip(
            result._splits, pairwise(zip(levels, reports, strict=True)), strict=True
        )
    ]
    width = max(len(level.sizes) for level in levels)
    size = max(6.4, 2.6 + INCHES_PER_NODE * width), max(3.4, 1.4 + INCHES_PER_LEVEL * len(levels))
    ax = canvas.one_panel(ax, size)
    places = _places(levels, shared, width)
    _draw_edges(ax, levels, shared, places)
    _draw_nodes(ax, levels, places)
    ax.set(xlim=(-0.9, width - 0.1), ylim=(len(levels) - 0.45, -0.55), xticks=[])
    ks = [f"k={report.k}" for report in reports]
    names = [k if str(name) == k else f"{name} ({k})" for name, k in zip(order, ks, strict=True)]
    canvas.name_ticks(ax.yaxis, np.arange(len(levels)), names)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    key = f"A node's area is its rows. Edges with under {LEAST_SHARE:.0%} of a cluster are hidden."
    if any(report.k > MAX_NODES for report in reports):
        key += f"\nOnly the {MAX_NODES} largest clusters of a level are shown."
    ax.set_xlabel(key, color=canvas.GREY, size="small")
    return canvas.titled(ax, "How clusters split from one labeling to the next")


def _shared_rows(
    table: CountTable, upper: tuple[Level, Report], lower: tuple[Level, Report]
) -> Floats:
    """Shape (upper nodes, lower nodes): the rows that each two share."""
    rows = upper[0].nodes_of(table.class_names, upper[1].names)[table.rows]
    columns = lower[0].nodes_of(table.cluster_names, lower[1].names)[table.columns]
    # Clusters that are not shown all land in a spare last row and column.
    shared = np.zeros((len(upper[0].sizes) + 1, len(lower[0].sizes) + 1))
    np.add.at(shared, (rows, columns), table.counts)
    return shared[:-1, :-1]


def _places(levels: list[Level], shared: list[Floats], width: int) -> list[Floats]:
    """Each node's x, between 0 and `width` - 1, so that few edges cross.

    Going down, nodes are ordered by where their rows come from, with noise last. The widest level
    is spaced evenly, and the others lie as near to their neighbours in it as that order allows.
    """
    from scipy.optimize import isotonic_regression

    orders = [np.arange(len(levels[0].sizes))]
    for level, counts in zip(levels[1:], shared, strict=True):
        origins = _mean_place(counts.T**2, orders[-1].argsort())
        origins[len(level.names) :] = np.inf
        orders.append(origins.argsort(kind="stable"))
    widest = int(np.argmax([len(order) for order in orders]))
    places = {widest: orders[widest].argsort().astype(float)}
    for i in [*range(widest - 1, -1, -1), *range(widest + 1, len(levels))]:
        counts, beside = (shared[i], i + 1) if i < widest else (shared[i - 1].T, i - 1)
        steps = np.arange(len(orders[i])) * min(width / len(orders[i]), 1.6)
        wanted = _mean_place(counts**2, places[beside])[orders[i]]
        spaced = (
            isotonic_regression(wanted - steps).x.clip(0, max(width - 1 - steps[-1], 0)) + steps
        )
        places[i] = spaced[orders[i].argsort()]
    return [places[i] for i in range(len(levels))]


def _mean_place(weights: Floats, places: NDArray[Any]) -> Floats:
    return weights @ places / np.maximum(weights.sum(axis=1), 1)


def _draw_edges(ax: Any, levels: list[Level], shared: list[Floats], places: list[Floats]) -> None:
    largest = max(level.sizes.max() for level in levels)
    lines, widths, colors = [], [], []
    for i, counts in enumerate(shared):
        shares = counts / levels[i + 1].sizes
        for upper, lower in np.argwhere(shares >= LEAST_SHARE):
            lines.append([(places[i][upper], i), (places[i + 1][lower], i + 1)])
            widths.append(max(WIDEST_EDGE * (counts[upper, lower] / largest) ** 0.7, 0.5))
            colors.append((0.3, 0.3, 0.3, 0.2 + 0.45 * min(shares[upper, lower], 1)))
    edges = require("matplotlib.collections", "plot").LineCollection
    ax.add_collection(edges(lines, linewidths=widths, colors=colors, zorder=1), autolim=False)


def _draw_nodes(ax: Any, levels: list[Level], places: list[Floats]) -> None:
    x, y = np.concatenate(places), np.repeat(range(len(levels)), list(map(len, places)))
    sizes = np.concatenate([level.sizes for level in levels])
    silhouettes = np.concatenate([level.silhouettes for level in levels])
    diameters = np.maximum(LARGEST_NODE * np.sqrt(sizes / sizes.max()), SMALLEST_NODE)
    colors = require("matplotlib", "plot").colormaps["RdYlBu"].with_extremes(bad="white")
    reach = max(np.abs(silhouettes[np.isfinite(silhouettes)]).max(initial=0), 0.1)
    style = {"vmin": -reach, "vmax": reach, "edgecolors": canvas.GREY, "linewidths": 0.6}
    nodes = ax.scatter(x, y, diameters**2, silhouettes, cmap=colors, plotnonfinite=True, **style)
    if np.isfinite(silhouettes).any():
        ax.figure.colorbar(
            nodes, ax=ax, label="mean silhouette", aspect=30, fraction=0.05, pad=0.01
        )
    names = [name for level in levels for name in [*level.names, *["noise"] * level.has_noise]]
    is_noise = np.concatenate([np.arange(len(each.sizes)) >= len(each.names) for each in levels])
    if is_noise.any():
        ax.scatter(x[is_noise], y[is_noise], diameters[is_noise] ** 2, NOISE_COLOR)
    backing = {"boxstyle": "round,pad=0.12", "facecolor": "white", "linewidth": 0}
    for name, *point, diameter, level in zip(names, x, y, diameters, y, strict=True):
        text = canvas.shortened(name, 14)
        room = np.diff(np.sort(places[level])).min(initial=np.inf) * INCHES_PER_NODE * 72
        ax.annotate(
            text,
            point,
            (0, -diameter / 2 - 1),
            textcoords="offset points",
            ha="center",
            va="top",
            size=7.5,
            rotation=35 * (len(text) * 4.5 > room),
            bbox=backing,
            **canvas.AS_TYPED,
        )
