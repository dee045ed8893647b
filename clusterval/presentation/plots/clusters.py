"""Plots with a band for each cluster: the silhouette and stability."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.indices.internal.silhouette_result import Silhouette
from clusterval.presentation.plots import canvas
from clusterval.runtime.extras import require
from clusterval.selection.resampling import DISSOLVED, RECOVERED, Stability

# More bars than this would be thinner than a pixel, so evenly spaced ones stand for the rest.
MAX_BARS = 3000
# The share of the height that is left blank between clusters.
BLANK_SHARE = 0.12


def plot_silhouette(result: Silhouette, ax: Any = None) -> Any:
    """A bar for each point, sorted within its cluster, and a line at the mean."""
    names = result.partition.names
    ax = canvas.one_panel(ax, (6.4, canvas.inches_for(len(names), 4.8)))
    scored = result.codes >= 0
    codes, values = result.codes[scored], result.values[scored]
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
    canvas.top_legend(ax)
    return ax.figure


def _outlines(
    keys: NDArray[np.float64], sizes: NDArray[np.intp], blank: float
) -> tuple[list[NDArray[np.float64]], NDArray[np.intp]]:
    """A stepped polygon for each cluster that gets a bar, and those clusters."""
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
    return ax.figure
