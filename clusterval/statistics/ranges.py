"""Ranges of rows, cut to the size of a task."""

import numpy as np
from numpy.typing import NDArray


def cut_ranges(table: NDArray[np.int64], column: int, limit: int) -> NDArray[np.int64]:
    """Repeat each line for every part, of at most `limit`, of the range that starts at `column`."""
    n_parts = -((table[:, column] - table[:, column + 1]) // limit)
    parts = table.repeat(n_parts, axis=0)
    parts[:, column] += limit * (
        np.arange(len(parts)) - (n_parts.cumsum() - n_parts).repeat(n_parts)
    )
    parts[:, column + 1] = np.minimum(parts[:, column + 1], parts[:, column] + limit)
    return parts
