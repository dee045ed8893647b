"""Distances that are plain ones on transformed features: standardised, whitened or weighted.

Transforming a row rounds it in proportion to its size, so the rows are first moved to their
medians. Rows that are still far out beside their own distances are done again, about one of them.
"""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.points import CHUNK, Points
from clusterval.inputs.space import Space, check_features
from clusterval.runtime.runner import Runner
from clusterval.statistics.distances.angles import refuse_undefined
from clusterval.statistics.distances.mending import mend
from clusterval.statistics.distances.nearness import Method, Nearness
from clusterval.statistics.distances.panels import PanelMeasurer
from clusterval.statistics.distances.planner import Planner
from clusterval.statistics.geometry import Geometry
from clusterval.statistics.matrices import Cholesky, row_products
from clusterval.statistics.split import Floats, SplitRows, split_rows, with_values

# Besides the norms, these take weights as a stretch of each feature, but their origin must stay.
ANCHORED = ("cosine", "correlation", "braycurtis")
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

    def then(self, step: Floats) -> "Transform":
        """One more step. Dense features are changed in place."""
        features = _apply(self.features, step, self.runner)
        return self._replace(steps=[*self.steps, step], features=features)

    def geometry_like(self, geometry: Geometry) -> Geometry:
        """The same clustering of the mapped rows."""
        clustering, data = copy(geometry.clustering), check_features(self.features, geometry.runner)
        if isinstance(data, Points):
            data = replace(data, is_copy=True)
        clustering.space = Space(data, self.metric, dict(self.options))
        return Geometry(clustering, geometry.runner)


class Transformed:
    """A `Method` for a transform that does not care where the origin is."""

    def __init__(
        self, geometry: Geometry, transform: Transform, method_for: Callable[[Geometry], Method]
    ) -> None:
        self._geometry, self._transform, self._method_for = geometry, transform, method_for
        self._method = method_for(transform.geometry_like(geometry))
        self._sizes = _row_sizes(transform.features)
        self.needs_pairs = self._method.needs_pairs

    def __call__(self, rows: NDArray[np.int64] | None = None) -> Nearness:
        """See `Method`."""
        geometry, found, sizes = self._geometry, self._method(rows), self._sizes.copy()
        clustering, rows = geometry.clustering, geometry.scored_rows if rows is None else rows
        rows = rows[clustering.sizes[clustering.partition.codes[rows]] > 1]
        dense = isinstance(self._transform.features, np.ndarray)
        while len(rows := rows[_reach(found, rows) < ROUNDED_AWAY * sizes[rows]]):
            moved = self._transform._replace(features=_moved(geometry, rows[:1], dense=dense))
            for step in self._transform.steps:
                moved = moved.then(step)
            new_sizes = _row_sizes(moved.features)
            near = rows[new_sizes[rows] <= SHRUNK * sizes[rows]]
            mend(found, self._method_for(moved.geometry_like(geometry))(near), near)
            sizes[near] = new_sizes[near]
        return found


def standardized(geometry: Geometry) -> Transform:
    """Each feature over its standard deviation: by default, that of the rows that are scored."""
    variances = geometry.clustering.space.options.get("V")
    start = _about_medians(geometry, dense=not geometry.is_sparse)
    return _standardize(start, geometry) if variances is None else start.then(variances**-0.5)


def whitened(geometry: Geometry) -> Transform:
    """Features whose covariance is the identity: by default, over the rows that are scored."""
    start = _about_medians(geometry, dense=True)
    if (inverse := geometry.clustering.space.options.get("VI")) is not None:
        return start.then(_square_root(inverse, geometry.runner))
    d, total, weights = start.features.shape[1], geometry.clustering.total, _weights(geometry)
    singular = ValueError(
        "the covariance of X is singular, so its mahalanobis distance is undefined: it needs more "
        "rows than features, and no feature that is a combination of others; drop some or pass VI"
    )
    if np.count_nonzero(weights) <= d:
        raise singular
    transform = _standardize(start, geometry)
    for _ in range(2):
        means = np.einsum("i,if->f", weights, transform.features) / total
        covariance = np.zeros((d, d))
        for rows in _chunks(transform.features):
            centred = (transform.features[rows] - means) * np.sqrt(weights[rows, None])
            covariance += row_products(centred.T, centred.T, geometry.runner)
        factored = Cholesky.of(covariance / (total - 1), SINGULAR * d)
        if len(factored.pivots) < d:
            raise singular
        transform = transform.then(step := factored.whitening())
        if np.abs(step).max() < WELL_CONDITIONED:
            break
    return transform


def weighted(geometry: Geometry) -> Transform:
    """The same distance, with the feature weights `w` moved into the features."""
    space, dense = geometry.clustering.space, not geometry.is_sparse
    name, options = str(space.metric), dict(space.options)
    w, p = options.pop("w"), options.get("p", 1 if name in ("manhattan", "braycurtis") else 2)
    if name == "correlation":
        name, start = "cosine", Transform([], _centred(geometry, w), geometry.runner)
    elif name in ANCHORED:
        start = Transform([], _moved(geometry, None, dense=dense), geometry.runner)
    else:
        start = _about_medians(geometry, dense=dense)
    start = start._replace(metric=name, options=tuple(options.items()))
    return start.then(np.sign(w) if name == "chebyshev" else w ** (1 / p))


def weighted_terms(geometry: Geometry) -> Method:
    """Minkowski of order under 1, with each weight applied after the difference is taken.

    Such a power magnifies the rounding of a small difference, and w ** (1 / p) can underflow.
    """
    clustering, runner = geometry.clustering, geometry.runner
    w, p = clustering.space.options["w"], clustering.space.options["p"]
    if geometry.is_sparse:
        rows = split_rows(geometry.sparse_matrix())
    else:
        rows = SplitRows.of_dense(geometry.points)
    factors = (w if rows.columns is None else w[rows.columns]) / w.max()
    # The distances' common factor is applied as two roots, since it may be out of range itself.
    root = 2.0 ** np.clip(-np.log2(w.max()) / (2 * p), -1022, 1023)
    measurer = PanelMeasurer(
        rows, clustering, runner, (rows.scale, root, root), "minkowski", p, factors
    )
    return Planner(clustering, geometry.members, measurer, runner)


def _centred(geometry: Geometry, w: Floats) -> Floats:
    """Each row less its weighted mean, at any scale."""
    features, is_constant = _moved(geometry, None, dense=True), []
    for rows in _chunks(features):
        chunk = features[rows]
        chunk *= w > 0
        np.ldexp(chunk, -np.frexp(np.abs(chunk).max(axis=1, keepdims=True))[1], out=chunk)
        chunk -= chunk[:, [w.argmax()]]  # So that an offset takes no digits from the mean.
        is_constant.append(~chunk[:, w > 0].any(axis=1))
        chunk -= np.einsum("if,f->i", chunk, w / w.max())[:, None] / (w / w.max()).sum()
    is_scored = geometry.clustering.partition.codes >= 0
    refuse_undefined(np.concatenate(is_constant) & is_scored, centre=True)
    return features


def _reach(found: Nearness, rows: NDArray[np.int64]) -> Floats:
    """The larger of each row's two mean distances, as a length in the units of the features."""
    larger = np.maximum(found.own[rows], found.nearest[rows])
    with np.errstate(over="ignore", under="ignore"):
        return larger ** (1 / len(found.scales)) / found.scales[0]


def _row_sizes(features: Any) -> Floats:
    if isinstance(features, np.ndarray):
        return np.concatenate([np.abs(features[rows]).max(axis=1) for rows in _chunks(features)])
    return abs(features).max(axis=1).toarray().ravel()


def _weights(geometry: Geometry) -> Floats:
    """How many times each row counts."""
    weights, is_scored = geometry.clustering.weights, geometry.clustering.partition.codes >= 0
    return np.where(is_scored, 1.0 if weights is None else weights, 0.0)


def _about_medians(geometry: Geometry, *, dense: bool) -> Transform:
    scored = geometry.scored_rows
    sample = scored[:: len(scored) // MEDIAN_ROWS + 1]
    return Transform([], _moved(geometry, sample, dense=dense), geometry.runner)


def _moved(geometry: Geometry, sample: NDArray[np.int64] | None, *, dense: bool) -> Any:
    """A float64 copy of X, less the medians of some rows. Those of sparse rows are mostly 0."""
    is_scored = geometry.clustering.partition.codes >= 0
    values: Any = geometry.points.values if dense else geometry.sparse_matrix()
    origin = np.zeros(values.shape[1])
    if sample is not None:
        some = values[sample] if dense else values[sample].toarray()
        origin[:] = np.sort(some, axis=0)[len(some) // 2]
    if not dense:
        return values - type(values)(is_scored[:, None] * 1.0) @ type(values)(origin[None])
    features = np.zeros(values.shape)
    for rows in _chunks(features):
        np.subtract(values[rows], origin, out=features[rows], where=is_scored[rows, None])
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


def _standardize(transform: Transform, geometry: Geometry) -> Transform:
    features, weights, total = transform.features, _weights(geometry), geometry.clustering.total
    d = features.shape[1]
    if isinstance(features, np.ndarray):
        largest = np.maximum(features.max(axis=0), -features.min(axis=0))
    else:
        largest = np.zeros(d)
        np.maximum.at(largest, features.indices, np.abs(features.data))
    if not largest.all():
        raise ValueError(
            f"column {largest.argmin()} of X is constant, so its "
            f"{geometry.clustering.space.metric} distance is undefined; drop that column"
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
