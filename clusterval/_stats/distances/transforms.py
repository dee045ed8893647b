"""Distances that are plain ones on transformed features: standardised, whitened or weighted.

Transforming a row rounds it in proportion to its size, so the rows are first moved to their
medians. Rows that are still far out beside their own distances are done again, about one of them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from clusterval._inputs.data import MetricData, check_features
from clusterval._inputs.points import Points
from clusterval._kernels.arguments import CHUNK, Rows
from clusterval._runtime.machine import dense_kernels
from clusterval._runtime.threads import Runner
from clusterval._stats.distances.angles import refuse_undefined
from clusterval._stats.distances.means import MeanDistances, overwrite_rows
from clusterval._stats.sparse_rows import with_values
from clusterval.typing import Floats, Integers

if TYPE_CHECKING:
    from clusterval._stats.clusters import ClusterStatistics


# Rows that the medians are taken over.
MEDIAN_ROWS = 9
# A row whose mean distances are under this share of its size has lost too many digits. It is done
# again together with the others that the new origin shrinks by the second factor.
ROUNDED_AWAY = 2.0**-17
SHRUNK = 2.0**-6
# A feature with under d times this share of its variance left by the others adds only rounding.
SINGULAR = 4e-15
# Whitening loses digits as it stretches a feature. Past this factor it is done twice.
WELL_CONDITIONED = 10


class Transform(NamedTuple):
    """A linear map, and the distance to take after it."""

    steps: list[Floats]
    """Each is a factor for every feature, or a matrix with a row for each new feature."""
    features: Any
    """The mapped rows: a float64 array or CSR array, with 0 in the rows that are left out."""
    runner: Runner
    metric: str = "euclidean"
    options: tuple[tuple[str, float], ...] = ()

    def then(self, step: Floats) -> Transform:
        """One more step. Dense features are changed in place."""
        features = _apply(self.features, step, self.runner)
        return self._replace(steps=[*self.steps, step], features=features)

    def data(self) -> MetricData:
        """The mapped rows, checked, under the distance that follows the map."""
        rows = check_features(self.features, self.runner)
        rows = replace(rows, is_copy=True) if isinstance(rows, Points) else rows
        return MetricData(rows, self.metric, dict(self.options))


class Transformed:
    """A `Method` on transformed features, for distances that a shift of all rows leaves alone."""

    def __init__(
        self, statistics: ClusterStatistics, make: Callable[[ClusterStatistics], Transform]
    ) -> None:
        def prepare() -> tuple[Transform, MetricData, Floats]:
            transform = make(statistics)
            return transform, statistics.like_data(transform.data()), _row_sizes(transform.features)

        self._statistics = statistics
        self._transform, data, self._sizes = statistics.shared("transform", prepare)
        self._method = statistics.on(data).method
        self.needs_pairs, self.by_pairs = self._method.needs_pairs, self._method.by_pairs

    def __call__(self, rows: Integers | None = None) -> MeanDistances:
        statistics, means, sizes = self._statistics, self._method(rows), self._sizes.copy()
        clustering, rows = statistics.clustering, statistics.scored_rows if rows is None else rows
        rows = rows[clustering.sizes[clustering.partition.codes[rows]] > 1]
        dense = isinstance(self._transform.features, np.ndarray)
        while len(rows := rows[_reach(means, rows) < ROUNDED_AWAY * sizes[rows]]):
            moved = self._transform._replace(features=_moved(statistics, rows[:1], dense=dense))
            for step in self._transform.steps:
                moved = moved.then(step)
            new_sizes = _row_sizes(moved.features)
            near = rows[new_sizes[rows] <= SHRUNK * sizes[rows]]
            overwrite_rows(means, statistics.on(moved.data()).method(near), near)
            sizes[near] = new_sizes[near]
        return means


def standardizing(statistics: ClusterStatistics) -> Transform:
    """Each feature over its standard deviation: by default, that of the rows that are scored."""
    variances = statistics.data.options.get("V")
    start = _about_medians(statistics, dense=not statistics.is_sparse)
    return _standardize(start, statistics) if variances is None else start.then(variances**-0.5)


def whitening(statistics: ClusterStatistics) -> Transform:
    """Features whose covariance is the identity: by default, over the rows that are scored."""
    start = _about_medians(statistics, dense=True)
    if (inverse := statistics.data.options.get("VI")) is not None:
        return start.then(_square_root(inverse, statistics.runner))
    d, total, weights = start.features.shape[1], statistics.clustering.total, _weights(statistics)
    singular = ValueError(
        "the covariance of X is singular, so its mahalanobis distance is undefined: it needs more "
        "rows than features, and no feature that is a combination of others; drop some or pass VI"
    )
    if np.count_nonzero(weights) <= d:
        raise singular
    transform = _standardize(start, statistics)
    for _ in range(2):
        means = np.einsum("i,if->f", weights, transform.features) / total
        covariance = np.zeros((d, d))
        for rows in _chunks(transform.features):
            centred = (transform.features[rows] - means) * np.sqrt(weights[rows, None])
            covariance += row_products(centred.T, centred.T, statistics.runner)
        factored = Cholesky.of(covariance / (total - 1), SINGULAR * d)
        if len(factored.pivots) < d:
            raise singular
        transform = transform.then(step := factored.whitening())
        if np.abs(step).max() < WELL_CONDITIONED:
            break
    return transform


def weighting(statistics: ClusterStatistics) -> Transform:
    """The same distance, with the feature weights `w` moved into the features."""
    data, dense = statistics.data, not statistics.is_sparse
    name, options, distance = str(data.metric), dict(data.options), data.distance
    w, p = options.pop("w"), options.get("p", distance.order)
    if distance.centres_rows:
        name, start = "cosine", Transform([], _centred(statistics, w), statistics.runner)
    elif distance.weighting == "stretch about zero":
        start = Transform([], _moved(statistics, None, dense=dense), statistics.runner)
    else:
        start = _about_medians(statistics, dense=dense)
    start = start._replace(metric=name, options=tuple(options.items()))
    return start.then(np.sign(w) * w ** (1 / p))


def _centred(statistics: ClusterStatistics, w: Floats) -> Floats:
    """Each row less its weighted mean, at any scale."""
    features, is_constant = _moved(statistics, None, dense=True), []
    for rows in _chunks(features):
        chunk = features[rows]
        chunk *= w > 0
        np.ldexp(chunk, -np.frexp(np.abs(chunk).max(axis=1, keepdims=True))[1], out=chunk)
        chunk -= chunk[:, [w.argmax()]]  # So that an offset takes no digits from the mean.
        is_constant.append(~chunk[:, w > 0].any(axis=1))
        chunk -= np.einsum("if,f->i", chunk, w / w.max())[:, None] / (w / w.max()).sum()
    is_scored = statistics.clustering.partition.codes >= 0
    refuse_undefined(np.concatenate(is_constant) & is_scored, centre=True)
    return features


def _reach(means: MeanDistances, rows: Integers) -> Floats:
    """The larger of each row's two mean distances, as a length in the units of the features."""
    larger = np.maximum(means.own[rows], means.nearest[rows])
    with np.errstate(over="ignore", under="ignore"):
        return larger ** (1 / len(means.scales)) / means.scales[0]


def _row_sizes(features: Any) -> Floats:
    if isinstance(features, np.ndarray):
        return np.concatenate([np.abs(features[rows]).max(axis=1) for rows in _chunks(features)])
    return abs(features).max(axis=1).toarray().ravel()


def _weights(statistics: ClusterStatistics) -> Floats:
    """How many times each row counts."""
    weights, is_scored = statistics.clustering.weights, statistics.clustering.partition.codes >= 0
    return np.where(is_scored, 1.0 if weights is None else weights, 0.0)


def _about_medians(statistics: ClusterStatistics, *, dense: bool) -> Transform:
    scored = statistics.scored_rows
    sample = scored[:: len(scored) // MEDIAN_ROWS + 1]
    return Transform([], _moved(statistics, sample, dense=dense), statistics.runner)


def _moved(statistics: ClusterStatistics, sample: Integers | None, *, dense: bool) -> Any:
    """A float64 copy of X, less the medians of some rows. Those of sparse rows are mostly 0."""
    is_scored = statistics.clustering.partition.codes >= 0
    rows: Any = statistics.points if dense else statistics.sparse_matrix()
    origin = np.zeros(rows.shape[1])
    if sample is not None:
        some = rows.take(sample) if dense else rows[sample].toarray()
        origin[:] = np.sort(some, axis=0)[len(some) // 2]
    if not dense:
        return rows - type(rows)(is_scored[:, None] * 1.0) @ type(rows)(origin[None])
    features = np.zeros(rows.shape)
    for chunk in rows.chunks():
        np.subtract(rows.take(chunk), origin, out=features[chunk], where=is_scored[chunk, None])
    return features


def _apply(features: Any, step: Floats, runner: Runner) -> Any:
    if not isinstance(features, np.ndarray):
        return with_values(features, features.data * step[features.indices])
    for rows in _chunks(features):
        if step.ndim == 1:
            features[rows] *= step
        else:
            features[rows] = row_products(features[rows], step, runner)
    return features


def _standardize(transform: Transform, statistics: ClusterStatistics) -> Transform:
    features, weights, total = transform.features, _weights(statistics), statistics.clustering.total
    d = features.shape[1]
    if isinstance(features, np.ndarray):
        largest = np.maximum(features.max(axis=0), -features.min(axis=0))
    else:
        largest = np.zeros(d)
        np.maximum.at(largest, features.indices, np.abs(features.data))
    if not largest.all():
        raise ValueError(
            f"column {largest.argmin()} of X is constant, so its "
            f"{statistics.data.metric} distance is undefined; drop that column"
        )
    # Brought near 1 first, so that no square overflows or underflows.
    transform = transform.then(np.ldexp(1.0, np.minimum(-np.frexp(largest)[1], 1023)))
    features = transform.features
    if isinstance(features, np.ndarray):
        means, squares = np.einsum("i,if->f", weights, features) / total, np.zeros(d)
        for rows in _chunks(features):
            centred = features[rows] - means
            squares += np.einsum("i,if->f", weights[rows], np.square(centred, out=centred))
    else:
        columns, weights = features.indices, weights.repeat(np.diff(features.indptr))
        means = np.bincount(columns, weights * features.data, d) / total
        squares = np.bincount(columns, weights * (features.data - means[columns]) ** 2, d)
        squares += (total - np.bincount(columns, weights, d)) * means**2
    return transform.then(np.sqrt((total - 1) / squares))


def _square_root(inverse: Floats, runner: Runner) -> Floats:
    """A matrix F for which F^T F is the symmetric part of VI, which is all that a distance uses."""
    units = np.sqrt(np.abs(inverse.diagonal()))
    units[units == 0] = 1
    symmetric = (inverse + inverse.T) / 2 / units / units[:, None]
    factor = Cholesky.of(symmetric, np.finfo(float).eps * len(inverse)).factor
    if np.abs(row_products(factor.T, factor.T, runner) - symmetric).max() > np.sqrt(SINGULAR):
        raise ValueError("VI must be positive semidefinite, as the inverse of a covariance is")
    return factor * units


def _chunks(features: Floats) -> list[slice]:
    step = max(CHUNK // features.shape[1], 64)
    return [slice(start, start + step) for start in range(0, len(features), step)]


def row_products(left: Floats, right: Floats, runner: Runner) -> Floats:
    """`left @ right.T`. BLAS and LAPACK are not used here, since their threads change bits."""
    operands = (Rows(np.ascontiguousarray(matrix)) for matrix in (left, right))
    return runner.run(dense_kernels().Products(*operands)).products


class Cholesky(NamedTuple):
    """A factor F with F.T @ F equal to the matrix, triangular in the order of its `pivots`."""

    factor: Floats
    pivots: list[int]
    """As many as the matrix's rank. The factor's later rows are 0."""

    @classmethod
    def of(cls, matrix: Floats, negligible: float) -> Cholesky:
        """Factor a symmetric matrix until what is left of its diagonal is negligible."""
        factor, left, pivots = np.zeros_like(matrix), matrix.diagonal().copy(), list[int]()
        while len(pivots) < len(matrix) and left[pivot := int(left.argmax())] > negligible:
            earlier, row = factor[: len(pivots)], factor[len(pivots)]
            row[:] = matrix[pivot] - np.einsum("k,kf->f", earlier[:, pivot].copy(), earlier)
            row /= np.sqrt(left[pivot])
            row[pivots] = 0
            pivots.append(pivot)
            left -= row * row
            left[pivot] = 0
        return cls(factor, pivots)

    def whitening(self) -> Floats:
        """The inverse of F.T. Its rows turn features of this covariance into uncorrelated ones."""
        inverse = np.zeros_like(self.factor)
        for j, pivot in enumerate(self.pivots):
            inverse[j] = -np.einsum("k,kf->f", self.factor[:j, pivot].copy(), inverse[:j])
            inverse[j, pivot] += 1
            inverse[j] /= self.factor[j, pivot]
        return inverse
