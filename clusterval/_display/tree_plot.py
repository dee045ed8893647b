"""How clusters split from one labeling to the next: a clustering tree (Zappia and Oshlack 2018)."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._display import canvas
from clusterval._evaluate.compare import Comparison
from clusterval._evaluate.report import Report
from clusterval._runtime.messages import require
from clusterval._stats.contingency import CountTable
from clusterval.typing import Floats

# A level shows this many of its largest clusters.
MAX_NODES = 60
# An edge is drawn if it carries this share of the rows of the cluster that it enters.
LEAST_SHARE = 0.05
INCHES_PER_NODE, INCHES_PER_LEVEL = 0.3, 0.72
# In points: the widest and narrowest node, and the widest edge.
LARGEST_NODE, SMALLEST_NODE, WIDEST_EDGE = 36.0, 4.0, 9.0
NOISE_COLOR = "#BBBBBB"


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
    """A level for each labeling, from the fewest clusters down to the most."""
    order = result._by_resolution()
    reports = [result.reports[name] for name in order]
    levels = [Level.of(report) for report in reports]
    shared = [
        _shared_rows(table, *pair)
        for table, pair in zip(result._splits, pairwise(zip(levels, reports, strict=True)), strict=True)
    ]
    width = max(len(level.sizes) for level in levels)
    size = max(6.4, 2.6 + INCHES_PER_NODE * width), max(3.4, 1.4 + INCHES_PER_LEVEL * len(levels))
    ax = canvas.one_panel(ax, size)
    places = _places(levels, shared, width)
    _draw_edges(ax, levels, shared, places)
    _draw_nodes(ax, levels, places)
    ax.set(xlim=(-0.9, width - 0.1), ylim=(len(levels) - 0.45, -0.55), xticks=[])
    names = [f"{name} (k={report.k})" for name, report in zip(order, reports, strict=True)]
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
        spaced = isotonic_regression(wanted - steps).x.clip(0, max(width - 1 - steps[-1], 0)) + steps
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
    colors = require("matplotlib", "plot").colormaps["RdYlBu"].with_extremes(bad=NOISE_COLOR)
    reach = max(np.abs(silhouettes[np.isfinite(silhouettes)]).max(initial=0), 0.1)
    style = {"vmin": -reach, "vmax": reach, "edgecolors": canvas.GREY, "linewidths": 0.6}
    nodes = ax.scatter(x, y, diameters**2, silhouettes, cmap=colors, plotnonfinite=True, **style)
    if np.isfinite(silhouettes).any():
        ax.figure.colorbar(nodes, ax=ax, label="mean silhouette", aspect=30, fraction=0.05, pad=0.01)
    names = [name for level in levels for name in [*level.names, *["noise"] * level.has_noise]]
    halo = [require("matplotlib.patheffects", "plot").withStroke(linewidth=2, foreground="white")]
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
            size=7,
            rotation=35 * (len(text) * 4.5 > room),
            path_effects=halo,
            **canvas.AS_TYPED,
        )
