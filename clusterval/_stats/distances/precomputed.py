"""Mean distances from a precomputed matrix of distances, checked as it is read."""

import math
from dataclasses import replace

import numpy as np

from clusterval._inputs.data import DistanceMatrix
from clusterval._inputs.partition import Clustering, Partition
from clusterval._inputs.points import not_finite
from clusterval._runtime.machine import kernels
from clusterval._runtime.threads import Runner
from clusterval._stats.distances.means import MeanDistances
from clusterval.typing import Floats, Integers

# By a float's size in bytes: the share of the matrix's scale that passes for rounding.
TOLERANCE = {2: 2e-3, 4: 1e-4, 8: 2e-7}
# Entries sampled to find that scale.
N_SAMPLED = 256
# Of the sampled entries that are 0, how many are tested, and how many may be between rows that
# differ. A few can be, in a dissimilarity that skips missing values.
N_ZEROS_TESTED, FALSE_ZEROS = 32, 7
# The matrix is read once if n x k sums fit in this many bytes, or this share of the matrix.
SUMS_BYTES = 1 << 24
SUMS_SHARE = 1 / 16
# The most tasks in a round, and the rows that each should have. There are as many rounds.
MAX_GROUPS, GROUP_ROWS = 64, 1024


def read_matrix(
    matrix: DistanceMatrix, clustering: Clustering[Partition], runner: Runner
) -> MeanDistances:
    """The mean distances of every row. Entries of the rows that are left out are never read."""
    values, codes, counts = matrix.values, clustering.partition.codes, clustering.counts
    if values.ndim == 2 and abs(values.strides[0]) < abs(values.strides[1]):
        matrix = replace(matrix, values=values.T)
    rows = np.flatnonzero(codes >= 0)
    pairs = _sampled_pairs(rows)
    scale = _typical_distance(entries(matrix, *pairs))
    _refuse_neighbor_graph(matrix, rows, pairs, scale)
    tolerance = TOLERANCE[min(values.itemsize, 8)] if values.dtype.kind == "f" else 0.0
    unit = 2.0**-54 if scale > 1e-200 else 1.0  # No total weight can then make a sum overflow.
    weights = np.full(matrix.n, unit) if clustering.weights is None else clustering.weights * unit
    means = MeanDistances.unknown(matrix.n, "float64")
    sums_fit = 8 * len(rows) * len(counts) <= max(SUMS_BYTES, SUMS_SHARE * values.nbytes)
    job = kernels("precomputed").ReadMatrix(
        matrix.values,
        row_ids=rows,
        codes=codes,
        weights=weights,
        counts=counts * unit,
        tolerance=tolerance,
        floor=tolerance * scale,
        n_groups=min(max(len(rows) // GROUP_ROWS, 4), MAX_GROUPS) if sums_fit else 0,
        means=means,
    )
    runner.progress.expect(0.5 * len(rows) ** 2)
    while job.next_round():
        runner.run(job)
    if job.flaw:
        raise _flaw(replace(matrix, values=values), *job.flaw, tolerance * scale)
    return means


def entries(matrix: DistanceMatrix, rows: Integers, columns: Integers) -> Floats:
    """The distances between these rows and columns, which broadcast together, in float64."""
    if matrix.values.ndim == 2:
        found = matrix.values[rows, columns]
    else:
        low, high = np.minimum(rows, columns), np.maximum(rows, columns)
        found = np.where(
            low < high, matrix.values[low * (2 * matrix.n - low - 3) // 2 + high - 1], 0
        )
    with np.errstate(over="ignore"):
        return found.astype(np.float64)


def _sampled_pairs(rows: Integers) -> Integers:
    """Shape (2, N_SAMPLED): pairs of different rows, spread evenly over the matrix."""
    n, draws = len(rows), np.arange(N_SAMPLED)
    firsts = draws * n // N_SAMPLED
    steps = 1 + (draws * math.sqrt(2) % 1 * (n - 1)).astype(np.int64)
    return rows[[firsts, (firsts + steps) % n]]


def _refuse_neighbor_graph(
    matrix: DistanceMatrix, rows: Integers, pairs: Integers, scale: float
) -> None:
    """In a graph, 0 means "not a neighbour". Rows truly at distance 0 agree on all other rows."""
    is_zero, strangers = (entries(matrix, *pairs) == 0) & (entries(matrix, *pairs[::-1]) == 0), []
    for first, second in pairs.T[is_zero][:N_ZEROS_TESTED]:
        others = rows[(rows != first) & (rows != second)]
        lines = [entries(matrix, np.full_like(others, row), others) for row in (first, second)]
        with np.errstate(invalid="ignore", over="ignore"):
            apart = np.abs(lines[0] - lines[1]).max(initial=0)
        if apart > max(scale, lines[0].max(initial=0)) / 2:
            strangers.append((first, second))
    if len(strangers) > FALSE_ZEROS:
        raise ValueError(
            "X has 0 for many pairs of rows that are far apart, such as row {} and row {}, as a "
            "neighbour graph does for all but the neighbours. metric='precomputed' needs every "
            "distance: pass the features that the graph was built from instead".format(
                *strangers[0]
            )
        )


def _typical_distance(sample: Floats) -> float:
    """The upper quartile of a sample. The largest entry would let one outlier hide every flaw."""
    sample = np.sort(sample[(sample > 0) & (sample < np.inf)])
    return float(sample[3 * len(sample) // 4]) if len(sample) else 0.0


def _flaw(matrix: DistanceMatrix, row: int, column: int, floor: float) -> ValueError:
    pair = np.array([row, column])
    found = entries(matrix, pair, pair[::-1])
    for (i, j), entry in zip((pair, pair[::-1]), found, strict=True):
        if not np.isfinite(entry):
            return not_finite(entry, i, j)
        if entry < -floor:
            return ValueError(f"X has a negative distance, {entry:g}, at row {i}, column {j}")
    if row == column:
        return ValueError(
            f"X must be 0 on its diagonal, but row {row} has {found[0]:g}; if it holds "
            "similarities, turn them into distances"
        )
    return ValueError(
        f"X must be symmetric, but row {row}, column {column} is {found[0]} and row {column}, "
        f"column {row} is {found[1]}; if that is rounding, pass (X + X.T) / 2"
    )
