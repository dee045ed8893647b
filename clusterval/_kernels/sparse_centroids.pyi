from clusterval._kernels.arguments import Groups, RareValues
from clusterval._kernels.jobs import Job
from clusterval.typing import Codes, Floats, Integers

class SparseCentroids(Job):
    places: Integers
    lengths: Integers
    features: Codes
    pivots: Floats
    offsets: Floats
    def __init__(
        self, rare: RareValues, *, weights: Floats | None, counts: Floats, members: Groups
    ) -> None: ...
