from clusterval._kernels.arguments import CandidateMask, Groups, MeanArrays, Structs
from clusterval._kernels.jobs import Job
from clusterval.typing import Codes, Floats, Integers

class Plan(Job):
    blocks: Structs
    n_row_ids: int
    n_pairs: float
    def __init__(
        self,
        masks: list[CandidateMask],
        *,
        members: Groups,
        queries: Groups,
        share: bool,
        row_ids: Integers,
    ) -> None: ...
    def read_back(
        self, *, sums: Floats, counts: Floats, codes: Codes, means: MeanArrays
    ) -> None: ...

class KeepNearer(Job):
    def __init__(
        self, means: MeanArrays, *, rows: Integers, clusters: Integers, distances: Floats
    ) -> None: ...
