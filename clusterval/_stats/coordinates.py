"""Any X as dense Euclidean coordinates, a few rows at a time, for methods that draw lines."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.data import DistanceMatrix, MetricData
from clusterval._inputs.points import IncompletePoints, is_sparse
from clusterval._stats.distances.precomputed import entries
from clusterval._stats.gower import CategoryAxes
from clusterval.exceptions import UndefinedScoreError
from clusterval.typing import Floats, Integers, Mask

# Rows read to learn the features' scales and steps. More would find rarer values.
PROBED_ROWS = 1000
# Distances become this many coordinates, by the distances to this many rows. More cost time.
MOST_AXES, ANCHORS = 50, 256
# Wider sparse rows are folded into this many columns, each the sum of some of theirs.
FOLDED_WIDTH = 2048
# Steps are smoothed in at most this many features. A border across more is smooth already.
MOST_SMOOTHED = 32
# A feature is continuous if this share of the distinct rows, of which there are so many at least,
# have a value of their own. With a lower share, correlated counts would pass for continuous.
CONTINUOUS, FEWEST_DISTINCT_ROWS = 0.9, 8
# Copies up to this quantile of their number count as one row. A higher one would flatten a spike.
USUAL_COPIES = 0.9
# A value is rare if it is under this share of a commoner one on each side. Rare values may have
# been imputed if together they hold at most this share of the rows; more are a feature's own.
RARE, IMPUTED = 0.25, 0.12


def embedding(
    n: int, distances: Callable[[Integers, Integers], Floats]
) -> Callable[[Integers], Floats]:
    """A function from positions of rows to coordinates whose distances approach these.

    `distances(rows, others)` gives a matrix. This is classical scaling of a fixed sample of the
    n rows, extended to the rest.
    """

    def squares(rows: Integers) -> Floats:
        if not np.isfinite(found := distances(rows, anchors)).all():
            raise UndefinedScoreError("some distances between the rows of X are not finite")
        return np.square(found / unit)

    anchors = _fixed_sample(n, ANCHORS)
    unit = float(distances(anchors, anchors).max()) or 1.0
    means = (between := squares(anchors)).mean(axis=0)
    spreads, axes = np.linalg.eigh((means + means[:, None] - means.mean() - between) / 2)
    kept = np.flatnonzero(spreads > 1e-9 * spreads[-1])[-MOST_AXES:]
    if not len(kept):
        raise UndefinedScoreError("all rows of X are equal, so there is nothing to cluster")
    axes = axes[:, kept] / (2 * np.sqrt(spreads[kept]))
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(kept))])
    return lambda rows: np.einsum("ia,af->if", means - squares(rows), axes)


class Coordinates:
    """The rows of X in float64: weighted, standardised or at unit length if the distance is so."""

    def __init__(self, data: MetricData, repeats: Integers | None = None) -> None:
        """`repeats` lists rows of X, each as often as it counts. Positions then refer to it."""
        if isinstance(data.rows, IncompletePoints):
            raise UndefinedScoreError("this needs complete rows, but X has missing values")
        self._data, self._repeats = data, repeats
        self._axes: CategoryAxes | None = None
        n = data.n if repeats is None else len(repeats)
        probed = _fixed_sample(n, PROBED_ROWS)
        if isinstance(matrix := data.rows, DistanceMatrix):
            self._read = embedding(
                n, lambda rows, others: entries(matrix, self._of(rows)[:, None], self._of(others))
            )
        elif (table := data.table) is not None:
            self._axes = axes = CategoryAxes(table)
            self._read = lambda rows: axes(self._of(rows))
        else:
            self._read = self._features
            # A power of two brings the values near 1, where their squares are safe.
            self._exponent = -int(np.frexp(abs(data.take(self._of(probed))).max())[1])
        self._probe = self._read(probed)
        self._units = None
        if {"V", "VI"} & set(data.distance.options):
            self._units = np.where((spreads := self._probe.std(axis=0)) > 0, spreads, 1)
        self._origin = self._finish(self._probe[:1].copy())
        self._steps: dict[int, tuple[Floats, Floats, Floats]] = {}
        self.width = self._probe.shape[1]

    def __call__(self, positions: Integers) -> Floats:
        """Shape (len(positions), width). The origin is among the rows, so that no digits cancel."""
        return self._finish(self._read(positions)) - self._origin

    def for_density(
        self, positions: Integers, direction: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Mask]:
        """The coordinates of these rows, fit for counting, and which of the rows they are.

        Counts, ratings and flags have empty space between every two values, which is no sign of
        groups. So values are spread evenly over their steps, in the features that matter most to
        `direction`. Copies of a row are no further evidence, and are left out.
        """
        rows, stepped = self._read(positions), self._stepped
        kept = np.ones(len(rows), bool)
        if len(self._continuous) == 2:
            kept = _without_copies(rows[:, self._continuous] @ [1, 1j])
            rows = rows if kept.all() else rows[kept]
        if self._axes is not None:
            rows = self._axes.spread(rows, direction, rng)
            stepped = stepped[~self._axes.is_category[stepped]]
        for feature in stepped[np.argsort(-np.abs(direction[stepped]))[:MOST_SMOOTHED]]:
            values, below, above = self._steps_of(feature)
            at = values.searchsorted(rows[:, feature]).clip(max=len(values) - 1)
            moves = rng.random(len(rows)) * (below + above)[at] - below[at]
            rows[:, feature] += moves * (values[at] == rows[:, feature])
        return self._finish(rows) - self._origin, kept

    @cached_property
    def _n_values(self) -> Integers:
        """Shape (width,): each feature's number of distinct values among the probed rows."""
        return 1 + np.count_nonzero(np.diff(np.sort(self._probe, axis=0), axis=0), axis=0)

    @cached_property
    def _continuous(self) -> Integers:
        """Up to two features so fine that only copies of a row agree on both."""
        n_rows = len({hash(row.tobytes()) for row in self._probe})
        least = max(CONTINUOUS * n_rows, FEWEST_DISTINCT_ROWS)
        return np.flatnonzero(self._n_values >= least)[:2]

    @cached_property
    def _stepped(self) -> Integers:
        """The features that vary, but in which most values are repeats."""
        n_rows = self._n_values.max() if len(self._continuous) == 2 else len(self._probe)
        return np.flatnonzero((self._n_values > 1) & (2 * (self._n_values - 1) < n_rows))

    def _steps_of(self, feature: int) -> tuple[Floats, Floats, Floats]:
        """A feature's values, and how far each reaches down and up: halfway to the next.

        A gap over twice as wide as the usual one, and as that on the value's other side, is real
        and stays open. A few rare values between common ones, as imputation leaves, make no steps.
        """
        if feature not in self._steps:
            values, counts = np.unique(self._probe[:, feature], return_counts=True)
            around = np.minimum(*(np.maximum.accumulate(counts[::way])[::way] for way in (1, -1)))
            if counts[is_rare := counts < RARE * around].sum() <= IMPUTED * counts.sum():
                values = values[~is_rare]
            halves = np.pad(np.diff(values) / 2, 1, "edge")
            below, above, reach = halves[:-1], halves[1:], 2 * halves.clip(min=np.median(halves))
            self._steps[feature] = values, below.clip(max=reach[1:]), above.clip(max=reach[:-1])
        return self._steps[feature]

    def _of(self, positions: Integers) -> Integers:
        return positions if self._repeats is None else self._repeats[positions]

    def _features(self, positions: Integers) -> Floats:
        rows = self._data.take(self._of(positions)).astype(np.float64)
        weights = self._data.options.get("w")
        if weights is not None and "w" in self._data.distance.options:
            rows = rows * np.sqrt(weights / weights.max())
        if is_sparse(rows):
            rows, width = rows.tocsr(), min(rows.shape[1], FOLDED_WIDTH)
            columns = rows.indices.astype(np.int64)
            if width < rows.shape[1]:  # A multiplicative hash, which parts neighbouring columns.
                columns = (columns * 2654435761 >> 16) % width
            rows = type(rows)((rows.data, columns, rows.indptr), (len(positions), width)).toarray()
        return np.ldexp(rows, self._exponent, out=rows)

    def _finish(self, rows: Floats) -> Floats:
        distance = self._data.distance
        if self._units is not None:
            rows /= self._units
        if distance.centres_rows:
            rows -= rows.mean(axis=1, keepdims=True)
        if distance.measures == "angle":
            lengths = np.sqrt(np.einsum("if,if->i", rows, rows))
            rows /= np.where(lengths > 0, lengths, 1)[:, None]
        return rows


def _without_copies(keys: NDArray[Any]) -> Mask:
    """Keep one row of each key, or more in proportion if the key is far commoner than usual."""
    order = keys.argsort(kind="stable")
    _, firsts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    kept = np.ones(len(keys), bool)
    if FEWEST_DISTINCT_ROWS <= len(counts) < len(keys):
        usual = np.sort(counts)[int(USUAL_COPIES * (len(counts) - 1))]
        kept[order] = (np.arange(len(keys)) - firsts.repeat(counts)) % usual == 0
    return kept


def _fixed_sample(n: int, count: int) -> Integers:
    return np.sort(np.random.default_rng(0).choice(n, min(n, count), replace=False))
