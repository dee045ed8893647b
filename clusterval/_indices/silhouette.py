"""The silhouette (Rousseeuw 1987): how much nearer a point is to its own cluster than to the next.

The formula is here. The mean distances that it reads come from `_stats/distances`.
"""

from numbers import Integral
from typing import Any

import numpy as np

from clusterval._backend import Statistics, prepare
from clusterval._indices.registry import Score
from clusterval._indices.silhouette_result import Silhouette
from clusterval._inputs.noise import Noise
from clusterval._runtime.threads import Runner
from clusterval._stats.distances.means import MeanDistances
from clusterval._stats.row_scores import without_self
from clusterval.typing import Codes, Floats, Metric, NoisePolicy

# Rows at a time, so that the temporaries stay in the cache.
CHUNK = 1 << 13


def silhouette_widths(means: MeanDistances, codes: Codes, sizes: Floats) -> Floats:
    """(b - a) / max(a, b) for each row; 0 if it is alone in its cluster, or if a = b.

    `codes` gives each row's cluster, and `sizes` each cluster's number of rows.
    """
    widths, factors = np.zeros(len(codes)), without_self(sizes)
    for start in range(0, len(codes), CHUNK):
        rows = slice(start, start + CHUNK)
        factor = factors.take(codes[rows])
        a, b = means.own[rows] * factor, means.nearest[rows]
        difference, larger = b - a, np.maximum(a, b)
        defined = (factor > 1) & (np.abs(difference) > means.tie * larger)
        np.divide(difference, larger, out=widths[rows], where=defined)
    return widths


def silhouette_of(statistics: Statistics) -> Silhouette:
    """The silhouette of every point of a checked clustering."""
    clustering, rows = statistics.clustering, statistics.score_rows(silhouette_widths)
    notes = clustering.notes
    if alone := int(clustering.counts[clustering.sizes == 1].sum()):
        notes += (f"points alone in their cluster have silhouette 0 ({alone:,} here)",)
    names, k = clustering.partition.names, clustering.k
    return Silhouette(rows.mean, clustering.coverage, notes, rows, names, k)


def silhouette_in_report(statistics: Statistics) -> Score:
    """The mean, with the values of the points for the report to keep."""
    result = silhouette_of(statistics)
    return Score(result.score, parts={"silhouette": result})


def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: Metric = "euclidean",
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwds: Any,
) -> Silhouette:
    """The exact silhouette of every point, with a summary of each cluster.

    A point's silhouette is (b - a) / max(a, b), where a is its mean distance to the rest of its
    cluster and b its mean distance to the nearest other. It runs from -1 to 1; larger is better.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The points: an array, list, data frame or scipy sparse matrix. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster: a list, an array, or a pandas, polars or pyarrow column.
    metric : str or callable
        The distance: any name that scikit-learn's silhouette takes, or a function of two rows.
        With "precomputed", X is a square or condensed matrix of distances.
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
    **kwds
        Options of the distance, such as `p` for "minkowski".

    Returns
    -------
    Silhouette

    Examples
    --------
    >>> import clusterval as cv
    >>> result = cv.silhouette([1, 2, 8, 9, 12], ["low", "low", "high", "high", "high"])
    >>> result.values.round(2).tolist()
    [0.88, 0.87, 0.62, 0.73, 0.67]
    >>> result.neighbor.tolist()
    ['high', 'high', 'low', 'low', 'low']
    """
    with Runner(n_jobs, progress) as runner:
        return silhouette_of(
            prepare(
                "silhouette",
                X,
                labels,
                runner,
                Noise(noise, noise_label),
                sample_weight,
                metric,
                kwds,
            )
        )


def silhouette_samples(
    X: Any,
    labels: Any,
    *,
    metric: Metric = "euclidean",
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwds: Any,
) -> Floats:
    """The exact silhouette of each point.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The points: an array, list, data frame or scipy sparse matrix. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster: a list, an array, or a pandas, polars or pyarrow column.
    metric : str or callable
        The distance: any name that scikit-learn's silhouette takes, or a function of two rows.
        With "precomputed", X is a square or condensed matrix of distances.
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
    **kwds
        Options of the distance, such as `p` for "minkowski".

    Returns
    -------
    ndarray of shape (n,)
        From -1 to 1; 0 for a point alone in its cluster, and NaN for a row that was left out.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.silhouette_samples([0, 1, 5], [0, 0, 1]).round(2).tolist()
    [0.8, 0.75, 0.0]
    """
    with Runner(n_jobs, progress) as runner:
        rule = Noise(noise, noise_label)
        statistics = prepare("silhouette", X, labels, runner, rule, sample_weight, metric, kwds)
        return silhouette_of(statistics).values


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Metric = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwds: Any,
) -> float:
    """The mean silhouette, from -1 to 1. Larger is better.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The points: an array, list, data frame or scipy sparse matrix. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster: a list, an array, or a pandas, polars or pyarrow column.
    metric : str or callable
        The distance: any name that scikit-learn's silhouette takes, or a function of two rows.
        With "precomputed", X is a square or condensed matrix of distances.
    sample_size : int, optional
        Average over this many random rows. Each is still measured against all the points, so
        the mean is unbiased. `estimate_silhouette` is more precise, and gives an interval.
    random_state : int, RandomState or Generator, optional
        Draws those rows.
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
    **kwds
        Options of the distance, such as `p` for "minkowski".

    Returns
    -------
    float

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.silhouette_score([[0, 0], [0, 1], [4, 0], [4, 1]], [0, 0, 1, 1]), 4)
    0.7538
    """
    if sample_size is not None and (not isinstance(sample_size, Integral) or sample_size < 1):
        raise ValueError(f"sample_size must be a whole number above 0, not {sample_size!r}")
    with Runner(n_jobs, progress) as runner:
        statistics = prepare(
            "silhouette", X, labels, runner, Noise(noise, noise_label), sample_weight, metric, kwds
        )
        if sample_size is None or sample_size >= statistics.clustering.total:
            return statistics.mean_score(silhouette_widths)
        if random_state is None or isinstance(random_state, np.random.RandomState):
            # As in scikit-learn, None draws on the state that numpy.random.seed sets.
            random_state = (random_state or np.random).randint(2**31, size=4)
        n, rng = int(statistics.clustering.total), np.random.default_rng(random_state)
        return statistics.mean_score(silhouette_widths, rng.choice(n, sample_size, replace=False))
