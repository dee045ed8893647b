"""Plots of results. Each draws on `ax` or on new axes, returns the figure, and never shows it."""

from clusterval.presentation.plots.clusters import plot_silhouette, plot_stability
from clusterval.presentation.plots.curves import plot_choice, plot_gap, plot_strength
from clusterval.presentation.plots.heat_map import plot_contingency
from clusterval.presentation.plots.scores import plot_comparison, plot_structure

__all__ = [
    "plot_choice",
    "plot_comparison",
    "plot_contingency",
    "plot_gap",
    "plot_silhouette",
    "plot_stability",
    "plot_strength",
    "plot_structure",
]
