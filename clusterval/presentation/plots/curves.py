"""Criteria against k."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.indices.table import INDICES
from clusterval.presentation.plots import canvas
from clusterval.runtime.results import percent
from clusterval.selection.choice import KChoice
from clusterval.selection.gap import Gap
from clusterval.selection.report import direction
from clusterval.selection.strength import PredictionStrength

# With more values of k than this, markers and caps would run together.
CROWDED = 30


def plot_choice(result: KChoice, ax: Any = None) -> Any:
    """A panel for each criterion, with its pick ringed and a line at the best k."""
    count = len(result.curves)
    for panel, name in zip(canvas.panels(ax, count, (3.9, 2.9)), result.curves, strict=True):
        pick = result.picks.get(name)
        _draw_curve(panel, result.ks, result.curves[name], result.errors.get(name), pick)
        label = f"best k = {result.best_k}"
        panel.axvline(result.best_k, color=canvas.GREY, linestyle="--", linewidth=1, label=label)
        title = INDICES[name].title if name in INDICES else name
        better = direction(name) if name in INDICES else "higher"
        if (least := min(report.coverage for report in result.reports.values())) < 1:
            panel.set_xlabel(
                f"{panel.get_xlabel()}\n(clusters cover {percent(least)} of rows or more)"
            )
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
    ax: Any,
    ks: NDArray[np.int64],
    values: NDArray[np.float64],
    errors: NDArray[np.float64] | None,
    pick: int | None,
) -> None:
    values, roomy = np.where(np.isfinite(values), values, np.nan), len(ks) <= CROWDED
    style = {"color": canvas.BLUE, "ecolor": canvas.SKY, "markersize": 4 if roomy else 1.5}
    ax.errorbar(ks, values, errors, marker="o", capsize=3 * roomy, **style)
    if pick is not None:
        at = ks == pick
        ring = {"color": canvas.RED, "fillstyle": "none", "markersize": 11, "markeredgewidth": 2}
        ax.plot(ks[at], values[at], "o", label=f"picks {pick}", zorder=3, **ring)
    ax.margins(y=0.1)
    ax.update_datalim([(ks[0], 0), (ks[-1], 0)], updatey=False)
    ax.set_xlabel("number of clusters, k")
    ax.locator_params(axis="x", integer=True, nbins=10 if ks[-1] < 100 else 6, steps=[1, 2, 5, 10])
