"""Plots of scores against k and against uniform data, and of valleys."""

from typing import Any

import numpy as np

from clusterval._display import canvas
from clusterval._display.result import cell_text
from clusterval._indices.registry import INDICES, direction_of
from clusterval._indices.separation import Separation
from clusterval._runtime.messages import percent
from clusterval._selection.gap import Gap
from clusterval._selection.k_choice import KChoice
from clusterval._selection.prediction_strength import PredictionStrength
from clusterval._selection.structure import StructureTest
from clusterval._stats.links import UNSETTLED
from clusterval.typing import Floats, Integers

# With more values of k than this, markers and caps would run together.
CROWDED = 30
MOST_VALLEYS = 9
# The criteria that are no index, and whose names do not say what is drawn.
CRITERIA = {
    "valleys": "valleys: ARI with\nthe groups that they part",
    "elbow": "elbow: share of the sum\nof squares within clusters",
}
RING = {"color": canvas.RED, "fillstyle": "none", "markersize": 11, "markeredgewidth": 2}


def plot_choice(result: KChoice, ax: Any = None) -> Any:
    """A panel for each criterion, with its pick ringed and a line at the best k."""
    panels = canvas.panels(ax, len(result.curves), (3.9, 2.9))
    for panel, name in zip(panels, result.curves, strict=True):
        pick = result.picks.get(name)
        _draw_curve(panel, result.ks, result.curves[name], result.errors.get(name), pick)
        label = f"best k = {result.best_k}"
        panel.axvline(result.best_k, color=canvas.GREY, linestyle="--", linewidth=1, label=label)
        if (least := min(report.coverage for report in result.reports.values())) < 1:
            cover = f"(clusters cover {percent(least)} of rows or more)"
            panel.set_xlabel(f"{panel.get_xlabel()}\n{cover}")
        panel.set_ylabel(axis_title(name))
        if name == "elbow" and (result.curves[name] > 0).all():
            panel.set_yscale("log")
            panel.yaxis.set_major_formatter("{x:g}")
            panel.yaxis.set_minor_formatter(_thinned_ticks)
        if np.isnan(result.curves[name]).all():
            place = {"transform": panel.transAxes, "ha": "center", "color": canvas.GREY}
            panel.text(0.5, 0.5, "none found" if name == "valleys" else "undefined", **place)
            panel.set_yticks([])
        canvas.top_legend(panel)
    return canvas.titled(panels, f"Each criterion against k: the best k is {result.best_k}")


def plot_gap(result: Gap, ax: Any = None) -> Any:
    """The gap, with a bar of one standard error each way."""
    ax = canvas.one_panel(ax, (6.4, 4.0))
    _draw_curve(ax, result.ks, result.gap, result.se, result.best_k)
    ax.set_ylabel("gap ± standard error")
    canvas.top_legend(ax)
    return canvas.titled(ax, "Gap statistic against k")


def plot_strength(result: PredictionStrength, ax: Any = None) -> Any:
    """The prediction strength, with a bar of one standard deviation each way, and the cutoff."""
    ax = canvas.one_panel(ax, (6.4, 4.0))
    _draw_curve(ax, result.ks, result.strength, result.sd, result.best_k)
    ax.axhline(result.cutoff, color=canvas.GREY, linestyle="--", label=f"cutoff {result.cutoff:g}")
    ax.set(ylabel="prediction strength ± standard deviation", ylim=(0, 1.08))
    canvas.top_legend(ax)
    return canvas.titled(ax, "Prediction strength against k")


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


def plot_separation(result: Separation, ax: Any = None) -> Any:
    """A panel for each of the least parted pairs, with its rows counted across the border."""
    if not len(result.pairs):
        raise ValueError("there is no valley to plot: that takes two clusters of several rows")
    panels = canvas.panels(ax, min(len(result.pairs), MOST_VALLEYS), (3.9, 2.9))
    for pair, panel in enumerate(panels):
        _draw_valley(panel, result, pair)
    return canvas.titled(panels, "Rows across the border, for the least parted neighbours")


def _draw_valley(ax: Any, result: Separation, pair: int) -> None:
    profile, is_apart = result.profiles[pair], result.apart[pair]
    edges, below = np.linspace(-1, 1, profile.shape[1] + 1), np.zeros(profile.shape[1])
    names, shown = [*map(canvas.shortened, result.pairs[pair]), "noise"], {}
    for side, color in enumerate([canvas.BLUE, canvas.ORANGE, canvas.GREY]):
        if side < 2 or profile[side].any():
            bars = ax.stairs(below + profile[side], edges, baseline=below, fill=True, color=color)
            shown[bars], below = names[side], below + profile[side]
    ax.set(xticks=[0], xticklabels=["border"], ylabel="rows", ylim=(0, 1.25 * max(below.max(), 1)))
    ax.locator_params(axis="y", integer=True)
    figures = f": depth {result.depth[pair]:.2f}, p = {result.pvalues[pair]:.2g}"
    figures *= not np.isnan(result.depth[pair])
    finding, color = "not proven", canvas.GREY
    if is_apart or result.depth[pair] < UNSETTLED:
        finding, color = ("apart", canvas.GREEN) if is_apart else ("not apart", canvas.RED)
    ax.set_title(f"{finding}{figures}", color=color, size="medium")
    style = {"loc": "upper center", "ncols": 3, "frameon": False, "fontsize": "small"}
    texts = ax.legend(shown, [" "] * len(shown), **style).get_texts()
    for text, name in zip(texts, shown.values(), strict=True):  # A legend hides names like "_a".
        text.set(text=name, **canvas.AS_TYPED)


def axis_title(name: str) -> str:
    """An index or criterion, and which way is better."""
    title = INDICES[name].title if name in INDICES else name
    return CRITERIA.get(name, f"{title}\n({direction_of(name)} is better)")


def _thinned_ticks(value: float, _: int) -> str:
    """Between the powers of ten on a log scale, name only the twos and the fives."""
    return f"{value:g}" if f"{value:e}"[0] in "25" else ""


def plot_structure(result: StructureTest, ax: Any = None) -> Any:
    """The clearest valley; or a histogram of the references' scores, and a line at the data's."""
    if result.box is None and (result.separation is None or not len(result.separation.pairs)):
        raise ValueError("this test has no valley to plot: it needs two clusters of several rows")
    ax = canvas.one_panel(ax, (6.4, 3.6))
    if result.separation is not None:
        _draw_valley(ax, result.separation, -1)
        return canvas.titled(ax, "Rows across the clearest border")
    ax.hist(result.null[np.isfinite(result.null)], 15, color=canvas.SKY, label="no clusters")
    label = f"the data: {cell_text(result.statistic)}, p = {result.pvalue:.3g}"
    ax.axvline(result.statistic, color=canvas.RED, linewidth=2, label=label)
    ax.set_xlabel(f"{INDICES[result.index].title} ({INDICES[result.index].direction} is better)")
    ax.set_ylabel("references")
    ax.locator_params(axis="y", integer=True)
    canvas.top_legend(ax)
    return canvas.titled(ax, "The data against uniform references")
