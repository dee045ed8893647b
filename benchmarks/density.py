"""Dunn and DBCV, with genieclust and hdbscan beside them."""

from functools import partial

from scipy.spatial.distance import cdist

from .cases import OURS, _Measured, function_of, libraries, sizes, skip_if
from .data import gaussians

SIZES = sizes(
    (300, 4, 3),
    (20_000, 16, 10),
    (20_000, 2, 2),
    (20_000, 16, 10_000),
    (10_000, 384, 10),
    (100_000, 16, 10),
)
# The peers need minutes, or gigabytes, beyond these.
PEER_ROWS = 20_000
HDBSCAN_CLUSTERS = 100


class Dunn(_Measured):
    params = (SIZES, libraries("genieclust"))
    param_names = ("n, d, k", "library")

    def setup(self, size: tuple[int, int, int], library: str) -> None:
        skip_if(library != OURS and size[0] > PEER_ROWS, "too many rows")
        name, options = (
            ("dunn_score", ()) if library == OURS else ("generalised_dunn_index", (1, 1))
        )
        self.call = partial(function_of(library, name), *gaussians(*size), *options)


class DBCV(_Measured):
    params = (SIZES, libraries("hdbscan"))
    param_names = ("n, d, k", "library")

    def setup(self, size: tuple[int, int, int], library: str) -> None:
        too_large = size[0] > PEER_ROWS or size[2] > HDBSCAN_CLUSTERS
        skip_if(library != OURS and too_large, "too many rows or clusters")
        function = function_of(library, "dbcv" if library == OURS else "validity_index")
        self.call = partial(function, *gaussians(*size), metric="sqeuclidean")


class OtherDistances(_Measured):
    """hdbscan's DBCV takes both too. Nothing else offers Dunn's index under them."""

    params = (
        sizes((300, 4, 3), (8000, 16, 10)),
        ["dunn_score", "dbcv_score"],
        ["cityblock", "precomputed"],
        libraries("hdbscan"),
    )
    param_names = ("n, d, k", "function", "metric", "library")

    def setup(self, size: tuple[int, int, int], name: str, metric: str, library: str) -> None:
        (X, labels), options = gaussians(*size), {}
        if metric == "precomputed":
            X, options = cdist(X, X), {"dimension" if library == OURS else "d": size[1]}
        name = "validity_index" if library != OURS and name == "dbcv_score" else name
        self.call = partial(function_of(library, name), X, labels, metric=metric, **options)
