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


def expected_entropies(
    observed: Entropies,
    class_sizes: NDArray[Any],
    cluster_sizes: NDArray[Any],
    n: int,
    runner: Runner,
) -> Entropies:
    """The means over all pairs of partitions with these group sizes."""
    if len(class_sizes) == 1 or len(cluster_sizes) == 1:
        return observed
    classes, clusters = _distinct(class_sizes, n), _distinct(cluster_sizes, n)
    # A fixed order makes the result symmetric to the last bit; the longer side makes the tasks.
    swap = (len(classes), classes.tobytes()) < (len(clusters), clusters.tobytes())
    more, fewer = (clusters, classes) if swap else (classes, clusters)
    sums = np.empty((len(more), 3))
    runner.run(ExpectedInformation(more, fewer, n, sums))
    mutual, *left = (total / n for total in sums.sum(axis=0).tolist())
    return Entropies(observed.classes, observed.clusters, left[swap], left[not swap], mutual)


def _distinct(sizes: NDArray[Any], n: int) -> NDArray[np.float64]:
    """The kernel's five numbers for each distinct size."""
    distinct, repeats = np.unique(sizes, return_counts=True)
    size, rest = distinct.astype(float), (n - distinct).astype(float)
    return np.array([size, rest, repeats, np.log(size), np.log1p(rest / size)]).T.copy()
