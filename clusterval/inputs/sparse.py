"""A scipy sparse X in any format becomes checked `SparsePoints`."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class SparsePoints:
    """Finite rows, most of whose values are 0."""

    values: Any
    """A float CSR array with sorted indices and no duplicates. It may share the user's memory."""


def is_sparse(X: Any) -> bool:
    """Whether X is a scipy sparse matrix or array. It cannot be, unless scipy is imported."""
    module = sys.modules.get("scipy.sparse")
    return module is not None and module.issparse(X)


def canonical_rows(X: Any) -> Any:
    """X as a CSR array in canonical form, copied only if it is not one already."""
    from scipy.sparse import csr_array

    if X.ndim > 2:
        raise ValueError(f"X must have 1 or 2 dimensions, not {X.ndim}; flatten each row")
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers, not {X.dtype}")
    rows = csr_array(X.reshape((-1, 1)) if X.ndim == 1 else X)
    rows.check_format()  # Kernels trust the indices.
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def check_sparse(X: Any) -> SparsePoints:
    """Refuse what is empty or not finite."""
    if 0 in X.shape:
        raise ValueError("X has no rows" if X.shape[0] == 0 else "X has no features")
    rows = canonical_rows(X)
    if rows.dtype not in (np.float32, np.float64):
        with np.errstate(over="ignore"):
            rows = rows.astype(np.float64)
    if not (finite := np.isfinite(rows.data)).all():
        at = finite.argmin()
        raise ValueError(
            f"X contains {'NaN' if np.isnan(rows.data[at]) else 'infinity'} (first at row "
            f"{rows.indptr.searchsorted(at, side='right') - 1}, column {rows.indices[at]}); "
            "drop or fill those rows"
        )
    return SparsePoints(rows)
