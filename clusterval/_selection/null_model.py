"""Data with no clusters: uniform in a box around the points."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clusterval.exceptions import UndefinedScoreError
from clusterval.typing import BoxKind, Floats

# X is centred this many values at a time, which bounds memory and the wait after Ctrl-C.
BLOCK_CELLS = 1 << 18

BOX_TITLES = {"pca": "the principal-axes box", "axes": "the feature box"}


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
