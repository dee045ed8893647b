"""The silhouette under other distances, and on sparse and precomputed input."""

from functools import partial
from typing import Any

from scipy.spatial.distance import cdist

from .cases import OURS, _Measured, function_of, libraries, sizes, skip_if
from .data import documents, gaussians

LIBRARIES = libraries("scikit-learn")
# Beyond this many rows, scikit-learn takes minutes.
PEER_ROWS = 20_000
METRICS = "sqeuclidean cosine manhattan hamming chebyshev mahalanobis canberra jaccard haversine"


def silhouette(library: str, X: Any, labels: Any, metric: str) -> Any:
    return partial(function_of(library, "silhouette_score"), X, labels, metric=metric)


class Dense(_Measured):
    params = (sizes((300, 3), (5000, 10), (5000, 2500)), METRICS.split(), LIBRARIES)
    param_names = ("n, k", "metric", "library")

    def setup(self, size: tuple[int, int], metric: str, library: str) -> None:
        X, labels = gaussians(size[0], 2 if metric == "haversine" else 32, size[1], "float32")
        X = X > 0 if metric in ("hamming", "jaccard") else X
        X = X / abs(X).max() if metric == "haversine" else X  # Angles, in radians.
        self.call = silhouette(library, X, labels, metric)


class Precomputed(_Measured):
    params = (sizes((300, 3), (8000, 10), (8000, 4000)), LIBRARIES)
    param_names = ("n, k", "library")

    def setup(self, size: tuple[int, int], library: str) -> None:
        X, labels = gaussians(size[0], 3, size[1])
        self.call = silhouette(library, cdist(X, X), labels, "precomputed")


class Documents(_Measured):
    """Sparse rows of 50,000 features."""

    params = (sizes(300, 10_000, 100_000), ["cosine", "euclidean", "manhattan"], LIBRARIES)
    param_names = ("n", "metric", "library")

    def setup(self, n: int, metric: str, library: str) -> None:
        skip_if(library != OURS and n > PEER_ROWS, "too many rows")
        self.call = silhouette(library, *documents(n, 20), metric)


class Embeddings(_Measured):
    params = sizes(1000, 1_000_000)
    param_names = ("n",)

    def setup(self, n: int) -> None:
        self.call = silhouette(OURS, *gaussians(n, 384, 100, "float32"), "cosine")
