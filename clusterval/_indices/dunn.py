"""The narrowest gap between clusters over the widest cluster (Dunn 1974)."""

import math
from typing import Any

import numpy as np

from clusterval._backend import prepare
from clusterval._indices.registry import Score
from clusterval._inputs.noise import Noise
from clusterval._runtime.threads import Runner
from clusterval._stats.clusters import ClusterStatistics
from clusterval._stats.extremes import KernelMetric, largest_diameter, separations
from clusterval.typing import NoisePolicy


def dunn(statistics: ClusterStatistics) -> Score:
    """The least distance between clusters over the largest distance within one."""
    metric, clustering, runner = (
        KernelMetric.of(statistics),
        statistics.clustering,
        statistics.runner,
    )
    partition, members = clustering.partition, statistics.members
    least = 0.0  # That of a noise singleton from its own repeats.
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


def dunn_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwds: Any,
) -> float:
    """The Dunn index: the least distance between clusters over the largest diameter.

    Larger is better. Two pairs of points decide it, so one outlier can too.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The points: an array, list, data frame or scipy sparse matrix. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster: a list, an array, or a pandas, polars or pyarrow column.
    metric : str
        "euclidean", "sqeuclidean", "cosine" or "correlation", which skip most pairs; or
        "manhattan", "chebyshev", "minkowski" or "hamming", which measure them all.
    noise : {"cluster", "exclude", "singletons"}, optional
        Score noise rows as a cluster (as scikit-learn does), leave them out, or make each a
        cluster of its own. It must be given if the labels have noise.
    noise_label : optional
        The label that marks noise, if it is not -1 (or scikit-learn's -2 and -3).
    n_jobs : int, optional
        Threads to use. By default, every core that this process may use.
    progress : bool, optional
        Whether to show a bar. By default, on a terminal or in a notebook, after two seconds.
    **kwds
        Options of the distance, such as `p` for "minkowski".

    Returns
    -------
    float
        From 0 up. It is inf if every cluster is one repeated point, and NaN with a
        `ConventionWarning` if two of those are the same point.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.dunn_score([0, 2, 10, 12], [0, 0, 1, 1])
    4.0
    """
    with Runner(n_jobs, progress) as runner:
        statistics = prepare(
            "dunn", X, labels, runner, Noise(noise, noise_label), None, metric, kwds
        )
        return dunn(statistics).announced()
