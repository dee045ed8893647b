"""Plots with a band for each cluster: the silhouette, stability, and the contingency table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._display import canvas
from clusterval._indices.contingency import Contingency
from clusterval._indices.matching import best_assignment
from clusterval._indices.silhouette import Silhouette
from clusterval._runtime.messages import require
from clusterval._selection.stability import DISSOLVED, RECOVERED, Stability
from clusterval.typing import Floats, Mask

# More bars than this would be thinner than a pixel, so evenly spaced ones stand for the rest.
MAX_BARS = 3000
# The share of the height that is left blank between clusters.
BLANK_SHARE = 0.12
# A larger contingency table shows this many of its largest groups a side.
MAX_GROUPS = 200
# Up to this many groups a side, each cell shows its count.
MAX_COUNTED = 12


def plot_silhouette(result: Silhouette, ax: Any = None) -> Any:
    """A bar for each point, sorted within its cluster, and a line at the mean."""
    names, (codes, values) = result._names, result._rows.for_plot()
    ax = canvas.one_panel(ax, (6.4, canvas.inches_for(len(names), 4.8)))
    sizes = np.bincount(codes)
    blank = BLANK_SHARE * len(codes) / max(len(sizes), 8)
    # Values span less than 4, so one sort orders by cluster and then by falling value.
    keys = np.sort(4.0 * codes - values)
    outlines, clusters = _outlines(keys, sizes, blank)
    colors = np.array([canvas.BLUE, canvas.ORANGE, canvas.GREEN, canvas.SKY])[clusters % 4]
    shapes = require("matplotlib.collections", "plot").PolyCollection
    ax.add_collection(shapes(outlines, facecolors=colors, linewidths=0, snap=False), autolim=False)
    ax.axvline(0, color=canvas.GREY, linewidth=0.8)
    label = f"mean {result.score:.3f}{canvas.coverage_text(result.coverage)}"
    ax.axvline(result.score, color=canvas.RED, linestyle="--", label=label)
    ax.set(xlabel="silhouette", ylabel="cluster", xlim=(min(values.min(), 0) - 0.05, 1))
    ax.set_ylim(len(codes) + blank * len(sizes), -blank)
    centres = sizes.cumsum() - sizes / 2 + blank * np.arange(len(sizes))
    canvas.name_ticks(ax.yaxis, centres, names)
    summary, beside = result.clusters, ax.secondary_yaxis("right")
    facts = [
        f"n={n:,}, mean {mean:.2f}" for n, mean in zip(summary.sizes, summary.mean, strict=True)
    ]
    canvas.name_ticks(beside.yaxis, centres, facts, like=ax.yaxis)
    canvas.top_legend(ax)
    within = "" if result.exact else f" (to within {result.error:.2g})"
    return canvas.titled(ax, f"Silhouette of each point{within}, by cluster")


def _outlines(
    keys: Floats, sizes: NDArray[np.intp], blank: float
) -> tuple[list[Floats], NDArray[np.intp]]:
    """An outline, of shape (corners, 2), for each cluster with a bar; and those clusters."""
    ends = sizes.cumsum()
    bars = np.linspace(0, len(keys) - 1, MAX_BARS).astype(np.intp)
    extremes = [ends - sizes, ends - 1] * (len(sizes) <= MAX_BARS // 2)
    bars = np.unique(np.concatenate([bars, *extremes]))
    owners = ends.searchsorted(bars, side="right")
    corners = np.empty((len(bars), 2, 2))
    corners[:, :, 0] = (4.0 * owners - keys[bars])[:, None]
    corners[:, 0, 1], corners[:, 1, 1] = bars, np.append(bars[1:], len(keys))
    corners[:, :, 1] += blank * owners[:, None]
    clusters, firsts = np.unique(owners, return_index=True)
    steps = np.split(corners.reshape(-1, 2), 2 * firsts[1:])
    return [np.vstack([(0, step[0, 1]), step, (0, step[-1, 1])]) for step in steps], clusters


def plot_stability(result: Stability, ax: Any = None) -> Any:
    """Each cluster's mean Jaccard index, and the range of the middle 80% of resamples."""
    k = len(result.names)
    ax = canvas.one_panel(ax, (6.4, canvas.inches_for(k, 3.2)))
    positions = np.arange(k)
    low, high = np.quantile(result.jaccard_by_resample, [0.1, 0.9], axis=0)
    ax.hlines(positions, low, high, color=canvas.SKY, linewidth=3, label="middle 80%")
    ax.plot(result.jaccard, positions, "o", color=canvas.BLUE, markersize=5, label="mean")
    ax.axvline(DISSOLVED, color=canvas.RED, linestyle=":", label="dissolved", zorder=1)
    ax.axvline(RECOVERED, color=canvas.GREEN, linestyle="--", label="recovered", zorder=1)
    ax.set(xlabel="Jaccard index with the most similar cluster of a resample", ylabel="cluster")
    ax.set(xlim=(-0.02, 1.02), ylim=(k - 0.4, -0.6))
    canvas.name_ticks(ax.yaxis, positions, result.names)
    ax.grid(axis="y", alpha=0.25)
    ax.set_axisbelow(True)
    canvas.top_legend(ax)
    return canvas.titled(ax, "Stability of each cluster under resampling")


def plot_contingency(table: Contingency, ax: Any = None) -> Any:
    """Classes by clusters, shaded by each cell's share of its class."""
    rows, columns = _matched_order(table)
    counts = _block(table, rows, columns)
    shares = counts / table.class_sizes[rows, None].astype(float)
    size = canvas.inches_for(len(columns), 5.4) + 1, canvas.inches_for(len(rows), 4.8)
    ax = canvas.one_panel(ax, size)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.set(xlabel="cluster", ylabel="class")
    places = np.flatnonzero(columns >= 0)
    names = [
        f"{table.cluster_names[j]}{' (noise)' * _is_noise(table)[j].item()}"
        for j in columns[places]
    ]
    canvas.name_ticks(ax.xaxis, places, names)
    if len(noise := places[_is_noise(table)[columns[places]]]):
        ax.axvline(noise[0] - 0.5, color=canvas.GREY, linewidth=1)
    canvas.name_ticks(ax.yaxis, np.arange(len(rows)), table.class_names[rows])
    ax.figure.colorbar(image, ax=ax, label="share of the class", aspect=30, fraction=0.05)
    if max(counts.shape) <= MAX_COUNTED:
        font = min(canvas.LARGEST_FONT, 440 / len(columns) / len(f"{counts.max():.0f}"))
        for i, j in zip(*counts.nonzero(), strict=True):
            color = "white" if shares[i, j] > 0.6 else "black"
            ax.text(j, i, f"{counts[i, j]:.0f}", ha="center", va="center", color=color, size=font)
    title = "Rows of each class in each cluster"
    if (len(rows), len(places)) != table.shape:
        shown = f"{len(rows)} of {table.shape[0]:,} classes"
        title += f"\nThe largest {shown}, and {len(places)} of {table.shape[1]:,} clusters"
    return canvas.titled(ax, title)


def _is_noise(table: Contingency) -> Mask:
    return np.zeros(table.shape[1], bool) if table.is_noise is None else table.is_noise


def _matched_order(table: Contingency) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The classes and clusters to show: matched pairs first, then the rest from the largest.

    Noise comes last, and past the end of the diagonal: blank columns, given as -1, fill any gap.
    """
    cells = best_assignment(table)
    partner = np.full(table.shape[0], -1)
    partner[table.rows[cells]] = table.columns[cells]
    rows = np.sort(np.argsort(-table.class_sizes, kind="stable")[:MAX_GROUPS])
    rows = rows[np.argsort(partner[rows] < 0, kind="stable")]
    matched = partner[rows][partner[rows] >= 0]
    by_size = np.argsort(-table.cluster_sizes, kind="stable")
    noise = by_size[_is_noise(table)[by_size]][:MAX_COUNTED]
    others = by_size[~np.isin(by_size, matched) & ~_is_noise(table)[by_size]]
    clusters = np.append(matched, others)[:MAX_GROUPS]
    blanks = np.full(max(len(rows) - len(clusters), 0) if len(noise) else 0, -1)
    return rows, np.concatenate([clusters, blanks, noise])


def _block(table: Contingency, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Floats:
    # Groups that are not shown all land in a spare last row and column.
    row_places, column_places = (np.full(side, -1) for side in table.shape)
    shown = np.flatnonzero(columns >= 0)
    row_places[rows], column_places[columns[shown]] = np.arange(len(rows)), shown
    block = np.zeros((len(rows) + 1, len(columns) + 1))
    block[row_places[table.rows], column_places[table.columns]] = table.counts
    return block[:-1, :-1]
