"""The descriptions of the parameters that public functions share."""

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_NOISE_LABEL = """noise_label : optional
    The label that marks noise, if it is not -1 (or scikit-learn's -2 and -3)."""

PARAMETERS = {
    "noise_label": _NOISE_LABEL,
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
    Score noise rows as a cluster (as scikit-learn does), leave them out, or make each a
    cluster of its own. It must be given if the labels have noise.\n"""
    + _NOISE_LABEL,
    "sample_weight": """sample_weight : array-like of shape (n,), optional
    Whole counts. The result is that of repeating each row so many times.""",
    "labels": """labels_true, labels_pred : array-like of shape (n,)
    Each row's class and its cluster: lists, arrays, or pandas, polars or pyarrow columns.""",
    "average": """average_method : {"arithmetic", "geometric", "min", "max"}
    How the two entropies are averaged into the value that stands for full agreement.""",
    "beta": """beta : float
    The weight of completeness, where that of homogeneity is 1.""",
    "noise": """noise : {"cluster", "exclude", "singletons"}, optional
    What becomes of the clustering's noise rows. By default they are one group, as in
    scikit-learn, but never matched with a class. The reference has no noise.\n"""
    + _NOISE_LABEL,
    "n_jobs": """n_jobs : int, optional
    Threads to use. By default, every core that this process may use.""",
    "progress": """progress : bool, optional
    Whether to show a bar. By default, on a terminal or in a notebook, after two seconds.""",
}


def documented(function: Function, descriptions: Mapping[str, str] = PARAMETERS) -> Function:
    """Replace each line of a docstring that is a name in braces with those parameters."""
    function.__doc__ = re.sub(
        r"(?m)^( *)\{(\w+)\}$",
        lambda line: line[1] + descriptions[line[2]].replace("\n", "\n" + line[1]),
        function.__doc__ or "",
    )
    return function
