"""A mixed table for what cannot take one: as a matrix of distances, or as points in space."""

from collections.abc import Iterator

import numpy as np

from clusterval._inputs.metrics import DISTANCES
from clusterval._inputs.mixed import MixedPoints
from clusterval._kernels.arguments import CHUNK
from clusterval._stats.distances.measurers import undefined_distance
from clusterval.typing import Floats

# A column's commonest categories get an axis each. More would slow every fit, as an id would.
MOST_AXES = 32


def gower_matrix(table: MixedPoints) -> Floats:
    """Shape (n, n): the distance between every two rows."""
    columns, n = np.array([column for column, _ in _columns(table)]), len(table.values)
    present = ~np.isnan(columns)
    matrix, step = np.zeros((n, n)), max(CHUNK // n, 1)
    for start in range(0, n, step):
        rows, shared = slice(start, start + step), np.zeros_like(matrix[start : start + step])
        for column, has, weight in zip(columns, present, table.weights, strict=True):
            both = has[rows, None] & has
            matrix[rows] += weight * both * np.fmin(np.abs(column[rows, None] - column), 1)
            shared += weight * both
        if not shared.all():
            first, second = np.argwhere(shared == 0)[0]
            why = DISTANCES["gower"].undefined_when
            raise undefined_distance(start + first, second, "gower", why)
        matrix[rows] /= shared
    return matrix


def indicator_points(table: MixedPoints) -> Floats:
    """Shape (n, any): points for k-means, in which two rows are at most 1 apart in each column.

    Numbers are divided by their range, and each category is an axis. A missing value is the mean.
    """
    blocks = []
    for (column, is_category), weight in zip(_columns(table), table.weights, strict=True):
        block = column[:, None]
        if is_category:
            axes = np.arange(min(np.nanmax(column) + 1, MOST_AXES))
            block = np.where(np.isnan(block), np.nan, (block == axes) * np.sqrt(0.5))
        blocks.append(np.nan_to_num(block - np.nanmean(block, axis=0)) * np.sqrt(weight))
    return np.hstack(blocks)


def ranked_points(table: MixedPoints) -> Floats:
    """Shape (n, d): points in which to seek valleys, or compact cells for a sketch.

    With an axis each, any two categories would have a valley between them. So they lie along one
    axis from the commonest to the rarest, where only their ties with other columns can open one.
    A missing value takes that of a random row, since the mean would pile rows up in a valley.
    """
    points, rng = np.empty_like(table.values), np.random.default_rng(0)
    for j, (column, _) in enumerate(_columns(table)):
        missing = np.isnan(column)
        column[missing] = rng.choice(column[~missing], np.count_nonzero(missing))
        points[:, j] = column * np.sqrt(table.weights[j]) / (column.max() or 1)
    return points


def _columns(table: MixedPoints) -> Iterator[tuple[Floats, bool]]:
    """A copy of each column: numbers from 0 to 1, or categories numbered from the commonest."""
    for values, span, is_category in zip(
        table.values.T, table.ranges(), table.is_category, strict=True
    ):
        column = (values - np.nanmin(values)) / span
        if is_category:
            codes = column[present := ~np.isnan(column)].astype(np.intp)
            column[present] = np.argsort(-np.bincount(codes), kind="stable").argsort()[codes]
        yield column, is_category
