"""B-cubed: each row's precision and recall, averaged over the rows (Bagga and Baldwin 1998)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._backend import tabulate
from clusterval._indices.registry import Score
from clusterval._indices.v_measure import check_beta
from clusterval._inputs.noise import Noise
from clusterval._stats.contingency import CountTable
from clusterval.typing import NoisePolicy


def precision(table: CountTable) -> Score:
    """The share of a row's cluster that is in its class, averaged over the rows."""
    return Score(_mean_share(table, table.cluster_sizes.take(table.columns)))


def recall(table: CountTable) -> Score:
    """The share of a row's class that is in its cluster, averaged over the rows."""
    return Score(_mean_share(table, table.class_sizes.take(table.rows)))


def f_measure(table: CountTable, beta: float = 1.0) -> Score:
    """The harmonic mean of precision and recall, the latter weighted by `beta` squared."""
    p, r, beta = precision(table).value, recall(table).value, check_beta(beta)
    tilt = 2 / (1 + beta * beta) - 1  # From 1, for precision alone, to -1, for recall alone.
    return Score(min(2 / ((1 + tilt) / p + (1 - tilt) / r), 1.0))


def _mean_share(table: CountTable, group_sizes: NDArray[Any]) -> float:
    """The mean over rows of their cell's count over `group_sizes`, which has an entry a cell.

    The terms are added in sorted order, so that the order of the groups changes no bit.
    """
    counts = table.counts.astype(float)
    return min(float(np.sort(counts / group_sizes.astype(float) * counts).sum()) / table.n, 1.0)


def bcubed_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    beta: float = 1.0,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """The B-cubed F-measure: the harmonic mean of the rows' mean precision and mean recall.

    A row's precision is the share of its cluster that is in its class, and its recall is the share
    of its class that is in its cluster. Both count the row itself.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n,)
        Each row's known class, and its cluster.
    beta : float
        How many times as much recall matters as precision.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to count the clustering's noise rows (default: as a cluster), and their label if not -1.
    n_jobs : int, optional
        Threads to use (default: all cores).

    Returns
    -------
    float
        Above 0, and up to 1.

    See Also
    --------
    Contingency.bcubed_precision, Contingency.bcubed_recall : Its two parts.

    References
    ----------
    Bagga and Baldwin (1998). Proceedings of COLING-ACL, 79-85.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.bcubed_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.8571
    >>> table = cv.contingency([0, 0, 1, 1], [0, 0, 1, 2])
    >>> table.bcubed_precision(), table.bcubed_recall()
    (1.0, 0.75)
    """
    table = tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs)
    return f_measure(table, beta).announced()
