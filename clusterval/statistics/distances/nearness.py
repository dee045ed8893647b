"""The statistic behind the silhouette."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

# Mean distances this close, relatively, differ by rounding alone and count as equal.
TIE = {"float32": 2.0**-22, "float64": 2.0**-48}


@dataclass(frozen=True, eq=False)
class Nearness:
    """One entry for every row of X, of which only the rows asked for mean anything."""

    own: NDArray[np.float64]
    """The mean distance to the row's own cluster, the row itself included as 0."""
    nearest: NDArray[np.float64]
    """The least mean distance to another cluster."""
    neighbor: NDArray[np.int64]
    """That cluster."""
    tie: float
    scales: tuple[float, ...] = ()
    """Divide by each of these to get the user's units. Their product might overflow."""

    @classmethod
    def unknown(cls, n: int, precision: str, scales: tuple[float, ...] = ()) -> "Nearness":
        """The state before any cluster has been measured."""
        nearest = np.empty(n)
        nearest.fill(np.inf)
        return cls(np.zeros(n), nearest, np.zeros(n, np.int64), TIE[precision], scales)


class Method(Protocol):
    """A way to find nearness under one distance, prepared for one clustering."""

    @property
    def needs_pairs(self) -> bool:
        """Whether each row costs a pass over the others, so that sampling rows saves time."""

    def __call__(self, rows: NDArray[np.int64] | None = None) -> Nearness:
        """Measure some distinct rows against all. The default is every row not left out."""
