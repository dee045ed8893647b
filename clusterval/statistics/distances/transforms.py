"""Distances that are plain ones on transformed features: standardised, whitened or weighted.

Rows are first moved to the features' medians, so that rounding does not grow with their offset.
"""

from copy import copy
from typing import Any

import numpy as np

from clusterval.inputs.points import CHUNK
from clusterval.inputs.space import Space, check_features
from clusterval.statistics.geometry import Geometry
from clusterval.statistics.split import Floats, split_rows, with_values

# Rows that the medians are taken over.
MEDIAN_ROWS = 255
# Eigenvalues of a correlation matrix under this share of the largest are rounding.
SINGULAR = 1e-14
# Whitening by a covariance loses digits with its condition number. Past this it is done twice.
WELL_CONDITIONED = 1e3


def standardized(geometry: Geometry) -> Geometry:
    """Each feature over its standard deviation: by default, that of the rows that are scored."""
    features, options = _about_medians(geometry), geometry.clustering.space.options
    if "V" in options:
        return _derived(geometry, _stretch(features, options["V"] ** -0.5), "euclidean")
    return _derived(geometry, _standardize(features, geometry), "euclidean")


def whitened(geometry: Geometry) -> Geometry:
    """Features whose covariance is the identity: by default, over the rows that are scored."""
    features = _about_medians(geometry, dense=True)
    if (inverse := geometry.clustering.space.options.get("VI")) is not None:
        return _derived(geometry, _multiply(features, _square_root(inverse)), "euclidean")
    d, total, weights = features.shape[1], geometry.clustering.total, _weights(geometry)
    singular = ValueError(
        "the covariance of X is singular, so its mahalanobis distance is undefined: it needs more "
        "rows than features, and no feature that is a combination of others; drop some or pass VI"
    )
    if np.count_nonzero(weights) <= d:
        raise singular
    features = _standardize(features, geometry)
    features -= np.einsum("i,if->f", weights, features) / total
    for _ in range(2):
        covariance = np.zeros((d, d))
        for rows in _chunks(features):
            covariance += features[rows].T @ (features[rows] * weights[rows, None])
        variances, axes = np.linalg.eigh(covariance / (total - 1))
        if variances[0] <= SINGULAR * variances[-1]:
            raise singular
        features = _multiply(features, axes / np.sqrt(variances))
        if variances[-1] < WELL_CONDITIONED * variances[0]:
            break
    return _derived(geometry, features, "euclidean")


def weighted(geometry: Geometry) -> Geometry:
    """The same norm or cosine, with the feature weights `w` moved into the features."""
    space = geometry.clustering.space
    name, options = str(space.metric), dict(space.options)
    w, p = options.pop("w"), options.get("p", 1 if name == "manhattan" else 2)
    features = _about_medians(geometry, moved=name != "cosine")
    factors = np.sign(w) if name == "chebyshev" else w ** (1 / p)
    return _derived(geometry, _stretch(features, factors), name, **options)


def _derived(geometry: Geometry, features: Any, metric: str, **options: Any) -> Geometry:
    clustering = copy(geometry.clustering)
    clustering.space = Space(check_features(features, geometry.runner), metric, options)
    return Geometry(clustering, geometry.runner)


def _weights(geometry: Geometry) -> Floats:
    """How many times each row counts."""
    weights, is_scored = geometry.clustering.weights, geometry.clustering.partition.codes >= 0
    return np.where(is_scored, 1.0 if weights is None else weights, 0.0)


def _about_medians(geometry: Geometry, *, dense: bool = False, moved: bool = True) -> Any:
    """A float64 copy of X with 0 in the rows left out. Only common sparse features are moved."""
    scored, is_left_out = geometry.scored_rows, geometry.clustering.partition.codes < 0
    sample = scored[:: len(scored) // MEDIAN_ROWS + 1]
    if geometry.is_sparse and not dense:
        matrix = geometry.sparse_matrix()
        if not moved:
            return matrix
        rows = split_rows(matrix, None)
        assert rows.columns is not None
        medians = np.zeros((1, rows.width))
        medians[0, rows.columns[: rows.common.values.shape[1]]] = _medians(
            rows.common.values[sample]
        )
        return matrix - type(matrix)(~is_left_out[:, None] * 1.0) @ type(matrix)(medians)
    values = geometry.points.values
    features = np.subtract(values, _medians(values[sample]) if moved else 0, dtype=np.float64)
    features[is_left_out] = 0
    return features


def _medians(sample: Any) -> Any:
    return np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2]


def _stretch(features: Any, factors: Floats) -> Any:
    if isinstance(features, np.ndarray):
        features *= factors
        return features
    return with_values(features, features.data * factors[features.indices])


def _standardize(features: Any, geometry: Geometry) -> Any:
    weights, total, d = _weights(geometry), geometry.clustering.total, features.shape[1]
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
    features = _stretch(features, np.ldexp(1.0, np.minimum(-np.frexp(largest)[1], 1023)))
    if isinstance(features, np.ndarray):
        means, squares = np.einsum("i,if->f", weights, features) / total, np.zeros(d)
        for rows in _chunks(features):
            squares += np.einsum("i,if->f", weights[rows], (features[rows] - means) ** 2)
    else:
        columns, weights = features.indices, weights.repeat(np.diff(features.indptr))
        means = np.bincount(columns, weights * features.data, d) / total
        squares = np.bincount(columns, weights * (features.data - means[columns]) ** 2, d)
        squares += (total - np.bincount(columns, weights, d)) * means**2
    return _stretch(features, np.sqrt((total - 1) / squares))


def _square_root(inverse: Floats) -> Floats:
    """A matrix R for which R R^T is the symmetric part of VI, which is all that a distance uses."""
    units = np.sqrt(np.abs(inverse.diagonal()))
    units[units == 0] = 1
    values, axes = np.linalg.eigh((inverse + inverse.T) / 2 / units / units[:, None])
    if values[0] < -np.sqrt(SINGULAR) * values[-1]:
        raise ValueError("VI must be positive semidefinite, as the inverse of a covariance is")
    return units[:, None] * axes * np.sqrt(np.maximum(values, 0))


def _multiply(features: Floats, matrix: Floats) -> Floats:
    for rows in _chunks(features):
        features[rows] = features[rows] @ matrix
    return features


def _chunks(features: Floats) -> list[slice]:
    step = max(CHUNK // features.shape[1], 256)
    return [slice(start, start + step) for start in range(0, len(features), step)]
