"""What surrounds a public function: an AnnData is opened, and the result learns its settings."""

import inspect
import reprlib
from collections.abc import Callable, Mapping
from functools import partial, wraps
from numbers import Number
from typing import Any, ParamSpec, TypeVar

from clusterval._display.result import Result, jsonable
from clusterval._inputs.annotated import Cells
from clusterval._inputs.containers import is_a, is_dask

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

# These change no result, unless X is an AnnData and so has a representation.
NOT_SETTINGS = "n_jobs", "progress", "use_rep"
# A longer list is data, and is described by its length.
MOST_ITEMS = 40


def entry_point(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Let a function take an AnnData as X, and record its arguments on the `Result` it returns.

    The function's `use_rep` is read here. Its X is then `Cells`, and its labels are columns.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def entered(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        X, cells = args[0] if args else kwargs.get("X"), None
        if hasattr(X, "obsm") and is_a(X, "anndata", "AnnData"):
            bound = signature.bind(*args, **kwargs)
            if "X" in bound.arguments:
                default = signature.parameters["use_rep"].default
                cells = Cells.of(X, kwargs.get("use_rep", default))
                bound.arguments = cells.with_obs_columns(bound.arguments)
                bound.arguments["X"] = cells.matrix if is_dask(cells.stored) else cells
            result = function(*bound.args, **bound.kwargs)
        elif kwargs.get("use_rep") not in (None, "X"):
            raise ValueError(f"use_rep is for an AnnData, but X is a {type(X).__name__}")
        else:
            result = function(*args, **kwargs)
        if isinstance(result, Result):
            given = dict(zip(signature.parameters, args, strict=False)) | kwargs
            settings = {"function": function.__name__} | _settings(signature, given)
            if cells is not None:
                settings["use_rep"] = cells.key
                vars(result)["notes"] = (*vars(result)["notes"], cells.note)
            _record(result, settings)
        return result

    return entered


def _settings(signature: inspect.Signature, given: Mapping[str, Any]) -> dict[str, Any]:
    defaults = {name: each.default for name, each in signature.parameters.items()}
    return {
        name: _described(value)
        for name, value in (defaults | dict(given)).items()
        if value is not None and value is not inspect.Parameter.empty and name not in NOT_SETTINGS
    }


def _described(value: Any) -> Any:
    """A setting as plain values. Data becomes a description, so that no result keeps it alive."""
    if value is None or isinstance(value, str | bool | int | float):
        return value
    if isinstance(value, Number):
        return jsonable(value)
    if isinstance(value, partial):
        return f"{_described(value.func)} with {_described(value.keywords)}"
    kind = type(value).__name__
    if isinstance(value, range) or hasattr(value, "get_params"):
        return " ".join(repr(value).split())
    if isinstance(value, Mapping | list | tuple) and len(value) > MOST_ITEMS:
        return f"{kind} of {len(value):,}"
    if isinstance(value, Mapping):
        return {str(key): _described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_described, value))
    if is_dask(value):
        return f"Dask {kind}"
    if (shape := getattr(value, "shape", None)) is not None:
        if kind == "ndarray" and len(shape) == 1 and shape[0] <= MOST_ITEMS:
            return jsonable(value)
        name = f" {reprlib.repr(value.name)}" if kind == "Series" and value.name else ""
        return f"{kind}{name} of {' x '.join(f'{side:,}' for side in shape)}"
    return getattr(value, "__name__", kind)


def _record(value: Any, settings: dict[str, Any]) -> None:
    """Give the settings to a result, and to the results within it."""
    if isinstance(value, Result):
        for part in vars(value).values():
            is_of_results = isinstance(part, dict) and isinstance(
                next(iter(part.values()), None), Result
            )
            for each in part.values() if is_of_results else [part]:
                _record(each, settings)
        vars(value)["_settings"] = settings
