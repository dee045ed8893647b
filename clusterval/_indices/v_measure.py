"""Homogeneity, completeness and their harmonic mean (Rosenberg and Hirschberg 2007)."""

import math
from numbers import Real
from typing import Any

from clusterval._backend import tabulate
from clusterval._indices.registry import Score, identical, undefined
from clusterval._inputs.noise import Noise
from clusterval._stats.contingency import CountTable
from clusterval.typing import NoisePolicy


def homogeneity(table: CountTable) -> Score:
    """The share of the classes' entropy that the clusters explain."""
    entropies = table.entropies
    return _explained(entropies.mutual, entropies.classes_given_clusters)


def completeness(table: CountTable) -> Score:
    """The share of the clusters' entropy that the classes explain."""
    entropies = table.entropies
    return _explained(entropies.mutual, entropies.clusters_given_classes)


def v_measure(table: CountTable, beta: float = 1.0) -> Score:
    """The harmonic mean of homogeneity and completeness, the latter weighted by `beta`."""
    weight = check_beta(beta)
    if table.same_partition:
        return identical("the V-measure", table) if table.shape == (1, 1) else Score(1.0)
    if beta == 0 and table.shape[0] == 1:
        return undefined("the V-measure", table)
    entropies = table.entropies
    at_best = entropies.classes / (1 + weight) + entropies.clusters * (weight / (1 + weight))
    return Score(entropies.mutual / at_best if entropies.mutual else 0.0)


def check_beta(beta: Any) -> float:
    """Refuse what cannot weight one part of a harmonic mean."""
    if not isinstance(beta, Real) or not 0 <= float(beta) < math.inf:
        raise ValueError(f"beta must be a finite number, 0 or more, not {beta!r}")
    return float(beta)


def _explained(shared: float, left: float) -> Score:
    """The share of an entropy that is shared. It is 1 if none is left, even if none is shared."""
    return Score(shared / (shared + left) if left else 1.0)


def homogeneity_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """How far each cluster holds rows of one class only.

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

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.homogeneity_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    1.0
    """
    table = tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs)
    return homogeneity(table).announced()


def completeness_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """How far each class lies in one cluster only.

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

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.completeness_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.6667
    """
    table = tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs)
    return completeness(table).announced()


def v_measure_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    beta: float = 1.0,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """The V-measure: the weighted harmonic mean of homogeneity and completeness.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n,)
        Each row's known class, and its cluster.
    beta : float
        The weight of completeness, where that of homogeneity is 1.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to count the clustering's noise rows (default: as a cluster), and their label if not -1.
    n_jobs : int, optional
        Threads to use (default: all cores).

    Returns
    -------
    float
        From 0 to 1.

    See Also
    --------
    homogeneity_score, completeness_score : Its two parts.

    References
    ----------
    Rosenberg and Hirschberg (2007). V-Measure. Proceedings of EMNLP-CoNLL.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.v_measure_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.8
    """
    table = tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs)
    return v_measure(table, beta).announced()


def homogeneity_completeness_v_measure(
    labels_true: Any,
    labels_pred: Any,
    *,
    beta: float = 1.0,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> tuple[float, float, float]:
    """Homogeneity, completeness and the V-measure, from one table.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n,)
        Each row's known class, and its cluster.
    beta : float
        The weight of completeness, where that of homogeneity is 1.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to count the clustering's noise rows (default: as a cluster), and their label if not -1.
    n_jobs : int, optional
        Threads to use (default: all cores).

    Returns
    -------
    tuple of three floats
        Each from 0 to 1.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.homogeneity_completeness_v_measure([0, 0, 1, 1], [0, 0, 0, 0])
    (0.0, 1.0, 0.0)
    """
    table = tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs)
    return homogeneity(table).value, completeness(table).value, v_measure(table, beta).announced()
