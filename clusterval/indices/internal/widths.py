"""The silhouette's formula (Rousseeuw 1987), and its means."""

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.clustering import Clustering
from clusterval.statistics.distances.nearness import Nearness

Floats = NDArray[np.float64]

# Rows at a time, so that the temporaries stay in the cache.
CHUNK = 1 << 13


def without_self(sizes: Floats) -> Floats:
    """For each cluster, what turns a mean distance to all of it into a, the mean to the others."""
    return sizes / np.maximum(sizes - 1, 1)


def widths(
    own: Floats, nearest: Floats, codes: NDArray[np.int32], sizes: Floats, tie: float
) -> Floats:
    """(b - a) / max(a, b) for each point; 0 if it is alone in its cluster, or if a = b."""
    values, factors = np.zeros(len(codes)), without_self(sizes)
    for start in range(0, len(codes), CHUNK):
        rows = slice(start, start + CHUNK)
        factor = factors.take(codes[rows])
        a, b = own[rows] * factor, nearest[rows]
        difference, larger = b - a, np.maximum(a, b)
        defined = (factor > 1) & (np.abs(difference) > tie * larger)
        np.divide(difference, larger, out=values[rows], where=defined)
    return values


def a_and_b(found: Nearness, codes: NDArray[np.int32], sizes: Floats) -> tuple[Floats, Floats]:
    """Both mean distances in the user's units, and NaN for rows left out. Uses up `found`."""
    a, b = found.own * without_self(sizes).take(codes), found.nearest
    for distances in a, b:
        distances[codes < 0] = np.nan
        for scale in found.scales:
            with np.errstate(over="ignore", under="ignore"):
                distances /= scale
    return a, b


def widths_at(clustering: Clustering, found: Nearness, rows: NDArray[np.int64] | slice) -> Floats:
    """The silhouettes of some rows that were measured."""
    codes = clustering.partition.codes[rows]
    return widths(found.own[rows], found.nearest[rows], codes, clustering.sizes, found.tie)


def mean_width(clustering: Clustering, values: Floats) -> float:
    """The mean over points, given the silhouettes of the clustering's `scored` rows."""
    if clustering.weights is not None:
        values = values * clustering.weights[clustering.scored]
    return float(values.sum()) / clustering.total
