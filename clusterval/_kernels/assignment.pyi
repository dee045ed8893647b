import numpy as np
from numpy.typing import NDArray

from clusterval._kernels.jobs import Job

class Assign(Job):
    def __init__(
        self,
        starts: NDArray[np.int64],
        columns: NDArray[np.int32],
        weights: NDArray[np.float64],
        n_columns: int,
        partners: NDArray[np.int32],
        prices: NDArray[np.float64],
    ) -> None: ...

class Peel(Job):
    def __init__(
        self,
        rows: NDArray[np.int32],
        columns: NDArray[np.int32],
        n_columns: int,
        partners: NDArray[np.int32],
    ) -> None: ...
