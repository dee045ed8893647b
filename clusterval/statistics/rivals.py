"""Each cluster's rival: the other cluster with the most scatter for the gap between them."""

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.points import Points
from clusterval.runtime.dispatch import pair_kernels
from clusterval.runtime.runner import Runner
from clusterval.statistics.moments import Moments
from clusterval.statistics.sparse_moments import SparseMoments


def find_rivals(
    moments: Moments, scatters: NDArray[np.float64], runner: Runner
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """Each cluster's rival, and the distance between their centroids."""
    if isinstance(moments, SparseMoments):
        return moments.rivals(scatters, runner)
    centroids = Points(moments.near_origin())
    job = pair_kernels().Rivals(centroids, np.ascontiguousarray(scatters))
    rivals = runner.run(job).found
    gaps = moments.offsets_from(rivals)
    return rivals, np.sqrt(np.einsum("cf,cf->c", gaps, gaps))
