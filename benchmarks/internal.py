"""The Euclidean silhouette, its estimate and the indices of centroids, beside their peers."""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

import clusterval

from .cases import OURS, _Measured, function_of, libraries, sizes, skip_if
from .data import HARD_SHAPES, LAYOUTS, gaussians, hard_shape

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
            (1_000_000, 2, 10),
            (1_000_000, 3, 10),
        ),
        ["float32", "float64"],
        libraries("scikit-learn", "genieclust"),
    )
    param_names = ("n, d, k", "dtype", "library")

    def setup(self, size: tuple[int, int, int], dtype: str, library: str) -> None:
        skip_if(library != OURS and size[0] > PEER_ROWS, "too many rows")
        skip_if(library == "genieclust" and size[1] > GENIECLUST_FEATURES, "far behind the other")
        self.call = partial(function_of(library, "silhouette_score"), *gaussians(*size, dtype))


class WideRows(_Measured):
    params = (sizes((40, 2000, 3), (2000, 4096, 7), (300, 20_000, 5)), libraries("scikit-learn"))
    param_names = ("n, d, k", "library")

    def setup(self, size: tuple[int, int, int], library: str) -> None:
        self.call = partial(function_of(library, "silhouette_score"), *gaussians(*size))


class Layouts(_Measured):
    """The same clusters, held in each of the forms that are read in place."""

    params = (
        sizes(
            ("calinski_harabasz_score", *SMALL),
            ("calinski_harabasz_score", 10**6, 64, 10),
            ("silhouette_score", 20_000, 50, 10),
            ("silhouette_score", 10_000, 784, 10),
        ),
        list(LAYOUTS),
        libraries("scikit-learn"),
    )
    param_names = ("function, n, d, k", "layout", "library")

    def setup(self, case: tuple[str, int, int, int], layout: str, library: str) -> None:
        X, labels = gaussians(*case[1:])
        self.call = partial(function_of(library, case[0]), LAYOUTS[layout](X), labels)


class SampleSize(_Measured):
    params = (sizes((*SMALL, 100), (10**6, 128, 10, 10_000)), libraries("scikit-learn"))
    param_names = ("n, d, k, sample_size", "library")

    def setup(self, size: tuple[int, int, int, int], library: str) -> None:
        score, data = function_of(library, "silhouette_score"), gaussians(*size[:3], "float32")
        self.call = partial(score, *data, sample_size=size[3], random_state=0)


class PerPoint(_Measured):
    params = (
        sizes(SMALL, (20_000, 16, 10)),
        ["silhouette", "silhouette_samples"],
        libraries("scikit-learn"),
    )
    param_names = ("n, d, k", "function", "library")

    def setup(self, size: tuple[int, int, int], name: str, library: str) -> None:
        self.call = partial(function_of(library, name), *gaussians(*size))


class Tolerance(_Measured):
    """Each point to 1e-3. The peer takes no tolerance, and runs with its default sample."""

    params = (
        sizes((5000, 4, 3), (10**6, 16, 10), (10**6, 50, 10), (10**6, 384, 10), (10**7, 16, 10)),
        libraries("silhouette-scalable"),
    )
    param_names = ("n, d, k", "library")

    def setup(self, size: tuple[int, int, int], library: str) -> None:
        skip_if(library != OURS and size[0] * size[1] > 50 * 10**6, "it would take minutes")
        self.data = gaussians(*size, "float32")
        if library == OURS:
            self.call = partial(clusterval.silhouette_samples, *self.data, tol=1e-3, rng=0)
        else:
            peer = function_of(library, "compute_local")
            self.call = lambda: peer(*self.data, seed=0)["local_silhouette"]

    def track_error(self, *_: object) -> float:
        """The 99th percentile of the error, among 300 rows that are scored by the definition."""
        (X, labels), found = self.data, np.asarray(self.call())[:300]
        sums = sum(
            cdist(X[:300], X[rows]) @ np.eye(labels.max() + 1)[labels[rows]]
            for rows in np.array_split(np.arange(len(X)), 200)
        )
        counts = np.bincount(labels)
        is_own = labels[:300, None] == np.arange(len(counts))
        a, b = (sums / (counts - 1))[is_own], np.where(is_own, np.inf, sums / counts).min(axis=1)
        return float(np.quantile(np.abs(found - (b - a) / np.maximum(a, b)), 0.99))


class Repeats(_Measured):
    """A twentieth of the rows are distinct."""

    params = sizes(300, 10**6)
    param_names = ("n",)

    def setup(self, n: int) -> None:
        X, labels = gaussians(n // 20, 6, 10, "float32")
        rows = np.random.default_rng(0).integers(len(X), size=n)
        self.call = partial(clusterval.silhouette_score, X[rows], labels[rows])


class Sweep(_Measured):
    """The silhouettes of k-means for k from 2 to 20: in one comparison, and in a loop."""

    params = (sizes(300, 200_000), ["compare", "loop"])
    param_names = ("n", "way")

    def setup(self, n: int, way: str) -> None:
        from sklearn.cluster import KMeans

        X = gaussians(n, 30, 12, "float32")[0]
        found = {k: KMeans(k, n_init=1, random_state=0).fit_predict(X) for k in range(2, 21)}
        if way == "compare":
            self.call = partial(clusterval.compare, X, found, indices="silhouette", by="silhouette")
        else:
            self.call = lambda: [clusterval.silhouette_score(X, each) for each in found.values()]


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
        sizes(SMALL, (10**6, 2, 10), (10**6, 16, 10), (100_000, 768, 100), (100_000, 16, 5000)),
        ["calinski_harabasz_score", "davies_bouldin_score", "dispersion"],
        libraries("scikit-learn", "genieclust"),
    )
    param_names = ("n, d, k", "function", "library")

    def setup(self, size: tuple[int, int, int], name: str, library: str) -> None:
        self.call = partial(function_of(library, name), *gaussians(*size))
