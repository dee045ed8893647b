"""Which sizes and libraries the suite runs, and the one way that a call is measured."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

OURS = "clusterval"
PEER_MODULES = {
    "scikit-learn": ["sklearn.metrics", "sklearn.metrics.cluster"],
    "genieclust": ["genieclust.compare_partitions", "genieclust.cluster_validity"],
    "hdbscan": ["hdbscan.validity"],
    "silhouette-scalable": ["silhouette_scalable"],
}
# What genieclust calls some of our functions. Its Davies-Bouldin is negated, at no extra cost.
GENIECLUST_NAMES = {
    "adjusted_mutual_info_score": "adjusted_mi_score",
    "calinski_harabasz_score": "calinski_harabasz_index",
    "davies_bouldin_score": "negated_davies_bouldin_index",
    "silhouette_score": "silhouette_index",
}


def sizes(*rising: Any) -> list[Any]:
    """All of these, or only the first if BENCHMARK_SIZES is "smallest"."""
    return list(rising[:1] if os.environ.get("BENCHMARK_SIZES") == "smallest" else rising)


def libraries(*peers: str) -> list[str]:
    """Ours, and these peers unless BENCHMARK_PEERS is "none"."""
    return [OURS] if os.environ.get("BENCHMARK_PEERS") == "none" else [OURS, *peers]


def skip_if(condition: bool, reason: str) -> None:
    if condition:
        raise NotImplementedError(reason)


def function_of(library: str, name: str) -> Any:
    """A library's function of this name. A peer that has none is skipped."""
    if library == OURS:
        return getattr(import_module(OURS), name)
    if library == "genieclust":
        name = GENIECLUST_NAMES.get(name, name)
    for module in map(import_module, PEER_MODULES[library]):
        if hasattr(module, name):
            return getattr(module, name)
    raise NotImplementedError(f"{library} has no {name}")


class _Measured:
    """The time and the peak memory of `call`, which `setup` sets. The peak includes the input."""

    call: Callable[[], Any]
    timeout = 600

    def time_call(self, *_: Any) -> None:
        self.call()

    def peakmem_call(self, *_: Any) -> None:
        self.call()
