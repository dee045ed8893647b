"""The heat map of cluster profiles."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._display import canvas
from clusterval._evaluate.profiles import ClusterProfiles
from clusterval._runtime.messages import percent

# A larger result shows this many: the largest clusters, and their strongest features.
MAX_CLUSTERS, MAX_FEATURES = 60, 60
# Up to this many clusters and features, each cell shows its mean or its category.
WRITTEN_CLUSTERS, WRITTEN_FEATURES = 12, 30
# The inches across and down of a cell with text in it, and the characters that fit.
CELL_WIDTH, CELL_HEIGHT, CELL_CHARACTERS = 0.72, 0.34, 10


def plot_profiles(result: ClusterProfiles, ax: Any = None) -> Any:
    """Features by clusters, coloured by effect, with each cluster's strongest features together."""
    clusters = np.sort(np.argsort(-result.sizes, kind="stable")[:MAX_CLUSTERS])
    features = _strongest(result, clusters)
    effects = result.effects[np.ix_(clusters, features)].T
    is_written = len(clusters) <= WRITTEN_CLUSTERS and len(features) <= WRITTEN_FEATURES
    size = canvas.inches_for(len(clusters), 5.4) + 2, canvas.inches_for(len(features), 3.6) + 0.5
    if is_written:
        size = max(size[0], 3 + CELL_WIDTH * len(clusters)), 2.4 + CELL_HEIGHT * len(features)
    ax = canvas.one_panel(ax, size)
    ax.set_facecolor("0.75")  # Shows where a feature has no values.
    image = ax.imshow(
        effects, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="nearest"
    )
    ax.set(xlabel=f"cluster{canvas.coverage_text(result.coverage)}", ylabel="feature")
    canvas.name_ticks(ax.xaxis, np.arange(len(clusters)), result.names[clusters])
    canvas.name_ticks(ax.yaxis, np.arange(len(features)), result.features[features])
    ax.figure.colorbar(image, ax=ax, label="effect, against the other clusters", aspect=30)
    if is_written:
        style = {"ha": "center", "va": "center", "size": 8, **canvas.AS_TYPED}
        for i, j in np.argwhere(~np.isnan(effects)):
            color = "white" if abs(effects[i, j]) > 0.6 else "black"
            ax.text(j, i, _cell_text(result, clusters[j], features[i]), color=color, **style)
    (k, d), title = result.effects.shape, "What sets each cluster apart"
    parts = [f"the strongest {len(features)} of {d:,} features"] * (len(features) < d)
    parts += [f"the largest {len(clusters)} of {k:,} clusters"] * (len(clusters) < k)
    return canvas.titled(ax, f"{title}\n({'; '.join(parts)})" if parts else title)


def _strongest(result: ClusterProfiles, clusters: NDArray[np.intp]) -> NDArray[np.intp]:
    """Each cluster's first feature, then each one's second, and so on; grouped by cluster."""
    in_turn = result._order[clusters, :MAX_FEATURES].T.ravel()
    turns = np.sort(np.unique(in_turn, return_index=True)[1])[:MAX_FEATURES]
    return in_turn[turns[np.argsort(turns % len(clusters), kind="stable")]]


def _cell_text(result: ClusterProfiles, cluster: int, feature: int) -> str:
    mean, category = result.means[cluster, feature], result.categories[cluster, feature]
    if category is None:
        return f"{mean:,.0f}" if 100 <= abs(mean) < 1e7 else f"{mean:.3g}"
    return f"{canvas.shortened(category, CELL_CHARACTERS)}\n{percent(mean)}"
