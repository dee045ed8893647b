"""Data with no clusters: uniform in a box around the points."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from clusterval.runtime.notices import UndefinedScoreError

BoxKind = Literal["pca", "axes"]

# X is centred this many values at a time, which bounds memory and the wait after Ctrl-C.
BLOCK_CELLS = 1 << 18

BOX_TITLES = {"pca": "the principal-axes box", "axes": "the feature box"}


@dataclass(frozen=True, eq=False)
class Box:
    """A corner and the edges that leave it. The edges are lengths, or one vector a row."""

    corner: NDArray[np.float64]
    edges: NDArray[np.float64]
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
        if kind == "axes":
            return cls(low, high - low, len(points), points.dtype)
        centre = points.mean(axis=0, dtype=np.float64)
        n, d = points.shape
        blocks = np.array_split(points, max(n // max(BLOCK_CELLS // d, 4 * d), 1))
        # The triangle of a QR has the principal axes of its rows, and squares nothing.
        triangle: Any = np.empty((0, d))
        for block in blocks:
            triangle = np.linalg.qr(np.vstack([triangle, block - centre]), mode="r")
        axes = np.linalg.svd(triangle, full_matrices=False)[2]
        low, high = np.full(len(axes), np.inf), np.full(len(axes), -np.inf)
        for block in blocks:
            along = (block - centre) @ axes.T
            low, high = np.minimum(low, along.min(axis=0)), np.maximum(high, along.max(axis=0))
        return cls(centre + low @ axes, (high - low)[:, None] * axes, len(points), points.dtype)

    def draw(self, rng: np.random.Generator) -> NDArray[Any]:
        """`n` points, in the data's precision."""
        unit = rng.random((self.n, len(self.edges)))
        points = unit * self.edges if self.edges.ndim == 1 else unit @ self.edges
        points += self.corner
        return points.astype(self.dtype, copy=False)


def check_box(kind: Any) -> None:
    """Refuse an unknown kind of box."""
    if kind not in BOX_TITLES:
        raise ValueError(f"box must be 'pca' or 'axes', not {kind!r}")
