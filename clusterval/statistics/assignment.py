"""The one-to-one assignment of clusters to classes that covers the most rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.statistics.contingency import CountTable

# Up to this many cells, the dense solver is the faster one.
DENSE_CELLS = 250_000


def best_assignment(table: CountTable) -> NDArray[np.intp]:
    """The cells, in order, of a heaviest set with no two in one row or column."""
    return np.flatnonzero(_solve(table.rows, table.columns, table.counts, table.shape))


def _solve(
    rows: NDArray[Any], columns: NDArray[Any], counts: NDArray[Any], shape: tuple[int, int]
) -> NDArray[np.bool_]:
    n_rows, n_columns = shape
    if n_rows * n_columns <= DENSE_CELLS:
        from scipy.optimize import linear_sum_assignment

        dense = np.zeros(shape)
        dense[rows, columns] = counts
        found = linear_sum_assignment(dense, maximize=True)
    else:
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import min_weight_full_bipartite_matching

        # The solver matches every row, so each gets a spare column that is worth nothing.
        spare = np.arange(n_rows, dtype=np.int32)
        weights = np.concatenate([counts.astype(float) + 1, np.ones(n_rows)])
        places = np.concatenate([rows, spare]), np.concatenate([columns, spare + n_columns])
        graph = csr_array((weights, places), shape=(n_rows, n_columns + n_rows))
        found = min_weight_full_bipartite_matching(graph, maximize=True)
    partners = np.full(n_rows, -1)
    partners[found[0]] = found[1]
    return partners[rows] == columns
