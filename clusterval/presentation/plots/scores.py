"""Scores side by side: of several labelings, or of the data and its references."""

from typing import Any

import numpy as np

from clusterval.indices.table import INDICES
from clusterval.presentation.plots import canvas
from clusterval.runtime.results import cell_text
from clusterval.selection.comparison import Comparison
from clusterval.selection.report import direction
from clusterval.selection.structure import StructureTest


def plot_comparison(result: Comparison, ax: Any = None) -> Any:
    """A panel for each index, with a point for each labeling and the leaders ringed."""
    if not result.ranks:
        raise ValueError("this comparison has no scores to plot: it had neither X nor a reference")
    names = list(result.reports)
    positions = np.arange(len(names))
    size = 3.6, canvas.inches_for(len(names), 2.8)
    for panel, index in zip(canvas.panels(ax, len(result.ranks), size), result.ranks, strict=True):
        scores = np.array([report.scores[index] for report in result.reports.values()])
        leads = np.array([rank == 1 for rank in result.ranks[index].values()])
        panel.plot(scores, positions, "o", color=canvas.BLUE, markersize=5)
        ring = {"color": canvas.RED, "fillstyle": "none", "markersize": 11, "markeredgewidth": 2}
        panel.plot(scores[leads], positions[leads], "o", **ring)
        for row in np.flatnonzero(~np.isfinite(scores)):
            place = {"transform": panel.get_yaxis_transform(), "ha": "center", "va": "center"}
            panel.text(0.5, row, str(scores[row]), color=canvas.GREY, **place)
        for row, report in zip(positions, result.reports.values(), strict=True):
            if INDICES[index].kind == "internal":
                place = {
                    "transform": panel.get_yaxis_transform(),
                    "va": "center",
                    "size": "x-small",
                }
                panel.text(1, row, canvas.coverage_text(report.coverage), **place)
        panel.set_xlabel(f"{INDICES[index].title}\n({direction(index)} is better)")
        panel.set_ylim(len(names) - 0.4, -0.6)
        panel.margins(x=0.1)
        canvas.name_ticks(panel.yaxis, positions, names)
        panel.grid(axis="y", alpha=0.25)
    return panel.figure


def plot_structure(result: StructureTest, ax: Any = None) -> Any:
    """A histogram of the references' scores, and a line at the data's."""
    ax = canvas.one_panel(ax, (6.4, 3.6))
    ax.hist(result.null[np.isfinite(result.null)], 15, color=canvas.SKY, label="no clusters")
    label = f"the data: {cell_text(result.statistic)}, p = {result.pvalue:.3g}"
    ax.axvline(result.statistic, color=canvas.RED, linewidth=2, label=label)
    ax.set_xlabel(f"{INDICES[result.index].title} ({direction(result.index)} is better)")
    ax.set_ylabel("references")
    ax.locator_params(axis="y", integer=True)
    canvas.top_legend(ax)
    return ax.figure
