"""A mixed table for what cannot take one: as a matrix of distances, or as points in space."""

from collections.abc import Iterator

import numpy as np

from clusterval._inputs.metrics import DISTANCES
from clusterval._inputs.mixed import MixedPoints
from clusterval._kernels.arguments import CHUNK
from clusterval._stats.distances.measurers import undefined_distance
from clusterval.typing import Floats, Integers, Mask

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
    """Shape (n, d): points with an axis for each column, which a sketch cuts into compact cells."""
    points = _filled(table)
    return points * (np.sqrt(table.weights) / points.max(axis=0).clip(min=1))


class CategoryAxes:
    """A mixed table as points in which to seek valleys, with an axis for each category."""

    def __init__(self, table: MixedPoints) -> None:
        self._values = _filled(table)
        self._values.clip(max=MOST_AXES - 1, out=self._values)  # Rarer categories share an axis.
        widths = np.where(table.is_category, self._values.max(axis=0) + 1, 1).astype(np.intp)
        self._starts, self._columns = (
            widths.cumsum() - widths,
            np.arange(len(widths)).repeat(widths),
        )
        self._ranks = np.arange(widths.sum()) - self._starts[self._columns]
        self.is_category: Mask = table.is_category[self._columns]
        self._units = np.sqrt(table.weights[self._columns] / (1 + self.is_category))

    def __call__(self, positions: Integers) -> Floats:
        """Shape (len(positions), axes). Two rows are at most 1 apart in each column."""
        values = self._values[positions][:, self._columns]
        return np.where(self.is_category, values == self._ranks, values) * self._units

    def spread(self, rows: Floats, direction: Floats, rng: np.random.Generator) -> Floats:
        """These rows, with no gap between the categories of any one column.

        Along `direction`, from one cluster to another, each column is a flag: is the category
        commoner in the second? Like any flag it is spread over its step, so that only columns that
        change together open a valley.
        """
        first, second = (-direction).clip(min=0), direction.clip(min=0)
        masses = np.array([self._by_column(first), self._by_column(second)])
        is_flag = self.is_category & (masses > 0).all(axis=0)
        first, second = self._units * [first, second] / np.where(is_flag, masses, 1)
        flags = self._by_column(((rows > 0) & (direction > 0)).astype(float))
        places = flags + rng.random((len(rows), len(self._starts)))[:, self._columns] - 0.5
        return np.where(is_flag, first + places * (second - first), rows)

    def _by_column(self, values: Floats) -> Floats:
        """For each axis, the sum of the values along all the axes of its column."""
        return np.add.reduceat(values, self._starts, axis=-1)[..., self._columns]


def _filled(table: MixedPoints) -> Floats:
    """The columns side by side. A missing value takes that of a random row.

    The mean would pile rows up in a valley.
    """
    points, rng = np.empty(table.values.shape), np.random.default_rng(0)
    for j, (column, _) in enumerate(_columns(table)):
        missing = np.isnan(column)
        column[missing] = rng.choice(column[~missing], np.count_nonzero(missing))
        points[:, j] = column
    return points


def _columns(table: MixedPoints) -> Iterator[tuple[Floats, bool]]:
    """A copy of each column: numbers from 0 to 1, or categories numbered from the commonest."""
    for values, span, is_category in zip(
        table.values.T, table.ranges(), table.is_category, strict=True
    ):
        yield (values - np.nanmin(values)) / span, is_category
