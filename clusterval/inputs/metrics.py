"""The names of the distances, and their options."""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.tables import check_container
from clusterval.runtime.notices import unexpected_keyword

Metric = str | Callable[..., float]


class Distance(NamedTuple):
    """How a named distance is computed, and what it accepts."""

    family: str
    """The key of its method in `statistics.distances.methods`."""
    options: tuple[str, ...] = ("w",)
    aliases: tuple[str, ...] = ()


DISTANCES = {
    "euclidean": Distance("norm", ("w", "squared"), ("l2",)),
    "sqeuclidean": Distance("norm"),
    "manhattan": Distance("norm", aliases=("l1", "cityblock")),
    "chebyshev": Distance("norm"),
    "minkowski": Distance("norm", ("w", "p")),
    "hamming": Distance("count", aliases=("matching",)),
    "seuclidean": Distance("whitened", ("V",)),
    "mahalanobis": Distance("whitened", ("VI",)),
    "cosine": Distance("angle"),
    "correlation": Distance("angle"),
    "braycurtis": Distance("ratio"),
    "canberra": Distance("ratio"),
    "haversine": Distance("sphere", ()),
    "nan_euclidean": Distance("gapped", ("missing_values",)),
    "dice": Distance("boolean"),
    "jaccard": Distance("boolean"),
    "rogerstanimoto": Distance("boolean", aliases=("sokalmichener",)),
    "russellrao": Distance("boolean"),
    "sokalsneath": Distance("boolean"),
    "yule": Distance("boolean"),
    "jensenshannon": Distance("scipy", ()),
    "precomputed": Distance("precomputed", ()),
}
_CANONICAL = {alias: name for name, kind in DISTANCES.items() for alias in (name, *kind.aliases)}
_NORM_OF_ORDER = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}
# A Minkowski distance reaches d ** (1 / p) times a difference. Kernels have room for 2 ** this.
MAX_EXPONENT = 700


def check_metric(metric: Any, options: Mapping[str, Any]) -> tuple[Metric, dict[str, Any]]:
    """The distance's canonical name, and the options that the name does not already express."""
    # scikit-learn's limit on its blocks of distances. None are stored here.
    given = {key: value for key, value in options.items() if key != "working_memory"}
    if callable(metric):
        _check_keywords(metric, given)
        return metric, given
    if not isinstance(metric, str) or metric not in _CANONICAL:
        names = ", ".join(sorted(_CANONICAL))
        raise ValueError(f"metric must be a function of two rows or one of {names}; not {metric!r}")
    name = _CANONICAL[metric]
    accepted = DISTANCES[name].options
    if unknown := [key for key in given if key not in accepted]:
        if not any(unknown[0] in kind.options for kind in DISTANCES.values()):
            raise unexpected_keyword(unknown[0], accepted)
        raise TypeError(
            f"unexpected keyword argument {unknown[0]!r}; metric={metric!r} takes "
            f"{' and '.join(accepted) or 'no options'}"
        )
    given = {key: value for key, value in given.items() if value is not None}
    if given.pop("squared", False):
        name = "sqeuclidean"
    if name == "minkowski":
        p = given.pop("p", 2)
        if not isinstance(p, Real) or not float(p) > 0:
            raise ValueError(f"p must be a number above 0, not {p!r}")
        name = _NORM_OF_ORDER.get(float(p), name)
        if name == "minkowski":
            given["p"] = float(p)
    return name, given


def _check_keywords(function: Callable[..., float], keywords: Mapping[str, Any]) -> None:
    """Keywords that we do not know go to the user's function, so it must know them."""
    if not keywords:
        return
    import inspect

    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):  # A compiled function may not say what it takes.
        return
    for keyword in keywords:
        try:
            signature.bind_partial(None, None, **{keyword: None})
        except TypeError:
            raise unexpected_keyword(keyword, list(signature.parameters)[2:]) from None


def check_feature_options(name: str, options: Mapping[str, Any], d: int) -> dict[str, Any]:
    """Check the options of a named distance against the number of features."""
    if name == "haversine" and d != 2:
        raise ValueError(
            f"metric='haversine' needs 2 columns, latitude and longitude in radians; X has {d}"
        )
    if name == "minkowski" and math.log2(d) > MAX_EXPONENT * options["p"]:
        raise ValueError(f"p={options['p']:g} is so small that distances in {d} features overflow")
    shapes = {"w": (d,), "V": (d,), "VI": (d, d)}
    checked = dict(options)
    for key in shapes.keys() & options.keys():
        checked[key] = _finite_array(key, options[key], shapes[key])
    if "V" in checked and (checked["V"] <= 0).any():
        raise ValueError(f"V must hold variances above 0, but entry {checked['V'].argmin()} is not")
    if "w" in checked and (checked["w"].min() < 0 or checked["w"].max() == 0):
        raise ValueError("w must hold weights of 0 or more, and not all 0")
    return checked


def _finite_array(name: str, value: Any, shape: tuple[int, ...]) -> NDArray[np.float64]:
    check_container(value, name)
    array = np.array(value, ndmin=len(shape))
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but the features of X need {shape}")
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite real numbers")
    return array.astype(np.float64, copy=False)
