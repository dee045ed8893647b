"""Data with no clusters: uniform in a box around the points."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from clusterval.runtime.notices import UndefinedScoreError

BoxKind = Literal["pca", "axes"]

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
        if kind == "axes":
            return cls(low, high - low, len(points), points.dtype)
        centre = points.mean(axis=0, dtype=np.float64)
        centred = points - centre
        axes = np.linalg.svd(np.linalg.qr(centred, mode="r"), full_matrices=False)[2]
        along = centred @ axes.T
        low, high = along.min(axis=0), along.max(axis=0)
        return cls(centre + low @ axes, (high - low)[:, None] * axes, len(points), points.dtype)

    def draw(self, rng: np.random.Generator) -> NDArray[Any]:
        """As many points as the data has, in the data's precision."""
        unit = rng.random((self.n, len(self.edges)))
        points = unit * self.edges if self.edges.ndim == 1 else unit @ self.edges
        points += self.corner
        return points.astype(self.dtype, copy=False)


def check_box(kind: Any) -> None:
    """Refuse an unknown kind of box."""
    if kind not in BOX_TITLES:
        raise ValueError(f"box must be 'pca' or 'axes', not {kind!r}")
