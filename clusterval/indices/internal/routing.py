"""Where the indices that also run on Dask turn their arguments into a geometry."""

from collections.abc import Mapping
from typing import Any

from clusterval.inputs.clustering import check_clustering
from clusterval.inputs.lazy import is_dask
from clusterval.inputs.noise import Noise
from clusterval.inputs.space import Metric
from clusterval.runtime.runner import Runner
from clusterval.statistics.geometry import Geometry


def check_geometry(
    X: Any,
    labels: Any,
    runner: Runner,
    noise: Noise,
    sample_weight: Any,
    metric: Metric = "euclidean",
    options: Mapping[str, Any] | None = None,
) -> Geometry:
    """Check the arguments. If either X or the labels are on Dask, so is the work."""
    if is_dask(X) or is_dask(labels):
        from clusterval.distributed.geometry import chunked_geometry

        return chunked_geometry(X, labels, runner, noise, sample_weight, metric, options or {})
    clustering = check_clustering(X, labels, runner, noise, sample_weight, metric, options)
    return Geometry(clustering, runner)
