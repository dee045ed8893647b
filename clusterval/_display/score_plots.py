"""Plots of scores: against k, across labelings, and against data with no clusters."""

from typing import Any

import numpy as np

from clusterval._display import canvas
from clusterval._display.result import cell_text
from clusterval._evaluate.compare import Comparison
from clusterval._indices.registry import INDICES
from clusterval._runtime.messages import percent
from clusterval._selection.choose_k import KChoice
from clusterval._selection.gap import Gap
from clusterval._selection.prediction_strength import PredictionStrength
from clusterval._selection.structure import StructureTest
from clusterval.typing import Floats, Integers

# With more values of k than this, markers and caps would run together.
CROWDED = 30
RING = {"color": canvas.RED, "fillstyle": "none", "markersize": 11, "markeredgewidth": 2}


def plot_choice(result: KChoice, ax: Any = None) -> Any:
    """A panel for each criterion, with its pick ringed and a line at the best k."""
    count = len(result.curves)
    for panel, name in zip(canvas.panels(ax, count, (3.9, 2.9)), result.curves, strict=True):
        pick = result.picks.get(name)
        _draw_curve(panel, result.ks, result.curves[name], result.errors.get(name), pick)
        label = f"best k = {result.best_k}"
        panel.axvline(result.best_k, color=canvas.GREY, linestyle="--", linewidth=1, label=label)
        title = INDICES[name].title if name in INDICES else name
        better = INDICES[name].direction if name in INDICES else "higher"
        if (least := min(report.coverage for report in result.reports.values())) < 1:
            cover = f"(clusters cover {percent(least)} of rows or more)"
            panel.set_xlabel(f"{panel.get_xlabel()}\n{cover}")
        panel.set_ylabel(f"{title}\n({better} is better)")
        canvas.top_legend(panel)
    return panel.figure


def plot_gap(result: Gap, ax: Any = None) -> Any:
    """The gap, with a bar of one standard error each way."""
    ax = canvas.one_panel(ax, (6.4, 4.0))
    _draw_curve(ax, result.ks, result.gap, result.se, result.best_k)
    ax.set_ylabel("gap ± standard error")
    canvas.top_legend(ax)
    return ax.figure


def plot_strength(result: PredictionStrength, ax: Any = None) -> Any:
    """The prediction strength, with a bar of one standard deviation each way, and the cutoff."""
    ax = canvas.one_panel(ax, (6.4, 4.0))
    _draw_curve(ax, result.ks, result.strength, result.sd, result.best_k)
    ax.axhline(result.cutoff, color=canvas.GREY, linestyle="--", label=f"cutoff {result.cutoff:g}")
    ax.set(ylabel="prediction strength ± standard deviation", ylim=(0, 1.08))
    canvas.top_legend(ax)
    return ax.figure


def _draw_curve(
    ax: Any, ks: Integers, values: Floats, errors: Floats | None, pick: int | None
) -> None:
    values, roomy = np.where(np.isfinite(values), values, np.nan), len(ks) <= CROWDED
    style = {"color": canvas.BLUE, "ecolor": canvas.SKY, "markersize": 4 if roomy else 1.5}
    ax.errorbar(ks, values, errors, marker="o", capsize=3 * roomy, **style)
    if pick is not None:
        at = ks == pick
        ax.plot(ks[at], values[at], "o", label=f"picks {pick}", zorder=3, **RING)
    ax.margins(y=0.1)
    ax.update_datalim([(ks[0], 0), (ks[-1], 0)], updatey=False)
    ax.set_xlabel("number of clusters, k")
    ax.locator_params(axis="x", integer=True, nbins=10 if ks[-1] < 100 else 6, steps=[1, 2, 5, 10])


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
        panel.plot(scores[leads], positions[leads], "o", **RING)
        place = {"transform": panel.get_yaxis_transform(), "va": "center"}
        for row in np.flatnonzero(~np.isfinite(scores)):
            panel.text(0.5, row, str(scores[row]), color=canvas.GREY, ha="center", **place)
        if INDICES[index].kind == "internal":
            for row, report in zip(positions, result.reports.values(), strict=True):
                panel.text(1, row, canvas.coverage_text(report.coverage), size="x-small", **place)
        panel.set_xlabel(f"{INDICES[index].title}\n({INDICES[index].direction} is better)")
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
    ax.set_xlabel(f"{INDICES[result.index].title} ({INDICES[result.index].direction} is better)")
    ax.set_ylabel("references")
    ax.locator_params(axis="y", integer=True)
    canvas.top_legend(ax)
    return ax.figure
