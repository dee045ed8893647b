"""The descriptions of the parameters that the external functions share."""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_PARAMETERS = {
    "labels": """labels_true, labels_pred : array-like of shape (n,)
    Each row's class and its cluster: lists, arrays, or pandas, polars or pyarrow columns.""",
    "average": """average_method : {"arithmetic", "geometric", "min", "max"}
    How the two entropies are averaged into the value that stands for full agreement.""",
    "beta": """beta : float
    The weight of completeness, where that of homogeneity is 1.""",
    "noise": """noise : {"cluster", "exclude", "singletons"}, optional
    What the label -1 means, on either side. By default it is a cluster like any other.""",
    "n_jobs": """n_jobs : int, optional
    Threads to use. By default, every core that this process may use.""",
    "progress": """progress : bool, optional
    Whether to show a bar. By default, on a terminal or in a notebook, after two seconds.""",
}


def documented(function: Function) -> Function:
    """Fill a docstring's placeholders with the parameters that these functions share."""
    if text := function.__doc__:
        newline = text[text.index("\n", text.index("Parameters")) : text.index("---")]
        shared = {name: lines.replace("\n", newline) for name, lines in _PARAMETERS.items()}
        function.__doc__ = text.format_map(shared)
    return function
