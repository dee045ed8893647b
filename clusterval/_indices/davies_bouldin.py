"""Each cluster's overlap with its worst rival (Davies and Bouldin 1979)."""

import math
from numbers import Real
from typing import Any

from clusterval._backend import Statistics, prepare
from clusterval._indices.registry import Score
from clusterval._inputs.noise import Noise
from clusterval._runtime.threads import Runner
from clusterval.typing import NoisePolicy

# Centroids closer than this share of their clusters' scatter differ by rounding alone.
COINCIDENT = 2.0**-50
# The root of a smaller order would magnify rounding, and could underflow.
LEAST_Q = 0.1

UNDEFINED = Score(
    math.nan, "Davies-Bouldin is 0/0, since two clusters are the same repeated point; it is NaN"
)


def davies_bouldin(statistics: Statistics, q: float = 1) -> Score:
    """The mean over clusters of the largest (scatter + other's scatter) / gap between centroids."""
    if statistics.clustering.k > len(statistics.clustering.counts):  # A repeated noise singleton.
        return UNDEFINED
    scatters = statistics.scatters(q)
    rivals, gaps = statistics.moments().rivals(scatters, statistics.runner)
    both = scatters + scatters[rivals]
    if ((both == 0) & (gaps == 0)).any():
        return UNDEFINED
    if (gaps <= COINCIDENT * both).any():
        return Score(math.inf)
    return Score(float((both / gaps).mean()))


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
    X : array-like of shape (n, d)
        The points: an array, list, data frame or scipy sparse matrix. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster: a list, an array, or a pandas, polars or pyarrow column.
    q : float
        A cluster's scatter is the q-th root of the mean q-th power of the distances to its
        centroid: 1 for their mean, 2 for their root mean square, inf for the largest. At least 0.1.
    noise : {"cluster", "exclude", "singletons"}, optional
        Score noise rows as a cluster (as scikit-learn does), leave them out, or make each a
        cluster of its own. It must be given if the labels have noise.
    noise_label : optional
        The label that marks noise, if it is not -1 (or scikit-learn's -2 and -3).
    sample_weight : array-like of shape (n,), optional
        Whole counts. The result is that of repeating each row so many times.
    n_jobs : int, optional
        Threads to use. By default, every core that this process may use.
    progress : bool, optional
        Whether to show a bar. By default, on a terminal or in a notebook, after two seconds.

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
        statistics = prepare(
            "davies_bouldin", X, labels, runner, Noise(noise, noise_label), sample_weight
        )
        return davies_bouldin(statistics, float(q)).announced()
