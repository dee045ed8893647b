"""The scikit-learn functions that take or return a table as a plain array."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.indices.external.crosstab import Contingency, tabulate
from clusterval.indices.parameters import documented
from clusterval.inputs.noise import Noise, NoisePolicy
from clusterval.statistics.contingency_arrays import (
    counts_as,
    dense_table,
    read_cells,
    sparse_table,
)
from clusterval.statistics.pairs import MAX_NATIVE_ROWS


@documented
def contingency_matrix(
    labels_true: Any,
    labels_pred: Any,
    *,
    eps: float | None = None,
    sparse: bool = False,
    dtype: Any = np.int64,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> Any:
    """The number of rows that each class shares with each cluster, as a plain array.

    Parameters
    ----------
    {labels}
    eps : float, optional
        Added to every cell.
    sparse : bool
        Whether to return a sparse matrix. A dense one too large for memory is refused.
    dtype : numeric dtype
        The type of the counts. One that cannot hold the largest count is refused.
    {noise}
    {n_jobs}

    Returns
    -------
    ndarray or scipy.sparse.csr_matrix of shape (classes, clusters)
        Both axes are in label order. `contingency` keeps the names too.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.contingency_matrix([0, 0, 1, 1], [0, 0, 1, 2]).tolist()
    [[2, 0, 0], [0, 1, 1]]
    """
    if eps is not None and sparse:
        raise ValueError("eps would fill every cell, so it cannot be used with sparse=True")
    if eps is not None and not (isinstance(eps, Real) and 0 <= eps < np.inf):
        raise ValueError(f"eps must be None or a finite number, 0 or more, not {eps!r}")
    table = tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs, named=True)
    counts = counts_as(table.counts, dtype)
    if sparse:
        from scipy.sparse import csr_matrix

        return csr_matrix(sparse_table(table, counts))
    if eps is not None:
        counts = counts.astype(np.result_type(counts, np.asarray(eps).dtype))
    matrix = dense_table(table, counts, "pass sparse=True instead")
    if eps is not None:
        matrix += eps
    return matrix


@documented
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
    {labels}
    {noise}
    {n_jobs}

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


@documented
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
    {labels}
    contingency : 2-D array-like, scipy sparse array or Contingency, optional
        A table to use in place of the labels. Fractional cells count as weights.
    {noise}
    {n_jobs}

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
    if contingency is None:
        return tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs).mutual_info()
    if Noise(noise, noise_label).changes_tables:
        raise ValueError("noise= needs labels: it cannot be applied to a given contingency table")
    return _given(contingency, n_jobs, fractions=True).mutual_info()


@documented
def expected_mutual_information(
    contingency: Any, n_samples: int, *, n_jobs: int | None = None, progress: bool | None = None
) -> float:
    """The mean mutual information over all shuffles of the rows of one partition.

    Parameters
    ----------
    contingency : 2-D array-like, scipy sparse array or Contingency
        A table of whole counts. Only its margins matter.
    n_samples : int
        The table's total.
    {n_jobs}
    {progress}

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


def _given(table: Any, n_jobs: int | None, *, fractions: bool) -> Contingency:
    if isinstance(table, Contingency):
        return table if n_jobs is None else replace(table, n_jobs=n_jobs)
    return Contingency.from_cells(*read_cells(table, "contingency", fractions=fractions), n_jobs)
