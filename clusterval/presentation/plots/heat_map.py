"""The contingency table as a heat map, with matched groups on its diagonal."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.indices.external.crosstab import Contingency
from clusterval.presentation.plots import canvas
from clusterval.statistics.assignment import best_assignment

# A larger table shows this many of its largest groups a side.
MAX_GROUPS = 200
# Up to this many groups a side, each cell shows its count.
MAX_COUNTED = 12


def plot_contingency(table: Contingency, ax: Any = None) -> Any:
    """Classes by clusters, shaded by each cell's share of its class."""
    rows, columns = _matched_order(table)
    counts = _block(table, rows, columns)
    shares = counts / table.class_sizes[rows, None].astype(float)
    size = canvas.inches_for(len(columns), 5.4) + 1, canvas.inches_for(len(rows), 4.8)
    ax = canvas.one_panel(ax, size)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    ax.set(xlabel="cluster", ylabel="class")
    canvas.name_ticks(ax.xaxis, np.arange(len(columns)), table.cluster_names[columns])
    canvas.name_ticks(ax.yaxis, np.arange(len(rows)), table.class_names[rows])
    ax.figure.colorbar(image, ax=ax, label="share of the class", aspect=30, fraction=0.05)
    if max(counts.shape) <= MAX_COUNTED:
        font = min(canvas.LARGEST_FONT, 440 / len(columns) / len(f"{counts.max():.0f}"))
        for i, j in zip(*counts.nonzero(), strict=True):
            color = "white" if shares[i, j] > 0.6 else "black"
            ax.text(j, i, f"{counts[i, j]:.0f}", ha="center", va="center", color=color, size=font)
    if counts.shape != table.shape:
        shown = f"{len(rows)} of {table.shape[0]:,} classes"
        ax.set_title(f"The largest {shown}, and {len(columns)} of {table.shape[1]:,} clusters")
    return ax.figure


def _matched_order(table: Contingency) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The classes and clusters to show: matched pairs first, then the rest from the largest."""
    cells = best_assignment(table)
    partner = np.full(table.shape[0], -1)
    partner[table.rows[cells]] = table.columns[cells]
    rows = np.sort(np.argsort(-table.class_sizes, kind="stable")[:MAX_GROUPS])
    rows = rows[np.argsort(partner[rows] < 0, kind="stable")]
    matched = partner[rows][partner[rows] >= 0]
    by_size = np.argsort(-table.cluster_sizes, kind="stable")
    return rows, np.append(matched, by_size[~np.isin(by_size, matched)])[:MAX_GROUPS]


def _block(
    table: Contingency, rows: NDArray[np.intp], columns: NDArray[np.intp]
) -> NDArray[np.float64]:
    # Groups that are not shown all land in a spare last row and column.
    row_places, column_places = (np.full(side, -1) for side in table.shape)
    row_places[rows], column_places[columns] = np.arange(len(rows)), np.arange(len(columns))
    block = np.zeros((len(rows) + 1, len(columns) + 1))
    block[row_places[table.rows], column_places[table.columns]] = table.counts
    return block[:-1, :-1]
