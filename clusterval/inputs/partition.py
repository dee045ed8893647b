"""An encoded labeling, and what to do with its noise."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from clusterval.runtime.notices import NoiseLabelWarning, warn

NoisePolicy = Literal["cluster", "exclude", "singletons"]

LEFT_OUT = -1
NUMBERS = Real, np.bool_

TEXT_NOISE = (
    "the label '-1' is text, so it was scored as a cluster; only the number -1 marks noise. "
    "If it is noise, convert the labels to integers"
)


@dataclass(frozen=True, eq=False)
class Partition:
    """Rows numbered by cluster, from 0 to k - 1 in label order. No cluster is empty."""

    codes: NDArray[np.int32]
    """Each row's cluster, or `LEFT_OUT`. C-contiguous."""
    names: NDArray[Any]
    """Each cluster's label, as the user wrote it."""
    sizes: NDArray[np.int64]
    """Each cluster's number of rows."""

    @property
    def noise_code(self) -> int | None:
        """The cluster labelled with the number -1, if there is one. The text "-1" is not it."""
        if self.names.dtype.kind not in "ifO":
            return None
        found = (self.names == -1).nonzero()[0]
        return int(found[0]) if len(found) else None

    @property
    def looks_noisy(self) -> bool:
        """Whether -1 is a label, and the only negative one."""
        if self.noise_code is None:
            return False
        numbers = self.names
        if numbers.dtype == object:
            numbers = np.array([name for name in numbers if isinstance(name, NUMBERS)], object)
        return bool((numbers[numbers < 0] == -1).all())

    def without_rows(self, dropped: NDArray[np.bool_]) -> "Partition":
        """Leave some rows out, and with them any cluster that they empty."""
        codes = np.where(dropped, LEFT_OUT, self.codes)
        sizes = np.bincount(codes + 1, minlength=len(self.sizes) + 1)[1:]
        kept = sizes > 0
        renumbered = np.append(np.cumsum(kept) - 1, LEFT_OUT).astype(np.int32)
        return Partition(renumbered[codes], self.names[kept], sizes[kept])

    def with_noise(self, policy: NoisePolicy | None) -> "Partition":
        """Apply a noise policy. Singletons are all named -1, and keep its place in label order."""
        if policy not in (None, "cluster", "exclude", "singletons"):
            raise ValueError(f"noise must be 'cluster', 'exclude' or 'singletons', not {policy!r}")
        if policy in (None, "cluster"):
            return self
        if (code := self.noise_code) is None:
            if self.names.dtype.kind in "UO" and (self.names == "-1").any():
                warn(TEXT_NOISE, NoiseLabelWarning)
            return self
        is_noise = self.codes == code
        if policy == "exclude":
            return self.without_rows(is_noise)
        count = int(self.sizes[code])
        codes = np.where(self.codes > code, self.codes + (count - 1), self.codes)
        codes[is_noise] = np.arange(code, code + count)
        repeats = np.where(np.arange(len(self.sizes)) == code, count, 1)
        sizes = (self.sizes // repeats).repeat(repeats)
        return Partition(codes, self.names.repeat(repeats), sizes)
