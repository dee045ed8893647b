"""A given matrix of distances. Its shape is checked here, and its entries as they are read."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.lazy import refuse_dask
from clusterval.inputs.sparse import canonical_rows, is_sparse
from clusterval.inputs.tables import as_array, check_column_types

# Rows compared with their columns, to tell whether features look like distances.
PROBED_ROWS = 8


@dataclass(frozen=True, eq=False)
class DistanceMatrix:
    """The distances between n rows."""

    values: NDArray[Any]
    """n by n, or condensed as by `pdist`. The user's own array, of any real dtype and strides."""
    n: int


def check_matrix(X: Any) -> DistanceMatrix:
    """Refuse anything that is not shaped like a square or condensed matrix."""
    refuse_dask(X, "X")
    check_column_types(X)
    if isinstance(X, np.ma.MaskedArray) and X.mask.any():
        raise ValueError("X has masked values; metric='precomputed' needs every distance")
    values = _complete(X) if is_sparse(X) else as_array(X, "X")
    if values.dtype == object:
        try:
            values = values.astype(np.float64)
        except (TypeError, ValueError, OverflowError):
            raise ValueError("X must hold real numbers, with none missing") from None
    if values.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers, not {values.dtype}")
    if values.size == 0:
        raise ValueError("X has no rows")
    n = len(values) if values.ndim == 2 else (1 + math.isqrt(1 + 8 * values.size)) // 2
    if values.shape not in ((n, n), (n * (n - 1) // 2,)):
        raise _bad_shape(values.shape)
    return DistanceMatrix(values, n)


def _bad_shape(shape: tuple[int, ...]) -> ValueError:
    return ValueError(
        "with metric='precomputed', X must be a square matrix or a condensed one of length "
        f"n (n - 1) / 2, but its shape is {shape}"
    )


def _complete(X: Any) -> NDArray[Any]:
    """A sparse matrix that stores every distance, in the dense form, which is smaller."""
    n = X.shape[0]
    if X.shape != (n, n):
        raise _bad_shape(X.shape)
    rows = canonical_rows(X)
    stored = np.diff(rows.indptr)
    if rows.nnz >= n * (n - 1):
        pattern = type(rows)((np.ones(rows.nnz, bool), rows.indices, rows.indptr), shape=(n, n))
        stored = stored - pattern.diagonal()
    if (short := stored < n - 1).any():
        raise ValueError(
            f"X is sparse, and row {short.argmax()} does not store its distance to every other "
            "row; metric='precomputed' needs them all, so a neighbour graph will not do"
        )
    return rows.toarray()


def looks_like_distances(values: NDArray[np.floating[Any]]) -> bool:
    """Whether features are square and zero on the diagonal, and a few rows match their columns."""
    n, d = values.shape
    if n != d or n < 3:
        return False
    step = max(n // PROBED_ROWS, 1)
    rows, columns = values[::step], values[:, ::step].T
    slack = 1e-6 * float(rows.max())
    return bool(
        min(rows.min(), columns.min()) >= -slack
        and 2 * np.count_nonzero(rows) > rows.size
        and np.abs(values.diagonal()).max() <= slack
        and np.abs(rows - columns).max() <= slack
    )
