"""Sums of squares within and between clusters, and their ratio (Calinski and Harabasz 1974)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._backend import Statistics, prepare
from clusterval._display.result import Columns, Result, Section, cell_text
from clusterval._indices.registry import Score
from clusterval._inputs.noise import Noise
from clusterval._runtime.threads import Runner
from clusterval.typing import Floats, Integers, NoisePolicy


def calinski_harabasz(statistics: Statistics) -> Score:
    """The variance between clusters over the variance within them."""
    moments, k = statistics.moments(), statistics.clustering.k
    between, within = moments.scaled_between, moments.scaled_within
    n = float(moments.counts.sum())
    if within > 0:
        return Score((between / (k - 1)) / (within / (n - k)))
    if between > 0:
        return Score(math.inf)
    return Score(math.nan, "Calinski-Harabasz is 0/0, since all the points coincide; it is NaN")


@dataclass(frozen=True, eq=False, repr=False)
class Dispersion(Result):
    """How the total sum of squares divides.

    Attributes
    ----------
    within : float
        W, the sum of squared distances from points to their centroids.
    between : float
        B, the sum over points of the squared distance from their centroid to the overall mean.
    centroids : ndarray of shape (k, d)
    sizes, names : ndarray of shape (k,)
        Each cluster's size and label, in label order.
    notes : tuple of str
        Conventions that bear on the result.
    """

    within: float
    between: float
    centroids: Floats
    sizes: Integers
    names: NDArray[Any]
    notes: tuple[str, ...]

    def _columns(self) -> Columns:
        return {"cluster": self.names, "size": self.sizes, **dict(enumerate(self.centroids.T))}

    def _sections(self) -> list[Section]:
        title = f"Dispersion: within {cell_text(self.within)}, between {cell_text(self.between)}"
        return [Section(title, {"cluster": self.names, "size": self.sizes})]


def dispersion(
    X: Any,
    labels: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Dispersion:
    """The sums of squares within and between clusters, and the centroids.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The points: an array, list, data frame or scipy sparse matrix. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster: a list, an array, or a pandas, polars or pyarrow column.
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
    Dispersion

    Examples
    --------
    >>> import clusterval as cv
    >>> result = cv.dispersion([0, 2, 10, 12], [0, 0, 1, 1])
    >>> result.within, result.between, result.centroids.tolist()
    (4.0, 100.0, [[1.0], [11.0]])
    """
    with Runner(n_jobs, progress) as runner:
        statistics = prepare(
            "calinski_harabasz", X, labels, runner, Noise(noise, noise_label), sample_weight
        )
        clustering, moments = statistics.clustering, statistics.moments()
    sizes, names = moments.counts.astype(np.int64), clustering.partition.names
    return Dispersion(
        moments.within, moments.between, moments.centroids, sizes, names, clustering.notes
    )


def calinski_harabasz_score(
    X: Any,
    labels: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> float:
    """The Calinski-Harabasz index, (B / (k - 1)) / (W / (n - k)). Larger is better.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The points: an array, list, data frame or scipy sparse matrix. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster: a list, an array, or a pandas, polars or pyarrow column.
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
        From 0 up. It is inf if every cluster is one repeated point, and NaN with a
        `ConventionWarning` if they are all the same point.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.calinski_harabasz_score([0, 2, 10, 12], [0, 0, 1, 1])
    50.0
    """
    with Runner(n_jobs, progress) as runner:
        statistics = prepare(
            "calinski_harabasz", X, labels, runner, Noise(noise, noise_label), sample_weight
        )
        return calinski_harabasz(statistics).announced()
