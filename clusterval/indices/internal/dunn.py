"""The narrowest gap between clusters over the widest cluster (Dunn 1974)."""

import math
from typing import Any

import numpy as np

from clusterval.indices.parameters import documented
from clusterval.indices.score import Score
from clusterval.inputs.clustering import check_clustering
from clusterval.inputs.noise import Noise, NoisePolicy
from clusterval.runtime.runner import Runner
from clusterval.statistics.extremes.diameters import largest_diameter
from clusterval.statistics.extremes.gauge import SQUARED_FAMILY, gauge_for
from clusterval.statistics.extremes.separations import separations
from clusterval.statistics.geometry import Geometry

METRICS = (*SQUARED_FAMILY, "manhattan", "chebyshev", "minkowski", "hamming")


def dunn(separation: float, diameter: float) -> Score:
    """The least distance between clusters over the largest distance within one."""
    if diameter > 0:
        return Score(separation / diameter)
    if separation > 0:
        return Score(math.inf)
    return Score(
        math.nan, "Dunn is 0/0, since no cluster has any spread and two coincide; it is NaN"
    )


def dunn_of(geometry: Geometry) -> Score:
    """The index of a checked clustering."""
    gauge, clustering = gauge_for(geometry, "Dunn", METRICS), geometry.clustering
    partition, members, runner = clustering.partition, geometry.members, geometry.runner
    diameter = largest_diameter(gauge, partition, members, runner)
    separation = 0.0  # That of a noise singleton from its own repeats.
    if clustering.k == len(clustering.counts):
        separation = separations(gauge, partition.codes, members, runner, overall=True)[0]
    return dunn(*gauge.distances(np.array([separation, diameter])).tolist())


@documented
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
    {data}
    metric : str
        "euclidean", "sqeuclidean", "cosine" or "correlation", which skip most pairs; or
        "manhattan", "chebyshev", "minkowski" or "hamming", which measure them all.
    {noise_rows}
    {n_jobs}
    {progress}
    {options}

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
        clustering = check_clustering(
            X, labels, runner, Noise(noise, noise_label), None, metric, kwds
        )
        return dunn_of(Geometry(clustering, runner)).announced()
