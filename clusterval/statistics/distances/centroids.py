"""Mean squared distances, which need only the moments: |x - centroid|^2 + spread."""

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.points import Points
from clusterval.runtime.dispatch import pair_kernels
from clusterval.runtime.runner import Runner
from clusterval.statistics.distances.nearness import Nearness
from clusterval.statistics.moments import Moments


def nearest_centroids(
    points: Points,
    codes: NDArray[np.int32],
    rows: NDArray[np.int64],
    moments: Moments,
    extras: NDArray[np.float64],
    runner: Runner,
    scales: tuple[float, ...] = (),
) -> Nearness:
    """Nearness when a cluster is |x - centroid|^2 + extras[cluster] away."""
    found = Nearness.unknown(len(codes), "float64", scales)
    clusters = np.arange(len(extras), dtype=np.int64)
    job = pair_kernels().Nearest(
        points, rows, codes, moments.as_targets, clusters, None, "centroid", 0,
        0, clusters + 1, np.ones(len(extras)), np.ascontiguousarray(extras), found,
    )  # fmt: skip
    runner.run(job)
    return found
