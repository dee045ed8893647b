"""Each cluster's overlap with its worst rival (Davies and Bouldin 1979)."""

import math
from numbers import Real
from typing import Any

from clusterval._backend import Statistics, prepare
from clusterval._indices.registry import Score
from clusterval._inputs.entry import entry_point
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
    """Each cluster's largest (its scatter + another's) / distance of their centroids, averaged."""
    if statistics.clustering.k > len(statistics.clustering.counts):
        return UNDEFINED  # A weighted noise row is several singletons at one point.
    scatters = statistics.scatters(q)
    rivals, distances = statistics.moments().rivals(scatters, statistics.runner)
    both = scatters + scatters[rivals]
    if ((both == 0) & (distances == 0)).any():
        return UNDEFINED
    if (distances <= COINCIDENT * both).any():
        return Score(math.inf)
    return Score(float((both / distances).mean()))


@entry_point
def davies_bouldin_score(
    X: Any,
    labels: Any,
    *,
    q: float = 1,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> float:
    """The Davies-Bouldin index: each cluster's worst overlap, averaged. Smaller is better.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d)
        The points. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster, or the name of a column of an AnnData's `obs`.
    q : float
        A cluster's scatter is the q-th root of the mean q-th power of the distances to its
        centroid: 1 for their mean, 2 for their root mean square, inf for the largest. At least 0.1.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to score noise rows, which you must say if there are any, and their label if not -1.
    sample_weight : array-like of shape (n,), optional
        Whole counts. The result is that of repeating each row so many times.
    use_rep : str, optional
        For an AnnData: "X", "raw", or a key of `obsm` or `layers` (default: "X_pca", or else "X").
    n_jobs, progress : int and bool, optional
        Threads to use (default: all cores), and whether to show a bar (default: after two seconds).

    Returns
    -------
    float
        From 0 up. It is inf if two centroids coincide, and NaN with a `ConventionWarning` if
        neither of those clusters has any spread.

    References
    ----------
    Davies and Bouldin (1979). IEEE Trans. Pattern Analysis and Machine Intelligence 1, 224-227.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.davies_bouldin_score([0, 2, 10, 12], [0, 0, 1, 1])
    0.2
    """
    if not isinstance(q, Real) or not float(q) >= LEAST_Q:
        raise ValueError(f"q must be a number of at least {LEAST_Q}, not {q!r}")
    with Runner(n_jobs, progress) as runner:
        rule = Noise(noise, noise_label)
        statistics = prepare("davies_bouldin", X, labels, runner, rule, sample_weight)
        return davies_bouldin(statistics, float(q)).announced()
