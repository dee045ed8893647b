"""Indices built on entropy, in nats."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Literal

from clusterval.indices.external.conventions import identical, undefined
from clusterval.indices.score import Score
from clusterval.statistics.contingency import CountTable
from clusterval.statistics.information import Entropies

Average = Literal["arithmetic", "geometric", "min", "max"]

AVERAGES: dict[str, Callable[[float, float], float]] = {
    "arithmetic": lambda a, b: (a + b) / 2,
    "geometric": lambda a, b: math.sqrt(a * b),
    "min": min,
    "max": max,
}


def mutual_info(table: CountTable) -> Score:
    """What one partition tells of the other."""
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
    if not isinstance(beta, Real) or not 0 <= beta < math.inf:
        raise ValueError(f"beta must be a finite number, 0 or more, not {beta!r}")
    if table.same_partition:
        return identical("the V-measure", table) if table.shape == (1, 1) else Score(1.0)
    if beta == 0 and table.shape[0] == 1:
        return undefined("the V-measure", table)
    entropies, weight = table.entropies, float(beta)
    at_best = entropies.classes / (1 + weight) + entropies.clusters * (weight / (1 + weight))
    return Score(entropies.mutual / at_best if entropies.mutual else 0.0)


def information_distance(table: CountTable) -> Score:
    """The variation of information: what each partition leaves unknown of the other."""
    entropies = table.entropies
    return Score(entropies.classes_given_clusters + entropies.clusters_given_classes)


def _explained(shared: float, left: float) -> Score:
    """`left` is exactly 0 when one partition refines the other, and only then."""
    return Score(shared / (shared + left) if left else 1.0)


def _mean_entropy(entropies: Entropies, average_method: Average) -> float:
    return _average(average_method)(entropies.classes, entropies.clusters)


def _shortfall(entropies: Entropies, average_method: Average) -> float:
    """The mean entropy less the mutual information, without subtracting the two."""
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
