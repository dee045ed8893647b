"""The narrowest gap between clusters over the widest cluster (Dunn 1974)."""

import math
from typing import Any

import numpy as np

from clusterval._backend import prepare
from clusterval._indices.registry import Score
from clusterval._inputs.entry import entry_point
from clusterval._inputs.noise import Noise
from clusterval._runtime.threads import Runner
from clusterval._stats.clusters import ClusterStatistics
from clusterval._stats.extremes import KernelMetric, largest_diameter, separations
from clusterval.typing import NoisePolicy


def dunn(statistics: ClusterStatistics) -> Score:
    """The least distance between clusters over the largest distance within one."""
    metric, clustering = KernelMetric.of(statistics), statistics.clustering
    partition, members, runner = clustering.partition, statistics.members, statistics.runner
    least = 0.0  # If a weighted noise row is several singletons, they are at one point.
    if clustering.k == len(clustering.counts):
        least = separations(metric, partition.codes, members, runner, overall=True)[0]
    widest = largest_diameter(metric, partition, members, runner)
    separation, diameter = metric.distances(np.array([least, widest])).tolist()
    if diameter > 0:
        return Score(separation / diameter)
    if separation > 0:
        return Score(math.inf)
    return Score(
        math.nan, "Dunn is 0/0, since no cluster has any spread and two coincide; it is NaN"
    )


@entry_point
def dunn_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwds: Any,
) -> float:
    """The Dunn index: the least distance between clusters over the largest diameter.

    Larger is better. Only two pairs of points decide it, so one outlier can change it completely.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d)
        The points. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster, or the name of a column of an AnnData's `obs`.
    metric : str
        "euclidean", "sqeuclidean", "cosine" or "correlation", which skip most pairs;
        "manhattan", "chebyshev", "minkowski" or "hamming", which measure them all; or
        "precomputed" if X holds distances.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to score noise rows, which you must say if there are any, and their label if not -1.
    use_rep : str, optional
        For an AnnData: "X", "raw", or a key of `obsm` or `layers` (default: "X_pca", or else "X").
    n_jobs, progress : int and bool, optional
        Threads to use (default: all cores), and whether to show a bar (default: after two seconds).
    **kwds
        Options of the distance, such as `p` for "minkowski".

    Returns
    -------
    float
        From 0 up. It is inf if every cluster is one repeated point, and NaN with a
        `ConventionWarning` if two of those are the same point.

    References
    ----------
    Dunn (1974). Journal of Cybernetics 4, 95-104.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.dunn_score([0, 2, 10, 12], [0, 0, 1, 1])
    4.0
    """
    with Runner(n_jobs, progress) as runner:
        rule = Noise(noise, noise_label)
        return dunn(prepare("dunn", X, labels, runner, rule, None, metric, kwds)).announced()
