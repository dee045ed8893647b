"""The types that kernels take. With arrays and numbers, they are all that a kernel reads."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from clusterval.typing import Codes, Floats, Integers, Mask

Structs = NDArray[np.void]


def _struct(kind: str, names: str) -> np.dtype[np.void]:
    return np.dtype([(name, kind) for name in names.split()])


# Each is laid out as the C struct of the same name in src/, which explains its fields.
BLOCK = _struct("int64", "query_start query_stop target_start target_stop shared")
SPAN = _struct("int64", "start stop cluster_start cluster_stop")
NORMALIZER = _struct("float64", "unit first mean inverse_norm")
SHAPE = _struct("float64", "spread variance skew top")
GROUP_SIZE = _struct("float64", "size rest repeats log_size surprise")
FEATURE_SUMS = _struct("float64", "count missing pivot total squares largest")
CELL = np.dtype(
    _struct("int64", "start stop outermost").descr + _struct("f8", "weight scatter").descr
)
STEM = _struct("int64", "start stop first_point first_box last_box")
FRAME = np.dtype([("centroid", "f8", 3), ("floor", "f8")])
BOX = np.dtype(
    [*_struct("int64", "start stop child depth grid n_nodes").descr, ("order", "i8", 3)]
    + [(name, "f8", 3) for name in ("centre", "half_width", "along", "across")]
)


def structs(dtype: np.dtype[np.void], **fields: Any) -> Structs:
    """An array of one of the types above, by field. The first field given sets the length."""
    array = np.empty(len(next(iter(fields.values()))), dtype)
    for name in dtype.names or ():
        array[name] = fields[name]
    return array


# The types that kernels read in place, each with its `Kind` in src/core/rows.pxi.
STORED_TYPES = {
    np.dtype(code): kind
    for kind, code in enumerate(
        ["f8", "f4", "f2", "?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
    )
}
# Values converted at a time: small enough for the cache, and for Ctrl-C to be heard.
CHUNK = 1 << 17

Stored = NDArray[Any] | list[NDArray[Any]]
"""A matrix of shape (n, d), or its d columns, each of any strides."""


def is_readable(array: NDArray[Any]) -> bool:
    """Whether kernels can read an array where it lies."""
    return array.dtype in STORED_TYPES and array.flags.aligned


@dataclass(frozen=True, eq=False)
class Rows:
    """Dense rows of X. Kernels read them through src/core/rows.pxi, and Python through `take`."""

    stored: Stored
    """Often the user's own memory, in any of the `STORED_TYPES`: so no arithmetic is safe on it."""
    scale: float = 1.0
    """A power of two that kernels multiply by, so that no distance overflows or underflows."""
    normalizers: Structs | None = field(default=None, kw_only=True)
    """Shape (n,), of `NORMALIZER`. If given, rows are read at unit length, in place of `scale`."""
    largest: float = field(default=np.inf, kw_only=True)
    """No stored value has a larger magnitude."""

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of features."""
        stored = self.stored
        return (len(stored[0]), len(stored)) if isinstance(stored, list) else stored.shape

    @property
    def arrays(self) -> list[NDArray[Any]]:
        """The one matrix, or the columns."""
        return self.stored if isinstance(self.stored, list) else [self.stored]

    @cached_property
    def dtype(self) -> np.dtype[np.floating[Any]]:
        """float32 if that holds every stored type exactly, and otherwise float64."""
        return np.result_type(np.float32, *{array.dtype for array in self.arrays})

    @property
    def largest_integer(self) -> float:
        """`largest` if the rows are read as scaled integers, and otherwise infinity."""
        is_whole = all(array.dtype.kind in "biu" for array in self.arrays)
        return self.largest if is_whole and self.normalizers is None else np.inf

    def view(self, rows: Integers | slice, features: slice = slice(None)) -> NDArray[Any]:
        """Part of the matrix, in any type and order. It is copied only if it must be."""
        if isinstance(self.stored, list):
            return np.array([column[rows] for column in self.stored[features]]).T
        return self.stored[rows, features]

    def take(self, rows: Integers | slice) -> NDArray[np.floating[Any]]:
        """Some rows, not scaled, as C-ordered floats that must not be written to."""
        return np.ascontiguousarray(self.view(rows), self.dtype)

    def chunks(self) -> list[slice]:
        """Ranges that cover the rows, each small enough to `take` cheaply."""
        n, d = self.shape
        step = max(CHUNK // d, 1024 if isinstance(self.stored, list) else 16)
        return [slice(start, start + step) for start in range(0, n, step)]

    @cached_property
    def values(self) -> NDArray[np.floating[Any]]:
        """All rows, as `take` gives them. Unless they are stored so, this keeps a copy of X."""
        stored = self.stored
        if isinstance(stored, np.ndarray) and stored.dtype == self.dtype and stored.flags["C"]:
            return stored
        return self.copied(self.dtype)

    def copied(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        """All rows, as a new C-ordered array of this type."""
        values = np.empty(self.shape, dtype)
        for rows in self.chunks():
            values[rows] = self.view(rows)
        return values


@dataclass(frozen=True, eq=False)
class RareValues:
    """Compressed sparse rows: row i has `values[starts[i] : starts[i + 1]]`, in feature order."""

    starts: Integers = field(default_factory=lambda: np.zeros(2, np.int64))
    features: Codes = field(default_factory=lambda: np.zeros(0, np.int32))
    values: Floats = field(default_factory=lambda: np.zeros(0))
    n_features: int = 0
    rests: Floats | None = None
    """For centroids: what rounding left of each value."""

    @cached_property
    def longest(self) -> int:
        """The most values in a row."""
        return int(np.diff(self.starts).max())

    @cached_property
    def frequencies(self) -> NDArray[np.intp]:
        """Shape (n_features,): how many rows have each feature."""
        return np.bincount(self.features, minlength=self.n_features)

    def matrix(self, values: Floats) -> Any:
        """A CSR array with other values in the same places."""
        from scipy.sparse import csr_array

        shape = len(self.starts) - 1, self.n_features
        return csr_array((values, self.features, self.starts), shape=shape)


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedRows:
    """Rows for the general kernel: common features held densely, and rare ones sparsely."""

    common: Rows
    rare: RareValues = field(default_factory=RareValues)
    width: int
    """The number of features in X, with those that no row uses."""
    drifts: Floats | None = None
    """Shape (n,), for correlation: the component along (1, ..., 1), which distances leave out."""


AnyRows = TypeVar("AnyRows", bound=Rows | MixedRows, covariant=True)


class Pairs(NamedTuple, Generic[AnyRows]):
    """The distances from some rows to others: `Rows` for the dense kernel, or `MixedRows`."""

    queries: AnyRows
    targets: AnyRows
    """Often the queries themselves. A centroid has 2 d values: its two parts, side by side."""
    form: str
    """A key of `FORMS`, in src/dense/tile.pxi or src/general/forms.pxi."""
    p: float = 0
    """The order of a Minkowski distance."""
    weights: Floats | None = None
    """How many times each row of the targets counts."""
    factors: Floats | None = None
    """For `MixedRows`: the weight of each feature's Minkowski term, the common ones first. Under
    "gower", shape (2, d): each feature's weight over its range, and its weight."""
    feature_cost: float = 0.05
    """For `MixedRows`: roughly, the nanoseconds for one common feature of one pair."""
    lifts: Floats | None = None
    """For Euclidean `Rows`: how far each target lies out in one further dimension, once scaled."""
    matrix: NDArray[Any] | None = None
    """For src/extremes/: the distances, n by n or condensed. The rows then give only the scale."""


@dataclass(frozen=True, eq=False)
class MeanArrays:
    """Arrays of shape (n,) that kernels update as they measure rows against clusters."""

    own: Floats
    """The mean distance to the row's own cluster, the row itself included as 0."""
    nearest: Floats
    """The least mean distance to another cluster."""
    neighbor: Integers
    """That cluster."""
    tie: float
    """Means within a factor 1 + tie of each other are equal, and the first cluster wins."""


class Groups(NamedTuple):
    """Row ids by cluster: cluster c has `rows[starts[c] : starts[c + 1]]`."""

    rows: Integers
    starts: Integers

    def of(self, clusters: range) -> Integers:
        """The rows of a range of clusters."""
        return self.rows[self.starts[clusters.start] : self.starts[clusters.stop]]

    @property
    def sizes(self) -> Integers:
        """Shape (k,): each cluster's number of rows."""
        return self.starts[1:] - self.starts[:-1]


class TargetClusters(NamedTuple):
    """Whole clusters, one after the other: cluster `first + c` has `rows` up to `stops[c]`.

    A query's mean distance to it is the total over `counts[c]`, plus `extras[c]` if given.
    """

    rows: Integers
    stops: Integers
    counts: Floats
    extras: Floats | None = None
    first: int = 0


class CandidateMask(NamedTuple):
    """`table[c, i]`: whether query i of `query_clusters` needs its distance to `clusters[c]`."""

    table: Mask
    clusters: range
    query_clusters: range


class ClusterShapes:
    """What bounds a point's mean distance to each cluster (see src/silhouette/bounds.pxi)."""

    counts: Floats
    centroids: Floats
    skews: Floats
    """Shapes (k,), (k, 2, d) and (k, d), as in `Moments`."""
    shapes: Structs
    """Shape (k,), of `SHAPE`."""
    covariances: NDArray[np.floating[Any]] | None
    """A packed triangle for each of some clusters, in the precision of the kernel."""
    covariance_of: Integers
    """Shape (k,): each cluster's place in `covariances`, or -1."""


class SortedFeatures(NamedTuple):
    """Feature f has `values[starts[f] : starts[f + 1]]`, ascending, and those `rows`."""

    starts: Integers
    rows: Integers
    values: Floats
    sparse: bool
    """Whether the other rows hold 0, rather than being left out."""
    factors: Floats | None = None
    """Unless `sparse`: what each feature's terms are multiplied by."""
    is_category: Mask | None = None
    """Which features are compared by equality, if not all are."""


class FeatureTables(NamedTuple):
    """Each row's summed distances to the clusters from `first_cluster` on, a group to a table."""

    sums: Floats
    """Shape (groups, slices of the features, n + 1, clusters in a group)."""
    first_cluster: int
    codes: Codes
    counts: Floats


class Cells(NamedTuple):
    """Compact groups of rows, each inside a ball with one of these `centres` and `radii`."""

    groups: Groups
    owners: Codes
    """Each cell's one cluster, or -1 if it has rows of several."""
    centres: Floats
    radii: Floats
