import numpy as np
from numpy.typing import NDArray

from clusterval._kernels.jobs import Job

class ExpectedInformation(Job):
    def __init__(
        self,
        classes: NDArray[np.float64],
        clusters: NDArray[np.float64],
        n: float,
        sums: NDArray[np.float64],
    ) -> None: ...
