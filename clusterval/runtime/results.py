"""What result objects share: strict JSON values and short text tables."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

# Longer tables lose their middle rows when printed.
MAX_ROWS = 20


def jsonable(value: Any) -> Any:
    """Convert to what `json.dumps(..., allow_nan=False)` takes.

    NaN becomes None, and the infinities "inf" and "-inf". Labels of other types become text.
    """
    if isinstance(value, np.ndarray | np.generic):
        value = (value.astype(str) if value.dtype.kind in "mM" else value).tolist()
    if isinstance(value, Mapping):
        return {str(jsonable(key)): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def cell_text(value: Any) -> str:
    """One cell of a table: floats to four digits, anything else as it prints."""
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if 1e4 <= abs(float(value)) < 1e12 else f"{value:#.4g}".rstrip(".")
    return str(value)


def text_table(columns: Mapping[str, Sequence[Any] | np.ndarray], max_rows: int = MAX_ROWS) -> str:
    """Lay out equally long columns. The first holds names, which are printed as they are."""
    n_rows = len(next(iter(columns.values())))
    shown: list[int | None] = list(range(min(n_rows, max_rows)))
    if n_rows > max_rows:
        shown[max_rows // 2 :] = [None, *range(n_rows - max_rows // 2, n_rows)]
    laid_out: list[list[str]] = []
    for title, values in columns.items():
        text, align = (cell_text, str.rjust) if laid_out else (str, str.ljust)
        cells = [title, *("..." if row is None else text(values[row]) for row in shown)]
        width = max(map(len, cells))
        laid_out.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*laid_out, strict=True))


def percent(share: float) -> str:
    """A share that is never rounded to nothing or to everything."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}"
