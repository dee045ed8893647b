"""Tables with named columns: cluster profiles, with a pandas groupby beside them."""

from functools import partial
from typing import Any

import pandas as pd

from .cases import OURS, _Measured, function_of, libraries, sizes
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
