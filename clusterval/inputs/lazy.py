"""Tells Dask collections from data in memory, without importing Dask."""

from typing import Any

import numpy as np

from clusterval.runtime.notices import called_function


def is_dask(value: Any) -> bool:
    """Whether this is a Dask collection, or wraps one as an xarray object may."""
    kind = type(value)
    if kind is np.ndarray or not hasattr(value, "__dask_graph__"):
        return False
    return kind.__module__.startswith("dask") or value.__dask_graph__() is not None


def refuse_dask(value: Any, argument: str) -> None:
    """Guard code that reads its input whole, which would compute a collection into one process."""
    if is_dask(value):
        raise ValueError(
            f"{called_function()} does not support Dask input as {argument}; if it fits in "
            "memory, call .compute() on it first"
        )


def unsupported(what: str, advice: str) -> ValueError:
    """The error for an option that has no form on Dask input."""
    return ValueError(f"{what} is not supported on Dask input; {advice}")
