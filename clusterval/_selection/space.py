"""X on its way to a clusterer and to the scores, and data with no clusters to put in its place."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clusterval._backend import InMemory
from clusterval._evaluate.evaluate import Evaluator
from clusterval._indices.silhouette import Precision
from clusterval._inputs.annotated import Cells, points_in
from clusterval._inputs.columns import has_lists
from clusterval._inputs.containers import (
    as_array,
    check_container,
    column_names,
    refuse_dask,
    take_rows,
)
from clusterval._inputs.data import MetricData, check_data, looks_like_distances
from clusterval._inputs.metrics import reads_tables
from clusterval._inputs.mixed import MixedPoints
from clusterval._inputs.noise import Noise
from clusterval._inputs.pairing import row_index
from clusterval._inputs.points import is_sparse
from clusterval._runtime.messages import require
from clusterval._runtime.threads import Runner, one_thread
from clusterval._selection.clusterer import Clusterer, n_rows
from clusterval._stats.coordinates import Coordinates, embedding
from clusterval._stats.gower import gower_matrix, indicator_points
from clusterval.exceptions import UndefinedScoreError
from clusterval.typing import BoxKind, Floats, Integers, Metric

# X is centred this many values at a time, which bounds memory and the wait after Ctrl-C.
BLOCK_CELLS = 1 << 18
# Rows turned into coordinates at a time.
BLOCK_ROWS = 4096
# With more rows than this, silhouettes are found to this tolerance. Their mean is far closer.
EXACT_ROWS, TOLERANCE = 50_000, 0.01

BOX_TITLES = {"pca": "the principal-axes box", "axes": "the feature box"}


@dataclass(frozen=True, eq=False)
class Rows:
    """What a clusterer is given: checked points, a square matrix of pairs, or the user's own X."""

    values: Any
    is_pairs: bool = False

    @classmethod
    def of(cls, X: Any, clusterer: Clusterer, precomputed: bool = False) -> Self:
        """Check X, unless it is for a pipeline or a function, which may want text or columns."""
        if isinstance(X, Cells) and clusterer.is_function and not precomputed:
            if X.adata.isbacked:
                raise ValueError(
                    "a function clusterer gets a copy of the AnnData, but this one is on disk; use "
                    "adata.to_memory(), or AnnData(obs=adata.obs, obsm=adata.obsm) for no counts"
                )
            return cls(X)
        refuse_dask(X := points_in(X), "X")
        if X is None:
            raise ValueError("X is None, so there is nothing to cluster")
        is_raw = clusterer.is_pipeline or clusterer.is_function
        is_matrix = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "fiu"
        if (
            precomputed
            or clusterer.takes_pairs
            or (is_raw and is_matrix and looks_like_distances(X))
        ):
            matrix = X.tocsr() if is_sparse(X) else as_array(X, "X")
            if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
                raise ValueError(
                    f"a precomputed X must be a square matrix, not of shape {matrix.shape}"
                )
            return cls(X if clusterer.is_function and hasattr(X, "iloc") else matrix, True)
        if is_raw:
            if not is_sparse(X) and column_names(X) is None:
                check_container(X, "X")
            return cls(X)
        with one_thread() as runner:
            return cls(check_data(X, runner).values)

    @classmethod
    def of_table(cls, X: Any, data: MetricData, clusterer: Clusterer) -> Self:
        """X under Gower's distance, in the form that the clusterer can take."""
        table = data.rows
        assert isinstance(table, MixedPoints)
        if clusterer.takes_pairs:
            matrix = gower_matrix(table)
            return cls(1 - matrix if clusterer.takes_similarities else matrix, True)
        if clusterer.is_pipeline or clusterer.is_function:
            return cls.of(X, clusterer)
        return cls(indicator_points(table))

    @property
    def n(self) -> int:
        """The number of rows."""
        return n_rows(self.values)

    def take(self, positions: NDArray[np.intp]) -> Any:
        """The rows at these positions; of a matrix of pairs, those columns too."""
        if isinstance(self.values, Cells):
            return self.values.take(positions)
        if self.is_pairs:
            return getattr(self.values, "iloc", self.values)[np.ix_(positions, positions)]
        return take_rows(self.values, positions)

    def form(self) -> "Rows":
        """The first row alone, which is enough for `like` and cheap to send to a worker."""
        return Rows(self.take(np.arange(1)), self.is_pairs)

    def like(self, points: NDArray[Any]) -> Any:
        """Other points, of shape (m, d), in the form that these rows have."""
        from scipy.spatial.distance import cdist

        kind = type(self.values)
        if kind is Cells:
            return self.values.like(points)
        if self.is_pairs:
            return kind(cdist(points, points)) if hasattr(kind, "iloc") else cdist(points, points)
        if is_sparse(self.values):
            return kind(points)
        if has_lists(self.values):
            raise UndefinedScoreError(
                "reference data cannot take the form of a column of lists; pass X as a matrix"
            )
        if (names := column_names(self.values)) is None:
            return points if np.ndim(self.values) > 1 else points.ravel()
        if hasattr(kind, "iloc"):
            return kind(points, columns=self.values.columns)
        return getattr(kind, "from_pydict", kind)(dict(zip(names, points.T, strict=True)))


class Space:
    """X after a pipeline's earlier steps: what the last step clusters, and what is scored.

    A mixed table is scored as it is, since what those steps make of it is no longer one.
    """

    def __init__(
        self,
        X: Any,
        clusterer: Clusterer,
        seed: int,
        runner: Runner,
        indices: Any = None,
        metric: Metric | None = None,
        metric_kwds: dict[str, Any] | None = None,
        *,
        reference: Any = None,
        noise: Noise | None = None,
        where: str = "the data",
    ) -> None:
        self.is_preprocessed, backend = clusterer.is_pipeline, InMemory(runner, row_index(X))
        if clusterer.is_pipeline:
            X = Rows.of(X, clusterer).values
        self.is_table, table = reads_tables(metric), X
        X, last = clusterer.preprocess(X, seed, where)
        says_pairs = metric == "precomputed"
        if says_pairs and not (last.takes_pairs or last.is_function or last.is_default):
            raise ValueError(
                "X is a precomputed matrix to the scores but not to the clusterer: set "
                "metric='precomputed' on the clusterer too, or leave it out here"
            )
        rows = None
        if self.is_table:
            rows, X = Rows.of(X, last) if self.is_preprocessed else None, table
        elif last.takes_pairs or last.is_function:
            rows = Rows.of(X, last, says_pairs)
        if rows and rows.is_pairs and not self.is_table:
            metric, metric_kwds = "precomputed", {}
        self.clusterer = last
        self.evaluator = Evaluator(
            backend, X, reference, indices, metric, metric_kwds or {}, noise=noise
        )
        if self.evaluator.data is None:
            raise ValueError("X is None, so there is nothing to cluster")
        self.data: MetricData = self.evaluator.data
        if self.is_table:
            rows = rows or Rows.of_table(X, self.data, last)
        self.rows = rows or Rows(_for_kmeans(self.data) if last.is_default else self.data.values)
        if self.data.n > EXACT_ROWS:
            self.evaluator.precision = Precision(TOLERANCE, 0.95, seed)

    @cached_property
    def features(self) -> MetricData:
        """What the clusterer sees, under the Euclidean distance. Distances become coordinates."""
        if self.is_table:
            raise UndefinedScoreError(
                "the gap and the elbow need Euclidean features, which a mixed table lacks; use "
                "the criteria 'valleys' and 'silhouette', or stability=True"
            )
        values = self.data.values if self.clusterer.is_function else self.rows.values
        if self.rows.is_pairs:
            if not looks_like_distances(self.data.values):
                raise UndefinedScoreError(
                    "this needs features or distances, but the precomputed X is not symmetric "
                    "with zeros on its diagonal"
                )
            values = _for_kmeans(self.data)
        if values is self.data.values:
            return MetricData(self.data.rows)
        return check_data(values, self.evaluator.backend.runner)

    @property
    def notes(self) -> list[str]:
        """Say where the scores were measured, if that is not on X itself."""
        note = "The pipeline's earlier steps were fitted once, and all is measured on their output."
        return [note] * (self.is_preprocessed and not self.is_table)


def _for_kmeans(data: MetricData) -> Any:
    """Rows whose Euclidean distances follow the metric, so that k-means does."""
    distance, is_plain = data.distance, "w" not in data.options
    if distance.measures == "length" and is_plain:
        return data.values
    if distance.measures == "angle" and is_plain and not distance.centres_rows:
        return require("sklearn.preprocessing", "select").normalize(data.values)
    if distance.measures in ("length", "angle") or distance.reads == "distances":
        read: Any = Coordinates(data)
    else:
        read = embedding(data.n, partial(_distances, data, _fixed_options(data)))
    blocks = np.array_split(np.arange(data.n), data.n // BLOCK_ROWS + 1)
    return np.concatenate([read(block) for block in blocks])


def _fixed_options(data: MetricData) -> dict[str, Any]:
    """The distance's options, with any that scipy would estimate anew from each batch of rows."""
    options = dict(data.options)
    if "V" in data.distance.options and "V" not in options:
        options["V"] = data.points.values.var(axis=0, dtype=float)
    if "VI" in data.distance.options and "VI" not in options:
        options["VI"] = np.linalg.pinv(np.atleast_2d(np.cov(data.points.values, rowvar=False)))
    return options


def _distances(data: MetricData, options: dict[str, Any], *positions: Integers) -> Floats:
    from scipy.spatial.distance import cdist

    values = data.values if data.original is None else data.original
    rows = [values[some].toarray() if is_sparse(values) else values[some] for some in positions]
    if data.distance.method in ("haversine", "incomplete"):  # The two that scipy lacks.
        return require("sklearn.metrics", "select").pairwise_distances(*rows, metric=data.metric)
    if data.distance.method == "boolean":
        rows = [some != 0 for some in rows]
    return cdist(*rows, data.metric, **options)


@dataclass(frozen=True, eq=False)
class Box:
    """A corner and the edges that leave it. The edges are lengths, or one vector a row."""

    corner: Floats
    edges: Floats
    spreads: Floats
    """The points' standard deviation along each edge, as a share of its length."""
    n: int
    dtype: np.dtype[Any]

    @classmethod
    def around(cls, points: NDArray[Any], kind: BoxKind) -> Self:
        """The tightest box along the features ("axes") or the principal axes ("pca")."""
        low, high = (ends.astype(np.float64) for ends in (points.min(axis=0), points.max(axis=0)))
        if (low == high).all():
            raise UndefinedScoreError("all rows of X are equal, so there is nothing to cluster")
        # A sum of the rows, and any corner of a rotated box, must be a finite number.
        if max(high.max(), -low.min()) > float(np.finfo(points.dtype).max) / (4 * points.size):
            raise ValueError("the values of X are too large to draw a box around; scale them down")
        centre = points.mean(axis=0, dtype=np.float64)
        n, d = points.shape
        blocks = np.array_split(points, max(n // max(BLOCK_CELLS // d, 4 * d), 1))
        if kind == "axes":
            shares = (_per_length(block - centre, high - low) for block in blocks)
            spreads = np.sqrt(sum(np.square(share).sum(axis=0) for share in shares) / n)
            return cls(low, high - low, spreads, n, points.dtype)
        # The triangle of a QR has the principal axes of its rows, and squares nothing.
        triangle: Any = np.empty((0, d))
        for block in blocks:
            triangle = np.linalg.qr(np.vstack([triangle, block - centre]), mode="r")
        _, norms, axes = np.linalg.svd(triangle, full_matrices=False)
        low, high = np.full(len(axes), np.inf), np.full(len(axes), -np.inf)
        for block in blocks:
            along = (block - centre) @ axes.T
            low, high = np.minimum(low, along.min(axis=0)), np.maximum(high, along.max(axis=0))
        spreads = _per_length(norms / np.sqrt(n), high - low)
        return cls(centre + low @ axes, (high - low)[:, None] * axes, spreads, n, points.dtype)

    def in_proportion(self) -> Self:
        """This box, narrowed about its middle until its sides are in proportion to the spreads.

        Principal axes of equal spread point anywhere, so a tight box is too wide along them.
        Uniform noise on uneven scales would split better than references drawn from that.
        """
        edges = (self.edges.T * (self.spreads / self.spreads.max())).T
        margins = (self.edges - edges) / 2
        corner = self.corner + (margins if edges.ndim == 1 else margins.sum(axis=0))
        return replace(self, corner=corner, edges=edges)

    def draw(self, rng: np.random.Generator) -> NDArray[Any]:
        """`n` points, in the data's precision."""
        unit = rng.random((self.n, len(self.edges)))
        points = unit * self.edges if self.edges.ndim == 1 else unit @ self.edges
        points += self.corner
        return points.astype(self.dtype, copy=False)


def _per_length(values: Floats, lengths: Floats) -> Floats:
    return values / np.where(lengths > 0, lengths, np.inf)


def check_box(kind: Any) -> None:
    """Refuse an unknown kind of box."""
    if kind not in BOX_TITLES:
        raise ValueError(f"box must be 'pca' or 'axes', not {kind!r}")
