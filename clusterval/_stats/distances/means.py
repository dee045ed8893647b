"""The statistic behind the silhouette: a row's mean distance to its own and its nearest cluster."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from clusterval._kernels.arguments import MeanArrays
from clusterval.typing import Codes, Floats, Integers

if TYPE_CHECKING:
    from clusterval._stats.distances.by_pairs import ByPairs

# Mean distances this close, relatively, differ by rounding alone and count as equal.
TIE = {"float32": 2.0**-22, "float64": 2.0**-48}


@dataclass(frozen=True, eq=False)
class MeanDistances(MeanArrays):
    """One entry for every row of X, of which only the rows asked for mean anything."""

    scales: tuple[float, ...] = ()
    """Divide by each of these to get the user's units. Their product might overflow."""

    @classmethod
    def unknown(
        cls, n: int | tuple[int, int], precision: str, scales: tuple[float, ...] = ()
    ) -> "MeanDistances":
        """The state before any cluster has been measured."""
        nearest = np.empty(n)
        nearest.fill(np.inf)
        return cls(np.zeros(n), nearest, np.zeros(n, np.int64), TIE[precision], scales)

    def at(self, rows: Integers | slice | int) -> "MeanDistances":
        """The entries of some rows alone."""
        own, nearest, neighbor = self.own[rows], self.nearest[rows], self.neighbor[rows]
        return MeanDistances(own, nearest, neighbor, self.tie, self.scales)

    def not_negative(self) -> "MeanDistances":
        """Raise to 0, in place, any approximation that came out below it."""
        for distances in self.own, self.nearest:
            np.maximum(distances, 0, out=distances)
        return self


class Method(Protocol):
    """A way to find mean distances under one distance, prepared for one clustering."""

    @property
    def needs_pairs(self) -> bool:
        """Whether each row costs a pass over the others, so that sampling rows saves time."""

    @property
    def by_pairs(self) -> "ByPairs | None":
        """What measures those pairs, if a kernel does."""

    def __call__(self, rows: Integers | None = None) -> MeanDistances:
        """Measure some distinct rows against all. The default is every row not left out."""


Formula = Callable[[MeanDistances, Codes, Floats], Floats]
"""Scores rows, given their mean distances, their clusters, and each cluster's size."""


def overwrite_rows(means: MeanDistances, again: MeanDistances, rows: Integers) -> None:
    """Overwrite some rows with a second measurement, which may have other scales."""
    units = math.prod(old / new for old, new in zip(means.scales, again.scales, strict=True))
    means.own[rows], means.nearest[rows] = again.own[rows] * units, again.nearest[rows] * units
    means.neighbor[rows] = again.neighbor[rows]
