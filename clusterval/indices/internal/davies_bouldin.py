"""Each cluster's overlap with its worst rival (Davies and Bouldin 1979)."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.indices.internal.routing import check_geometry
from clusterval.indices.parameters import documented
from clusterval.indices.score import Score
from clusterval.inputs.noise import Noise, NoisePolicy
from clusterval.runtime.runner import Runner
from clusterval.statistics.geometry import Geometry
from clusterval.statistics.moments import Moments
from clusterval.statistics.rivals import find_rivals

# Centroids closer than this share of their clusters' scatter differ by rounding alone.
COINCIDENT = 2.0**-50
# The root of a smaller order would magnify rounding, and could underflow.
LEAST_Q = 0.1

UNDEFINED = Score(
    math.nan, "Davies-Bouldin is 0/0, since two clusters are the same repeated point; it is NaN"
)


def davies_bouldin(moments: Moments, scatters: NDArray[np.float64], runner: Runner) -> Score:
    """The mean over clusters of the largest (scatter + other's scatter) / gap between centroids."""
    rivals, gaps = find_rivals(moments, scatters, runner)
    both = scatters + scatters[rivals]
    if ((both == 0) & (gaps == 0)).any():
        return UNDEFINED
    if (gaps <= COINCIDENT * both).any():
        return Score(math.inf)
    return Score(float((both / gaps).mean()))


def davies_bouldin_of(geometry: Geometry, q: float = 1) -> Score:
    """The index of a checked clustering."""
    if geometry.clustering.k > len(geometry.clustering.counts):  # A repeated noise singleton.
        return UNDEFINED
    return davies_bouldin(geometry.moments(), geometry.scatters(q), geometry.runner)


@documented
def davies_bouldin_score(
    X: Any,
    labels: Any,
    *,
    q: float = 1,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> float:
    """The Davies-Bouldin index: how much clusters overlap their worst rivals. Smaller is better.

    Parameters
    ----------
    {data}
    q : float
        A cluster's scatter is the q-th root of the mean q-th power of the distances to its
        centroid: 1 for their mean, 2 for their root mean square, inf for the largest. At least 0.1.
    {noise_rows}
    {sample_weight}
    {n_jobs}
    {progress}

    Returns
    -------
    float
        From 0 up. It is inf if two centroids coincide, and NaN with a `ConventionWarning` if
        neither of those clusters has any spread.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.davies_bouldin_score([0, 2, 10, 12], [0, 0, 1, 1])
    0.2
    """
    if not isinstance(q, Real) or not float(q) >= LEAST_Q:
        raise ValueError(f"q must be a number of at least {LEAST_Q}, not {q!r}")
    with Runner(n_jobs, progress) as runner:
        geometry = check_geometry(X, labels, runner, Noise(noise, noise_label), sample_weight)
        return davies_bouldin_of(geometry, float(q)).announced()
