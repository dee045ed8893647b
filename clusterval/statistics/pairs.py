"""Pairs of rows, counted exactly by how two partitions treat them."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from clusterval._kernels.counting import sum_of_squares

# Up to this many rows, a sum of squared sizes fits in 64 bits.
MAX_NATIVE_ROWS = 3_000_000_000


class PairCounts(NamedTuple):
    """The n(n - 1)/2 unordered pairs of rows, in four kinds.

    Attributes
    ----------
    together : int
        In the same class and the same cluster.
    split : int
        In the same class, but in different clusters.
    merged : int
        In different classes, but in the same cluster.
    apart : int
        In different classes and different clusters.
    """

    together: int
    split: int
    merged: int
    apart: int

    def to_dict(self) -> dict[str, int]:
        """The four counts by name."""
        return self._asdict()


def pairs_within(sizes: NDArray[Any], n: int) -> int:
    """How many pairs share a group, for groups of `n` rows in all."""
    if n <= MAX_NATIVE_ROWS:
        return (sum_of_squares(sizes) - n) // 2
    return sum(size * (size - 1) for size in sizes.tolist()) // 2
