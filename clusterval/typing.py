"""The types that appear in public signatures."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

__all__ = ["Average", "BoxKind", "Metric", "NoisePolicy"]

Average = Literal["arithmetic", "geometric", "min", "max"]
"""How the entropies of two partitions are averaged."""
BoxKind = Literal["pca", "axes"]
"""Whether uniform reference data fills the box of X's principal axes, or of its features."""
Metric = str | Callable[..., float]
"""The name of a distance, or a function of two rows."""
NoisePolicy = Literal["cluster", "exclude", "singletons"]
"""What becomes of the rows that a clustering calls noise."""

# Shorthands for the library's own annotations.
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Codes = NDArray[np.int32]
Mask = NDArray[np.bool_]
