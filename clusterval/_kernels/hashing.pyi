from typing import Any

from numpy.typing import NDArray

from clusterval._kernels.jobs import Job
from clusterval.typing import Codes, Integers

def number_objects(items: list[Any]) -> tuple[Codes, list[Any]]: ...
def as_integers(items: list[Any]) -> Integers | None: ...

class NumberBytes(Job):
    def __init__(
        self, data: NDArray[Any], *, width: int = 0, offsets: Integers | None = None
    ) -> None: ...
    def arrays(self) -> tuple[Codes, Integers]: ...
