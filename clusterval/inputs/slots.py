"""Labels as small integers."""

from typing import Any

from numpy.typing import NDArray

Column = tuple[NDArray[Any], int, int]
