"""The Euclidean silhouette, its estimate and the indices of centroids, beside their peers."""

from functools import partial

import clusterval

from .cases import OURS, _Measured, function_of, libraries, sizes, skip_if
from .data import HARD_SHAPES, gaussians, hard_shape

# Beyond this many rows, a peer's silhouette takes minutes.
PEER_ROWS = 50_000
# With more features than this, scikit-learn is much the faster peer.
GENIECLUST_FEATURES = 32
SMALL = (300, 4, 3)


class Silhouette(_Measured):
    params = (
        sizes(
            SMALL,
            (20_000, 2, 10),
            (20_000, 16, 10),
            (20_000, 16, 10_000),
            (20_000, 768, 20),
            (200_000, 50, 30),
            (1_000_000, 16, 100),
        ),
        ["float32", "float64"],
        libraries("scikit-learn", "genieclust"),
    )
    param_names = ("n, d, k", "dtype", "library")

    def setup(self, size: tuple[int, int, int], dtype: str, library: str) -> None:
        skip_if(library != OURS and size[0] > PEER_ROWS, "too many rows")
        skip_if(library == "genieclust" and size[1] > GENIECLUST_FEATURES, "far behind the other")
        self.call = partial(function_of(library, "silhouette_score"), *gaussians(*size, dtype))


class PerPoint(_Measured):
    params = (
        sizes(SMALL, (20_000, 16, 10)),
        ["silhouette", "silhouette_samples"],
        libraries("scikit-learn"),
    )
    param_names = ("n, d, k", "function", "library")

    def setup(self, size: tuple[int, int, int], name: str, library: str) -> None:
        self.call = partial(function_of(library, name), *gaussians(*size))


class HardShapes(_Measured):
    params = (sizes(300, 20_000), HARD_SHAPES, ["silhouette_score", "dunn_score", "dbcv_score"])
    param_names = ("n", "shape", "function")

    def setup(self, n: int, shape: str, name: str) -> None:
        self.call = partial(function_of(OURS, name), *hard_shape(n, shape))


class Estimate(_Measured):
    params = (sizes((5000, 4, 3), (10**6, 16, 10), (10**7, 8, 100)), [1e-2, 1e-3])
    param_names = ("n, d, k", "tol")

    def setup(self, size: tuple[int, int, int], tol: float) -> None:
        data = gaussians(*size, "float32")
        self.call = partial(clusterval.estimate_silhouette, *data, tol=tol, rng=0)


class Centroids(_Measured):
    params = (
        sizes(SMALL, (10**6, 16, 10), (100_000, 768, 100), (100_000, 16, 5000)),
        ["calinski_harabasz_score", "davies_bouldin_score", "dispersion"],
        libraries("scikit-learn", "genieclust"),
    )
    param_names = ("n, d, k", "function", "library")

    def setup(self, size: tuple[int, int, int], name: str, library: str) -> None:
        self.call = partial(function_of(library, name), *gaussians(*size))
