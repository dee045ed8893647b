"""Sums of squares within and between clusters, and their ratio (Calinski and Harabasz 1974)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._backend import Statistics, prepare
from clusterval._display.result import Columns, Result, Section, cell_text
from clusterval._indices.registry import Score
from clusterval._inputs.entry import entry_point
from clusterval._inputs.noise import Noise
from clusterval._runtime.threads import Runner
from clusterval.typing import Floats, Integers, NoisePolicy


def calinski_harabasz(statistics: Statistics, *, is_alone: bool = False) -> Score:
    """The variance between clusters over the variance within them.

    Unless it `is_alone`, the same pass over X finds the moments that other indices will need.
    """
    moments, k = statistics.moments(squares_only=is_alone), statistics.clustering.k
    between, within = moments.scaled_between, moments.scaled_within
    n = float(moments.counts.sum())
    if within > 0:
        return Score((between / (k - 1)) / (within / (n - k)))
    if between > 0:
        return Score(math.inf)
    return Score(math.nan, "Calinski-Harabasz is 0/0, since all the points coincide; it is NaN")


@dataclass(frozen=True, eq=False, repr=False)
class Dispersion(Result):
    """The total sum of squares, split into its parts within and between the clusters.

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

    _title = "Spread within and between clusters"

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


@entry_point
def dispersion(
    X: Any,
    labels: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Dispersion:
    """The sums of squares within and between clusters, and the centroids.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d)
        The points. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster, or the name of a column of an AnnData's `obs`.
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
    Dispersion

    Examples
    --------
    >>> import clusterval as cv
    >>> result = cv.dispersion([0, 2, 10, 12], [0, 0, 1, 1])
    >>> result.within, result.between, result.centroids.tolist()
    (4.0, 100.0, [[1.0], [11.0]])
    """
    with Runner(n_jobs, progress) as runner:
        rule = Noise(noise, noise_label)
        statistics = prepare("calinski_harabasz", X, labels, runner, rule, sample_weight)
        clustering, moments = statistics.clustering, statistics.moments(squares_only=True)
    sizes, names = moments.counts.astype(np.int64), clustering.partition.names
    return Dispersion(
        moments.within, moments.between, moments.centroids, sizes, names, clustering.notes
    )


@entry_point
def calinski_harabasz_score(
    X: Any,
    labels: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> float:
    """The Calinski-Harabasz index, (B / (k - 1)) / (W / (n - k)). Larger is better.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d)
        The points. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster, or the name of a column of an AnnData's `obs`.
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
        From 0 up. It is inf if every cluster is one repeated point, and NaN with a
        `ConventionWarning` if they are all the same point.

    See Also
    --------
    dispersion : B and W, the sums of squares between and within the k clusters.

    References
    ----------
    Calinski and Harabasz (1974). Communications in Statistics 3, 1-27.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.calinski_harabasz_score([0, 2, 10, 12], [0, 0, 1, 1])
    50.0
    """
    with Runner(n_jobs, progress) as runner:
        rule = Noise(noise, noise_label)
        statistics = prepare("calinski_harabasz", X, labels, runner, rule, sample_weight)
        return calinski_harabasz(statistics, is_alone=True).announced()
