"""Indices that count pairs of rows. The counts are exact, and only the last step rounds."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._backend import tabulate
from clusterval._indices.registry import Score, identical, undefined
from clusterval._inputs.noise import Noise
from clusterval._stats.contingency import MAX_NATIVE_ROWS, CountTable
from clusterval.typing import NoisePolicy


def rand(table: CountTable) -> Score:
    """The share of pairs that both partitions treat alike."""
    together, split, merged, apart = table.pairs
    if table.n == 1:
        return Score(1.0)
    return Score((together + apart) / (together + split + merged + apart))


def adjusted_rand(table: CountTable) -> Score:
    """Pairs together in both partitions, rescaled so that chance is 0 and identity is 1."""
    together, split, merged, apart = table.pairs
    scale = (together + split) * (split + apart) + (together + merged) * (merged + apart)
    if scale == 0:
        return identical("the adjusted Rand index", table)
    return Score(2 * (together * apart - split * merged) / scale)


def fowlkes_mallows(table: CountTable) -> Score:
    """The geometric mean of the precision and the recall of pairs."""
    together, split, merged, _ = table.pairs
    scale = (together + split) * (together + merged)
    if scale == 0:
        convention = identical if table.same_partition else undefined
        return convention("the Fowlkes-Mallows index", table)
    return Score(math.sqrt(together**2 / scale))


def rand_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """The Rand index: the share of pairs of rows that both partitions treat alike.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n,)
        Each row's known class, and its cluster.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to count the clustering's noise rows (default: as a cluster), and their label if not -1.
    n_jobs : int, optional
        Threads to use (default: all cores).

    Returns
    -------
    float
        From 0 to 1. It is not corrected for chance, and nears 1 as the groups multiply.

    See Also
    --------
    adjusted_rand_score : The same, corrected for chance.

    References
    ----------
    Rand (1971). Journal of the American Statistical Association 66, 846-850.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.rand_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.8333
    """
    table = tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs)
    return rand(table).announced()


def adjusted_rand_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """The adjusted Rand index: agreement on pairs of rows, corrected for chance.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n,)
        Each row's known class, and its cluster.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to count the clustering's noise rows (default: as a cluster), and their label if not -1.
    n_jobs : int, optional
        Threads to use (default: all cores).

    Returns
    -------
    float
        From -0.5 to 1: about 0 for unrelated partitions, and 1 for the same one.

    See Also
    --------
    contingency : Counts the rows once, for this and every other external index.

    References
    ----------
    Hubert and Arabie (1985). Journal of Classification 2, 193-218.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.adjusted_rand_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.5714
    """
    table = tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs)
    return adjusted_rand(table).announced()


def fowlkes_mallows_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """The Fowlkes-Mallows index: the geometric mean of the precision and recall of pairs.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n,)
        Each row's known class, and its cluster.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to count the clustering's noise rows (default: as a cluster), and their label if not -1.
    n_jobs : int, optional
        Threads to use (default: all cores).

    Returns
    -------
    float
        From 0 to 1.

    References
    ----------
    Fowlkes and Mallows (1983). Journal of the American Statistical Association 78, 553-569.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.fowlkes_mallows_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.7071
    """
    table = tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs)
    return fowlkes_mallows(table).announced()


def pair_confusion_matrix(
    labels_true: Any,
    labels_pred: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> NDArray[Any]:
    """Ordered pairs of rows, by whether each partition puts them together.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n,)
        Each row's known class, and its cluster.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to count the clustering's noise rows (default: as a cluster), and their label if not -1.
    n_jobs : int, optional
        Threads to use (default: all cores).

    Returns
    -------
    ndarray of shape (2, 2)
        ``[[apart, merged], [split, together]]``, with each pair counted in both orders.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.pair_confusion_matrix([0, 0, 1, 1], [0, 0, 1, 2]).tolist()
    [[8, 0], [2, 2]]
    """
    table = tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs)
    together, split, merged, apart = table.pairs
    dtype = np.int64 if table.n <= MAX_NATIVE_ROWS else object
    return 2 * np.array([[apart, merged], [split, together]], dtype)
