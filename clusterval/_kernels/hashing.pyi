from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._kernels.jobs import Job

class NumberBytes(Job):
    def __init__(
        self, data: NDArray[np.uint8], width: int = 0, offsets: NDArray[np.int64] | None = None
    ) -> None: ...
    def arrays(self) -> tuple[NDArray[np.int32], NDArray[np.int64]]: ...

def number_objects(items: list[Any]) -> tuple[NDArray[np.int32], list[Any]]: ...
def as_integers(items: list[Any]) -> NDArray[np.int64] | None: ...
