"""X together with its distance, checked once however many labelings are scored on it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.annotated import points_in
from clusterval._inputs.columns import holds_categories
from clusterval._inputs.containers import as_array, check_column_types, refuse_dask
from clusterval._inputs.metrics import Distance, check_feature_options, check_metric, distance_of
from clusterval._inputs.mixed import MixedPoints, check_mixed, encode_table
from clusterval._inputs.points import (
    IncompletePoints,
    Points,
    SparsePoints,
    canonical_rows,
    check_incomplete,
    check_points,
    check_sparse,
    is_sparse,
)
from clusterval._kernels.arguments import Rows, Stored
from clusterval._runtime.threads import Runner, one_thread
from clusterval.exceptions import UndefinedScoreError
from clusterval.typing import Integers, Mask, Metric

# Sparse rows are read as dense ones if that takes at most this many cells for each stored value
# and each row, or this many in all.
CELLS_PER_VALUE = 4
SMALL_BLOCK = 1 << 16
# The most values of a sparse X that are made dense, for a method that has no sparse form.
DENSE_BLOCK = 1 << 24
# Rows compared with their columns, to tell whether features look like distances.
PROBED_ROWS = 8


@dataclass(frozen=True, eq=False)
class DistanceMatrix:
    """The distances between n rows."""

    values: NDArray[Any]
    """n by n, or condensed as by `pdist`. The user's own array, of any real dtype and strides."""
    n: int


@dataclass(frozen=True, eq=False)
class MetricData:
    """Checked data, and the distance between its rows."""

    rows: Points | SparsePoints | IncompletePoints | MixedPoints | DistanceMatrix
    metric: Metric = "euclidean"
    """A key of `DISTANCES`, or the user's function."""
    options: Mapping[str, Any] = field(default_factory=dict)
    original: Any = None
    """For the user's function: X as an array or CSR matrix that keeps its integers as they are."""
    prepared: dict[str, Any] | None = None
    """What was worked out from X alone, by name. None unless several labelings will share it."""
    is_category: Mask | None = None
    """Shape (d,), if some of the features in `rows` number categories, and so have no mean."""

    @property
    def distance(self) -> Distance:
        """The metric's row in the table of distances."""
        return distance_of(self.metric)

    @property
    def values(self) -> Any:
        """Dense or CSR features, or distances that are not yet checked. See `Rows.values`."""
        return self.rows.values

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `values`, without the copy that those may take."""
        return (self.rows if isinstance(self.rows, Points) else self.values).shape

    @property
    def n(self) -> int:
        """The number of rows."""
        return self.rows.n if isinstance(self.rows, DistanceMatrix) else self.shape[0]

    @property
    def d(self) -> int:
        """The number of features."""
        return self.shape[1]

    @property
    def table(self) -> MixedPoints | None:
        """The rows as numbers and categories, under a distance that was given such a table."""
        if self.is_category is None:
            return self.rows if isinstance(self.rows, MixedPoints) else None
        return MixedPoints(self.values, self.is_category, self.options.get("w", np.ones(self.d)))

    def take(self, positions: Integers) -> Any:
        """A few rows of features."""
        rows = self.rows
        return rows.take(positions) if isinstance(rows, Points) else self.values[positions]

    def shared(self) -> Self:
        """The same data, set to keep what does not depend on the labels."""
        return replace(self, prepared={})

    @property
    def is_nearly_dense(self) -> bool:
        """Whether sparse rows are so full or so small that their dense form is hardly larger."""
        room = max(CELLS_PER_VALUE * (self.values.nnz + self.n), SMALL_BLOCK)
        return bool(math.prod(self.values.shape) <= room)

    @cached_property
    def points(self) -> Points:
        """Dense, complete rows. Where there are none, this is an `UndefinedScoreError`."""
        if isinstance(self.rows, Points):
            return self.rows
        if isinstance(self.rows, DistanceMatrix):
            raise UndefinedScoreError("this index needs features, but X holds distances")
        if isinstance(self.rows, IncompletePoints):
            raise UndefinedScoreError("this index needs complete rows, but X has missing values")
        if isinstance(self.rows, MixedPoints):
            raise UndefinedScoreError(
                "this needs Euclidean features, but under the gower distance X is a mixed table"
            )
        if math.prod(self.values.shape) > DENSE_BLOCK and not self.is_nearly_dense:
            raise UndefinedScoreError(
                f"this needs dense rows, and a sparse X of over {DENSE_BLOCK:,} cells is never "
                "made dense; pass X.toarray(), or reduce its features first"
            )
        with one_thread() as runner:
            return check_points(self.values.toarray(), runner)


def check_features(X: Any, runner: Runner) -> Points | SparsePoints:
    """Check complete rows, dense or sparse."""
    return check_sparse(X) if is_sparse(X) else check_points(X, runner)


def check_data(X: Any, runner: Runner, metric: Metric = "euclidean", **options: Any) -> MetricData:
    """Check X, the metric and its options."""
    metric, options = check_metric(metric, options)
    X, reads = points_in(X), distance_of(metric).reads
    if reads == "distances":
        return MetricData(check_matrix(X), metric, options)
    if reads == "mixed features":
        table = encode_table(X, runner)
        _refuse_distances(table.values)
        return MetricData(check_mixed(table, **options), metric)
    is_category = None
    if distance_of(metric).takes_categories and holds_categories(X, runner):
        X, is_category, _ = encode_table(X, runner)
    data: Points | SparsePoints | IncompletePoints
    if reads == "features":
        data = check_features(X, runner)
    elif is_sparse(X) and options:
        raise ValueError("missing_values needs a dense X")
    else:
        data = check_sparse(X) if is_sparse(X) else check_incomplete(X, runner, **options)
        metric, options = metric if isinstance(data, IncompletePoints) else "euclidean", {}
    if isinstance(data, Points):
        _refuse_distances(data.stored)
    if isinstance(metric, str):
        options = check_feature_options(metric, options, MetricData(data).d)
        return MetricData(data, metric, options, is_category=is_category)
    return MetricData(data, metric, options, _original(X, data.values))


def _refuse_distances(features: Stored) -> None:
    if looks_like_distances(features):
        raise ValueError(
            "X is square, symmetric and zero on its diagonal, so it holds distances, not features. "
            "Pass metric='precomputed' where that is an option, and otherwise the features that "
            "the distances came from. If these really are features, add a column of zeros"
        )


def _original(X: Any, values: Any) -> Any:
    if is_sparse(X):
        return X.reshape(values.shape).tocsr()
    array = np.asarray(X)
    return array.reshape(values.shape) if array.dtype.kind in "biu" else values


def check_matrix(X: Any) -> DistanceMatrix:
    """Refuse anything that is not shaped like a square or condensed matrix."""
    refuse_dask(X, "X")
    check_column_types(X)
    if isinstance(X, np.ma.MaskedArray) and X.mask.any():
        raise ValueError("X has masked values; metric='precomputed' needs every distance")
    values = _complete(X) if is_sparse(X) else as_array(X, "X")
    if values.dtype == object:
        try:
            values = values.astype(np.float64)
        except (TypeError, ValueError, OverflowError):
            raise ValueError("X must hold real numbers, with none missing") from None
    if values.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers, not {values.dtype}")
    if values.size == 0:
        raise ValueError("X has no rows")
    n = len(values) if values.ndim == 2 else (1 + math.isqrt(1 + 8 * values.size)) // 2
    if values.shape not in ((n, n), (n * (n - 1) // 2,)):
        raise _bad_shape(values.shape)
    return DistanceMatrix(values, n)


def _bad_shape(shape: tuple[int, ...]) -> ValueError:
    return ValueError(
        "with metric='precomputed', X must be a square matrix or a condensed one of length "
        f"n (n - 1) / 2, but its shape is {shape}"
    )


def _complete(X: Any) -> NDArray[Any]:
    """A sparse matrix that stores every distance, in the dense form, which is smaller."""
    n = X.shape[0]
    if X.shape != (n, n):
        raise _bad_shape(X.shape)
    rows = canonical_rows(X)
    stored = np.diff(rows.indptr)
    if rows.nnz >= n * (n - 1):
        pattern = type(rows)((np.ones(rows.nnz, bool), rows.indices, rows.indptr), shape=(n, n))
        stored = stored - pattern.diagonal()
    if (short := stored < n - 1).any():
        raise ValueError(
            f"X is sparse, and row {short.argmax()} does not store its distance to every other "
            "row; metric='precomputed' needs them all, so a neighbour graph will not do"
        )
    return rows.toarray()


def looks_like_distances(values: Stored) -> bool:
    """Whether features are square and zero on the diagonal, and a few rows match their columns."""
    points = Rows(values)
    n, d = points.shape
    if n != d or n < 3:
        return False
    probed = slice(None, None, max(n // PROBED_ROWS, 1))
    rows, columns = points.take(probed), points.view(slice(None), probed).T
    slack = 1e-6 * float(rows.max())
    return bool(
        min(rows.min(), columns.min()) >= -slack
        and 2 * np.count_nonzero(rows) > rows.size
        and np.abs(rows - columns).max() <= slack
        and np.abs(rows[:, probed].diagonal()).max() <= slack
        and np.abs(points.values.diagonal()).max() <= slack
    )
