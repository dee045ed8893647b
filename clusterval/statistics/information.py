"""Entropies of a contingency table, in nats."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterval._kernels.hypergeometric import ExpectedInformation
from clusterval.runtime.runner import Runner


class Entropies(NamedTuple):
    """Each partition's entropy, what is left of it given the other, and what they share."""

    classes: float
    clusters: float
    classes_given_clusters: float
    clusters_given_classes: float
    mutual: float


def entropy(parts: NDArray[Any], wholes: Any, n: int) -> float:
    """The sum of part / n * log(whole / part).

    Subtracting in integers keeps a part that is nearly the whole accurate. The terms are added
    in sorted order, so that the names and the order of the groups change no bit.
    """
    terms = np.asarray(wholes - parts, dtype=float)
    weights = parts.astype(float)
    terms /= weights
    np.log1p(terms, out=terms)
    terms *= weights
    terms.sort()
    return float(terms.sum()) / n


def expected_information(
    class_sizes: NDArray[Any], cluster_sizes: NDArray[Any], n: int, runner: Runner
) -> float:
    """The mean mutual information over all pairs of partitions with these group sizes."""
    if len(class_sizes) == 1 or len(cluster_sizes) == 1:
        return 0.0
    # A fixed order makes the result symmetric to the last bit; the longer side makes the tasks.
    fewer, more = sorted(
        (_distinct(class_sizes, n), _distinct(cluster_sizes, n)),
        key=lambda groups: (len(groups), groups.tobytes()),
    )
    sums = np.empty(len(more))
    runner.run(ExpectedInformation(more, fewer, n, sums))
    return float(sums.sum()) / n


def _distinct(sizes: NDArray[Any], n: int) -> NDArray[np.float64]:
    distinct, repeats = np.unique(sizes, return_counts=True)
    groups = np.empty((len(distinct), 3))
    groups[:, 0], groups[:, 1], groups[:, 2] = distinct, n - distinct, repeats
    return groups
