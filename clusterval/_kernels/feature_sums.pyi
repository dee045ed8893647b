from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from clusterval._kernels.arguments import Structs
from clusterval._kernels.jobs import Job
from clusterval.typing import Codes, Floats

class SumColumns(Job):
    def __init__(
        self, columns: Sequence[NDArray[Any]], *, codes: Codes, units: Floats, out: Structs
    ) -> None: ...

class SumSparse(Job):
    def __init__(self, matrix: Any, *, codes: Codes, units: Floats, out: Structs) -> None: ...
