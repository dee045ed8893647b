"""Distances that only Python can measure: the user's function, and scipy's `cdist`.

Each call is dear, so a row is measured against the later rows only, and its distances are added to
both sides' sums. Memory stays at one row of distances, and n x k sums where they fit.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.points import SparsePoints
from clusterval._stats.distances.angles import refuse_rows
from clusterval._stats.distances.means import MeanDistances, Method
from clusterval._stats.distances.measurers import undefined_distance
from clusterval.typing import Floats, Integers

if TYPE_CHECKING:
    from clusterval._stats.clusters import ClusterStatistics


Measure = Callable[[int, int, int], Any]
"""Given i, start and stop: the distances from scored row i to that range of the scored rows."""

# The most n x k sums to keep, 32 MB. Past this, each pair is measured twice.
MAX_SUMS = 1 << 22
# A distance may be this share of the largest below 0, as rounding leaves 1 - cos.
ROUNDING = 1e-6


def by_function(statistics: ClusterStatistics) -> Method:
    """The user's function gets rows as X had them, the earlier row first."""
    data, scored = statistics.data, statistics.scored_rows
    function, options, values = data.metric, data.options, data.original
    assert callable(function)
    if isinstance(data.rows, SparsePoints):
        rows = [values[row : row + 1] for row in scored]
    else:
        values = values.view()
        values.flags.writeable = False
        rows = [values[row] for row in scored]

    def measure(i: int, start: int, stop: int) -> list[float]:
        row = rows[i]
        if start < i:
            return [function(other, row, **options) for other in rows[start:stop]]
        return [function(row, other, **options) for other in rows[start:stop]]

    return RowByRow(statistics, measure, getattr(function, "__name__", "given"))


def by_scipy(statistics: ClusterStatistics, *, is_shares: bool = False) -> Method:
    """For what no kernel covers. With `is_shares`, each row must be a set of proportions."""
    from scipy.spatial.distance import cdist

    data, name = statistics.data, str(statistics.data.metric)
    values = statistics.points.view(statistics.clustering.partition.scored)
    values = values.astype(bool if data.distance.method == "boolean" else np.float64, order="C")
    if is_shares:
        _scale_shares(values, statistics.scored_rows)

    def measure(i: int, start: int, stop: int) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            line = cdist(values[i : i + 1], values[start:stop], name, **data.options)[0]
        # For proportional rows scipy takes the root of a sum that rounding can leave below 0.
        return np.fmax(line, 0) if is_shares else line

    return RowByRow(statistics, measure, name)


def _scale_shares(values: Floats, scored: Integers) -> None:
    """Refuse rows that are no distributions, and scale the rest so that no total overflows."""
    largest = values.max(axis=1)
    refuse_rows(scored[values.min(axis=1) < 0], "has a negative value", "jensenshannon")
    refuse_rows(scored[largest == 0], "is all zero", "jensenshannon")
    values /= largest[:, None]


@dataclass(frozen=True)
class RowByRow:
    """A `Method` that calls `measure` row by row. Only a repeated row is paired with itself."""

    statistics: ClusterStatistics
    measure: Measure
    name: str
    needs_pairs = True
    by_pairs = None

    def __call__(self, rows: Integers | None = None) -> MeanDistances:
        clustering, scored = self.statistics.clustering, self.statistics.scored_rows
        codes, counts, n = clustering.partition.codes[scored], clustering.counts, len(scored)
        weights = np.ones(n) if clustering.weights is None else clustering.weights[scored]
        shares = rows is None and n * len(counts) <= MAX_SUMS
        earlier = np.zeros((len(counts), n if shares else 0))
        asked = range(n) if rows is None else scored.searchsorted(rows).tolist()
        means = MeanDistances.unknown(len(clustering.partition.codes), "float64")
        progress = self.statistics.runner.progress
        progress.expect(1e3 * n * len(asked) / (1 + shares))
        largest, lowest = 0.0, (0.0, 0, 0)
        for i in asked:
            start = i if shares else 0
            distances = self._line(i, start, scored, is_repeated=weights[i] > 1)
            at = int(distances.argmin())
            largest = max(largest, distances.max())
            lowest = min(lowest, (distances[at], scored[i], scored[start + at]))
            np.maximum(distances, 0, out=distances)
            terms = distances * weights[start:]
            terms[i - start] = distances[i - start] * (weights[i] - 1)
            sums: NDArray[Any] = np.bincount(codes[start:], terms, len(counts))
            if shares:
                sums += earlier[:, i]
                earlier[codes[i], i:] += weights[i] * distances
            each, row = sums / counts, scored[i]
            means.own[row], each[codes[i]] = each[codes[i]], np.inf
            means.nearest[row] = nearest = each.min()
            means.neighbor[row] = (each <= nearest * (1 + means.tie)).argmax()
            progress.advance(1e3 * len(distances))
        if lowest[0] < -ROUNDING * largest:
            raise undefined_distance(*lowest[1:], self.name, f"it is negative, {lowest[0]:g}")
        return means

    def _line(self, i: int, start: int, scored: Integers, *, is_repeated: bool) -> Floats:
        """The distances from scored row i to those from `start` on."""
        distances = np.zeros(len(scored) - start)
        for first, stop in (start, i), (i if is_repeated else i + 1, len(scored)):
            if first < stop:
                measured = np.asarray(self.measure(i, first, stop))
                if measured.size != stop - first or measured.dtype.kind in "cSU":
                    raise ValueError(f"metric must return one real number, not {measured[0]!r:.60}")
                distances[first - start : stop - start] = measured.ravel()
        if not (finite := np.isfinite(distances)).all():
            at = finite.argmin()
            why = f"it came out as {distances[at]}"
            raise undefined_distance(scored[i], scored[start + at], self.name, why)
        return distances
