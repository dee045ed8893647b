"""Rows at unit length. Half their squared distance is the cosine distance, without cancelling."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.points import Points
from clusterval.runtime.dispatch import kernels
from clusterval.runtime.runner import Runner


def unit_rows(points: Points, codes: NDArray[np.int32], runner: Runner, *, centre: bool) -> Points:
    """The same array, read at unit length. Centred first, rows give the correlation distance."""
    normalizers = np.empty((len(codes), 4))
    runner.run(kernels("moments").Normalizers(points, centre, normalizers))
    if (undefined := np.isinf(normalizers[:, 3]) & (codes >= 0)).any():
        fault, metric = ("constant", "correlation") if centre else ("all zero", "cosine")
        raise ValueError(
            f"row {undefined.argmax()} of X is {fault}, so its {metric} distance is undefined "
            f"({np.count_nonzero(undefined):,} such rows in all); drop them or use another metric"
        )
    return replace(points, scale=1.0, precision="float64", normalizers=normalizers)
