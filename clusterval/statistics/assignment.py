"""The one-to-one assignment of clusters to classes that covers the most rows."""

import numpy as np
from numpy.typing import NDArray

from clusterval._kernels.assignment import Assign, Peel
from clusterval.runtime.runner import Runner
from clusterval.statistics.contingency import CountTable

# Up to this many cells, scipy's dense solver takes milliseconds at worst.
DENSE_CELLS = 40_000


def best_assignment(table: CountTable) -> NDArray[np.intp]:
    """The cells, in order, of a heaviest set with no two in one row or column, and no noise."""
    if table.is_noise is not None:
        cells = np.flatnonzero(~table.is_noise[table.columns])
        if not len(cells):
            return cells
        numbers = np.arange(max(table.shape))
        counted = table.rows[cells], table.columns[cells], table.counts[cells]
        return cells[
            best_assignment(CountTable.from_cells(*counted, numbers, numbers, table.n_jobs))
        ]
    n_classes, n_clusters = table.shape
    partners, weights = np.full(n_classes, -1, np.int32), table.counts.astype(float)
    if n_classes * n_clusters <= DENSE_CELLS:
        from scipy.optimize import linear_sum_assignment

        dense = np.zeros(table.shape)
        dense[table.rows, table.columns] = weights
        rows, columns = linear_sum_assignment(dense, maximize=True)
        partners[rows] = columns
    else:
        starts = np.append(0, np.bincount(table.rows).cumsum()).astype(np.int64, copy=False)
        prices = np.maximum.reduceat(weights, starts[:-1])
        is_best = weights == prices.take(table.rows)
        with Runner(table.n_jobs, progress=False) as runner:
            runner.run(Peel(table.rows[is_best], table.columns[is_best], n_clusters, partners))
            runner.run(Assign(starts, table.columns, weights, n_clusters, partners, prices))
    return np.flatnonzero(partners.take(table.rows) == table.columns)
