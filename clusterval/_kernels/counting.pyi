from typing import Any

from numpy.typing import NDArray

from clusterval._kernels.arguments import Groups
from clusterval._kernels.jobs import Job
from clusterval.typing import Codes, Integers

def sampled_bounds(values: NDArray[Any], step: int) -> tuple[int, int]: ...
def sum_of_squares(sizes: Integers) -> int: ...

class Column:
    values: NDArray[Any]
    low: int
    span: int
    n: int
    def __init__(self, values: NDArray[Any], low: int, span: int) -> None: ...

class ColumnJob(Job):
    escaped: bool

class Renumber(ColumnJob):
    codes: Codes
    def __init__(self, column: Column, lookup: Codes | None) -> None: ...

class Tally(ColumnJob):
    def __init__(self, first: Column, second: Column | None = None) -> None: ...
    def totals(self) -> Integers: ...

class Pack(ColumnJob):
    keys: NDArray[Any]
    def __init__(self, first: Column, second: Column) -> None: ...

class OccupiedCells(Job):
    def __init__(self, source: Tally | Pack) -> None: ...
    def arrays(self) -> tuple[Codes, Codes, Integers, Integers, Integers, Codes, Codes]: ...

class GroupRows(Job):
    groups: Groups
    def __init__(self, codes: Codes, *, rows: Integers | None, sizes: Integers) -> None: ...

class FirstRows(Job):
    first_rows: Integers
    def __init__(self, codes: Codes, k: int) -> None: ...
