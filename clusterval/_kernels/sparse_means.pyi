import numpy as np
from numpy.typing import NDArray

from clusterval._kernels.jobs import Job
from clusterval._stats.groups import Groups
from clusterval._stats.sparse_rows import RareValues

class SparseMeans(Job):
    lengths: NDArray[np.int64]
    found_features: NDArray[np.int32]
    pivots: NDArray[np.float64]
    offsets: NDArray[np.float64]
    def __init__(
        self,
        rare: RareValues,
        weights: NDArray[np.float64] | None,
        counts: NDArray[np.float64],
        members: Groups,
        places: NDArray[np.int64],
    ) -> None: ...
