"""X together with its distance, checked once however many labelings are scored on it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from clusterval.inputs.gaps import GappedPoints, check_gapped
from clusterval.inputs.matrix import DistanceMatrix, check_matrix, looks_like_distances
from clusterval.inputs.metrics import Metric, check_feature_options, check_metric
from clusterval.inputs.points import Points, check_points
from clusterval.inputs.sparse import SparsePoints, check_sparse, is_sparse
from clusterval.runtime.notices import UndefinedScoreError
from clusterval.runtime.runner import Runner

__all__ = ["Metric", "Space", "check_space"]

# Sparse rows are read as dense ones if that takes at most this many cells for each stored value
# and each row, or this many in all.
CELLS_PER_VALUE = 4
SMALL_BLOCK = 1 << 16
# The most values of a sparse X that are made dense, for a method that has no sparse form.
DENSE_BLOCK = 1 << 24


@dataclass(frozen=True, eq=False)
class Space:
    """Checked data, and the distance between its rows."""

    data: Points | SparsePoints | GappedPoints | DistanceMatrix
    metric: Metric = "euclidean"
    """A key of `inputs.metrics.DISTANCES`, or the user's function."""
    options: Mapping[str, Any] = field(default_factory=dict)
    original: Any = None
    """For the user's function: X as an array or CSR matrix that keeps its integers as they are."""

    @property
    def kind(self) -> Literal["dense", "gapped", "sparse", "precomputed"]:
        """What `values` is: an array of features, one with NaN, a CSR array, or the distances."""
        if isinstance(self.data, DistanceMatrix):
            return "precomputed"
        if isinstance(self.data, GappedPoints):
            return "gapped"
        return "sparse" if isinstance(self.data, SparsePoints) else "dense"

    @property
    def values(self) -> Any:
        """The data as stored. Distances are square or condensed, and not yet validated."""
        return self.data.values

    @property
    def n(self) -> int:
        """The number of rows."""
        return self.data.n if isinstance(self.data, DistanceMatrix) else self.values.shape[0]

    @property
    def is_nearly_dense(self) -> bool:
        """Whether sparse rows are so full or so small that their dense form is hardly larger."""
        room = max(CELLS_PER_VALUE * (self.values.nnz + self.n), SMALL_BLOCK)
        return bool(math.prod(self.values.shape) <= room)

    @cached_property
    def points(self) -> Points:
        """Dense, complete rows. Where there are none, this is an `UndefinedScoreError`."""
        if isinstance(self.data, Points):
            return self.data
        if isinstance(self.data, DistanceMatrix):
            raise UndefinedScoreError("this index needs features, but X holds distances")
        if isinstance(self.data, GappedPoints):
            raise UndefinedScoreError("this index needs complete rows, but X has missing values")
        if math.prod(self.values.shape) > DENSE_BLOCK and not self.is_nearly_dense:
            raise UndefinedScoreError(
                f"this needs dense rows, and a sparse X of over {DENSE_BLOCK:,} cells is never "
                "made dense; pass X.toarray(), or reduce its features first"
            )
        with Runner(1, False) as runner:
            return check_points(self.values.toarray(), runner)


def check_features(X: Any, runner: Runner) -> Points | SparsePoints:
    """Check complete rows, dense or sparse."""
    return check_sparse(X) if is_sparse(X) else check_points(X, runner)


def check_space(X: Any, runner: Runner, metric: Metric = "euclidean", **options: Any) -> Space:
    """Check X, the metric and its options."""
    metric, options = check_metric(metric, options)
    if metric == "precomputed":
        return Space(check_matrix(X), metric)
    data: Points | SparsePoints | GappedPoints
    if metric == "nan_euclidean" and not is_sparse(X):
        data, options = check_gapped(X, runner, **options), {}
    elif metric == "nan_euclidean" and options:
        raise ValueError("missing_values needs a dense X")
    else:
        data = check_features(X, runner)
    if metric == "nan_euclidean" and not isinstance(data, GappedPoints):
        metric = "euclidean"
    if isinstance(data, Points) and looks_like_distances(data.values):
        raise ValueError(
            "X is square, symmetric and zero on its diagonal, so it holds distances, not features. "
            "Pass metric='precomputed' where that is an option, and otherwise the features that "
            "the distances came from. If these really are features, add a column of zeros"
        )
    if isinstance(metric, str):
        return Space(data, metric, check_feature_options(metric, options, data.values.shape[1]))
    return Space(data, metric, options, _original(X, data.values))


def _original(X: Any, values: Any) -> Any:
    if is_sparse(X):
        return X.reshape(values.shape).tocsr()
    array = np.asarray(X)
    return array.reshape(values.shape) if array.dtype.kind in "biu" else values
