"""The descriptions of the parameters that public functions share."""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_PARAMETERS = {
    "data": """X : array-like of shape (n, d)
    The points: an array, list, data frame or scipy sparse matrix. A 1-D X is one feature.
labels : array-like of shape (n,)
    Each row's cluster: a list, an array, or a pandas, polars or pyarrow column.""",
    "metric": """metric : str or callable
    The distance: any name that scikit-learn's silhouette takes, or a function of two rows.
    With "precomputed", X is a square or condensed matrix of distances.""",
    "options": """**kwds
    Options of the distance, such as `p` for "minkowski".""",
    "noise_rows": """noise : {"cluster", "exclude", "singletons"}, optional
    What the label -1 means. By default it is a cluster, with a `NoiseLabelWarning`.""",
    "sample_weight": """sample_weight : array-like of shape (n,), optional
    Whole counts. The result is that of repeating each row so many times.""",
    "n_jobs": """n_jobs : int, optional
    Threads to use. By default, every core that this process may use.""",
    "progress": """progress : bool, optional
    Whether to show a bar. By default, on a terminal or in a notebook, after two seconds.""",
}


def documented(function: Function) -> Function:
    """Fill a docstring's placeholders with the shared descriptions."""
    if text := function.__doc__:
        newline = text[text.index("\n", text.index("Parameters")) : text.index("---")]
        shared = {name: lines.replace("\n", newline) for name, lines in _PARAMETERS.items()}
        function.__doc__ = text.format_map(shared)
    return function
