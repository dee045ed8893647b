"""An encoded labeling."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

LEFT_OUT = -1


@dataclass(frozen=True, eq=False)
class Partition:
    """Rows numbered by cluster, from 0 to k - 1 in label order. No cluster is empty."""

    codes: NDArray[np.int32]
    """Each row's cluster, or `LEFT_OUT`. C-contiguous."""
    names: NDArray[Any]
    """Each cluster's label, as the user wrote it."""
    sizes: NDArray[np.int64]
    """Each cluster's number of rows."""
    is_noise: NDArray[np.bool_] | None = None
    """Which of the clusters are really noise; None if none is. See `noise.py`."""

    @property
    def is_cluster(self) -> NDArray[np.bool_]:
        """Shape (k,): false for the groups that are noise."""
        return np.ones(len(self.sizes), bool) if self.is_noise is None else ~self.is_noise

    @property
    def noise_share(self) -> float:
        """The share of the rows that are noise."""
        return float(self.sizes[~self.is_cluster].sum() / self.sizes.sum())

    def with_codes(self, codes: NDArray[np.int32]) -> "Partition":
        """The same clusters on other rows, less any cluster that none of those rows is in."""
        sizes = np.bincount(codes + 1, minlength=len(self.sizes) + 1)[1:]
        if (kept := sizes > 0).all():
            return Partition(codes, self.names, sizes, self.is_noise)
        renumbered = np.append(np.cumsum(kept) - 1, LEFT_OUT).astype(np.int32)
        is_noise = None if self.is_cluster[kept].all() else ~self.is_cluster[kept]
        return Partition(renumbered[codes], self.names[kept], sizes[kept], is_noise)

    def without_rows(self, dropped: NDArray[np.bool_]) -> "Partition":
        """Leave some rows out, and with them any cluster that they empty."""
        return self.with_codes(np.where(dropped, LEFT_OUT, self.codes))

    def without_noise(self) -> "Partition":
        """Leave the noise rows out."""
        return self if self.is_noise is None else self.without_rows(self.is_noise[self.codes])

    def with_noise_as_singletons(self) -> "Partition":
        """Make each noise row a cluster, which keeps its label and that label's place in order."""
        if self.is_noise is None:
            return self
        repeats = np.where(self.is_noise, self.sizes, 1)
        firsts = repeats.cumsum() - repeats
        codes = np.append(firsts, LEFT_OUT).astype(np.int32)[self.codes]
        for code in np.flatnonzero(repeats > 1):
            codes[self.codes == code] += np.arange(repeats[code], dtype=np.int32)
        sizes = (self.sizes // repeats).repeat(repeats)
        return Partition(codes, self.names.repeat(repeats), sizes, self.is_noise.repeat(repeats))
