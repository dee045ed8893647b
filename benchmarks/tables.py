"""Tables with named columns: cluster profiles beside a pandas groupby, and mixed tables."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .cases import OURS, _Measured, function_of, libraries, sizes, skip_if
from .data import gaussians


def group_moments(X: Any, labels: Any) -> Any:
    """The means and variances that a profile starts from."""
    groups = pd.DataFrame(X, copy=False).groupby(labels)
    return groups.mean(), groups.var()


class Profiles(_Measured):
    params = (sizes((300, 4, 3), (1_000_000, 50, 10)), ["array", "frame"], libraries("pandas"))
    param_names = ("n, d, k", "container", "library")

    def setup(self, size: tuple[int, int, int], container: str, library: str) -> None:
        X, labels = gaussians(*size)
        function = function_of(OURS, "cluster_profiles") if library == OURS else group_moments
        self.call = partial(
            function, X if container == "array" else pd.DataFrame(dict(enumerate(X.T))), labels
        )


def customers(n: int, missing: float = 0) -> tuple[pd.DataFrame, np.ndarray]:
    """Five columns of numbers, two of text, two categorical and one boolean, in ten clusters."""
    X, labels = gaussians(n, 10, 10)
    frame, words = pd.DataFrame(X), np.array(list("abcdefgh"), object)
    for j in range(5, 9):
        frame[j] = pd.Series(words[X[:, j].astype(int) % 8], dtype="category" if j > 6 else None)
    frame[9] = frame[9] > 0
    frame[0] = frame[0].mask(np.random.default_rng(0).random(n) < missing)
    return frame, labels


class Gower(_Measured):
    """With values missing, the silhouette needs pairs."""

    params = sizes(300, 20_000, 1_000_000), [0, 0.05]
    param_names = ("n", "missing")

    def setup(self, n: int, missing: float) -> None:
        skip_if(missing > 0 and n > 20_000, "too many pairs")
        self.call = partial(
            function_of(OURS, "silhouette_score"), *customers(n, missing), metric="gower"
        )
