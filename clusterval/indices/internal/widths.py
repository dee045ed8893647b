"""The silhouette's formula (Rousseeuw 1987), and its means."""

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.clustering import Clustering
from clusterval.statistics.distances.nearness import Nearness

Floats = NDArray[np.float64]


def mean_to_others(own: Floats, counts: Floats) -> Floats:
    """a: a point's mean distance to its own cluster, with the point itself taken out."""
    return own * (counts / np.maximum(counts - 1, 1))


def widths(own: Floats, nearest: Floats, counts: Floats, tie: float) -> Floats:
    """(b - a) / max(a, b) for points in clusters of `counts`; 0 if alone there, or if a = b."""
    a, b = mean_to_others(own, counts), nearest
    difference, larger = b - a, np.maximum(a, b)
    defined = (counts > 1) & (np.abs(difference) > tie * larger)
    return np.divide(difference, larger, out=np.zeros(len(a)), where=defined)


def widths_at(clustering: Clustering, found: Nearness, rows: NDArray[np.int64] | slice) -> Floats:
    """The silhouettes of some rows that were measured."""
    counts = clustering.sizes.take(clustering.partition.codes[rows])
    return widths(found.own[rows], found.nearest[rows], counts, found.tie)


def mean_width(clustering: Clustering, values: Floats) -> float:
    """The mean over points, given the silhouettes of the clustering's `scored` rows."""
    if clustering.weights is not None:
        values = values * clustering.weights[clustering.scored]
    return float(values.sum()) / clustering.total
