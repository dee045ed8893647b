"""Indices built on entropy, in nats."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from clusterval._backend import tabulate
from clusterval._indices.registry import Score, identical, undefined
from clusterval._inputs.noise import Noise
from clusterval._stats.contingency import CountTable, Entropies
from clusterval._stats.contingency_arrays import read_cells
from clusterval.typing import Average, NoisePolicy

AVERAGES: dict[str, Callable[[float, float], float]] = {
    "arithmetic": lambda a, b: (a + b) / 2,
    "geometric": lambda a, b: math.sqrt(a * b),
    "min": min,
    "max": max,
}


def mutual_info(table: CountTable) -> Score:
    """How much knowing a row's cluster lowers the entropy of its class."""
    return Score(table.entropies.mutual)


def normalized_mutual_info(table: CountTable, average_method: Average = "arithmetic") -> Score:
    """Mutual information over an average of the two entropies."""
    index, at_best = "normalized mutual information", _mean_entropy(table.entropies, average_method)
    if table.same_partition:
        return identical(index, table) if table.shape == (1, 1) else Score(1.0)
    if 1 in table.shape and average_method in ("min", "geometric"):
        return undefined(index, table)
    return Score(table.entropies.mutual / at_best)


def adjusted_mutual_info(
    table: CountTable, average_method: Average = "arithmetic", progress: bool | None = None
) -> Score:
    """Mutual information, rescaled so that chance is 0 and identity is 1."""
    index, shortfall = "adjusted mutual information", _shortfall(table.entropies, average_method)
    one_cluster, singletons = 1 in table.shape, table.n in table.shape
    if table.same_partition:
        return identical(index, table) if one_cluster or singletons else Score(1.0)
    if one_cluster or singletons:  # Every shuffle of the rows has the same mutual information.
        no_room = average_method == "min" or (average_method == "geometric" and one_cluster)
        return undefined(index, table) if no_room else Score(0.0)
    by_chance = _shortfall(table.entropies_by_chance(progress=progress), average_method)
    return Score((by_chance - shortfall) / by_chance)


def information_distance(table: CountTable) -> Score:
    """The variation of information: H(classes | clusters) + H(clusters | classes)."""
    entropies = table.entropies
    return Score(entropies.classes_given_clusters + entropies.clusters_given_classes)


def _mean_entropy(entropies: Entropies, average_method: Average) -> float:
    return _average(average_method)(entropies.classes, entropies.clusters)


def _shortfall(entropies: Entropies, average_method: Average) -> float:
    """The mean entropy minus the mutual information, from conditional entropies: no cancelling."""
    _, _, p, q, mutual = entropies
    if average_method != "geometric":
        return _average(average_method)(p, q)
    scale = _mean_entropy(entropies, average_method) + mutual
    return (mutual * (p + q) + p * q) / scale if scale else 0.0


def _average(method: Average) -> Callable[[float, float], float]:
    if not isinstance(method, str) or method not in AVERAGES:
        choices = ", ".join(map(repr, AVERAGES))
        raise ValueError(f"average_method must be one of {choices}, not {method!r}")
    return AVERAGES[method]


def normalized_mutual_info_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    average_method: Average = "arithmetic",
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """Mutual information over an average of the two partitions' entropies.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n,)
        Each row's known class, and its cluster.
    average_method : {"arithmetic", "geometric", "min", "max"}
        How the two entropies are averaged into the value that stands for full agreement.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to count the clustering's noise rows (default: as a cluster), and their label if not -1.
    n_jobs : int, optional
        Threads to use (default: all cores).

    Returns
    -------
    float
        From 0 to 1. It is not corrected for chance, so it favours many clusters.

    See Also
    --------
    adjusted_mutual_info_score : The same, corrected for chance.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.normalized_mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.8
    """
    table = tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs)
    return normalized_mutual_info(table, average_method).announced()


def adjusted_mutual_info_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    average_method: Average = "arithmetic",
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> float:
    """Mutual information, corrected for chance by its exact expectation.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n,)
        Each row's known class, and its cluster.
    average_method : {"arithmetic", "geometric", "min", "max"}
        How the two entropies are averaged into the value that stands for full agreement.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to count the clustering's noise rows (default: as a cluster), and their label if not -1.
    n_jobs, progress : int and bool, optional
        Threads to use (default: all cores), and whether to show a bar (default: after two seconds).

    Returns
    -------
    float
        At most 1: about 0 for unrelated partitions, and 1 for the same one.

    References
    ----------
    Vinh, Epps and Bailey (2010). Journal of Machine Learning Research 11, 2837-2854.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.adjusted_mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.5714
    """
    table = tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs)
    return adjusted_mutual_info(table, average_method, progress=progress).announced()


def variation_of_information(
    labels_true: Any,
    labels_pred: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """The variation of information: a distance between partitions. Smaller is better.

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
        In nats, from 0 for the same partition to log(n).

    References
    ----------
    Meila (2007). Journal of Multivariate Analysis 98, 873-895.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.variation_of_information([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.3466
    """
    table = tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs)
    return information_distance(table).announced()


def mutual_info_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    contingency: Any = None,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """The mutual information of two partitions.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n,)
        Each row's known class, and its cluster.
    contingency : array-like, sparse array or Contingency of shape (n_classes, n_clusters), optional
        A table to use in place of the labels. Fractional cells count as weights.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to count the clustering's noise rows (default: as a cluster), and their label if not -1.
    n_jobs : int, optional
        Threads to use (default: all cores).

    Returns
    -------
    float
        In nats, from 0 to the smaller of the two entropies.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.6931
    """
    rule = Noise(noise, noise_label)
    if contingency is None:
        return mutual_info(tabulate(labels_true, labels_pred, rule, n_jobs)).value
    if rule.changes_tables:
        raise ValueError("noise= needs labels: it cannot be applied to a given contingency table")
    return mutual_info(_given(contingency, n_jobs, fractions=True)).value


def expected_mutual_information(
    contingency: Any, n_samples: int, *, n_jobs: int | None = None, progress: bool | None = None
) -> float:
    """The mean mutual information over all shuffles of the rows of one partition.

    Parameters
    ----------
    contingency : array-like, sparse array or Contingency of shape (n_classes, n_clusters)
        A table of whole counts. Only its margins matter.
    n_samples : int
        The table's total.
    n_jobs, progress : int and bool, optional
        Threads to use (default: all cores), and whether to show a bar (default: after two seconds).

    Returns
    -------
    float
        In nats.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.expected_mutual_information([[2, 0], [0, 2]], 4), 4)
    0.231
    """
    table = _given(contingency, n_jobs, fractions=False)
    if n_samples != table.n:
        raise ValueError(f"n_samples is {n_samples!r}, but contingency counts {table.n:,} rows")
    return table.expected_mutual_info(progress=progress)


def _given(table: Any, n_jobs: int | None, *, fractions: bool) -> CountTable:
    if isinstance(table, CountTable):
        return table if n_jobs is None else replace(table, n_jobs=n_jobs)
    return CountTable.from_cells(*read_cells(table, "contingency", fractions=fractions), n_jobs)
