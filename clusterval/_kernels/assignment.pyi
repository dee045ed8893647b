from clusterval._kernels.jobs import Job
from clusterval.typing import Codes, Floats, Integers

class Peel(Job):
    def __init__(self, partners: Codes, *, rows: Codes, columns: Codes, n_columns: int) -> None: ...

class Assign(Job):
    def __init__(
        self,
        partners: Codes,
        *,
        starts: Integers,
        columns: Codes,
        weights: Floats,
        prices: Floats,
        n_columns: int,
    ) -> None: ...
