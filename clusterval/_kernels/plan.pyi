from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clusterval._kernels.jobs import Job
from clusterval._stats.distances.means import MeanDistances
from clusterval._stats.groups import Groups

class Group(Job):
    def __init__(
        self,
        codes: NDArray[np.int32],
        rows: NDArray[np.int64] | None,
        cursors: NDArray[np.int64],
        out: NDArray[np.int64],
    ) -> None: ...

class FirstRows(Job):
    found: NDArray[np.int64]
    def __init__(self, codes: NDArray[np.int32], k: int) -> None: ...

class Plan(Job):
    blocks: NDArray[np.int64]
    n_listed: int
    n_pairs: float
    def __init__(
        self,
        members: Groups,
        queries: Groups,
        sides: Sequence[tuple[NDArray[np.bool_], range, range]],
        n_needs: int,
        share: bool,
        listed: NDArray[np.int64],
    ) -> None: ...
    def read_back(
        self, sums: NDArray[np.float64], counts: NDArray[np.float64], found: MeanDistances
    ) -> None: ...

class KeepNearer(Job):
    def __init__(
        self,
        rows: NDArray[np.int64],
        clusters: NDArray[np.int64],
        means: NDArray[np.float64],
        found: MeanDistances,
    ) -> None: ...
