"""The table of distances, and the checks of their options."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np

from clusterval._inputs.containers import check_container
from clusterval._runtime.messages import unexpected_keyword
from clusterval.typing import Floats, Metric


class Distance(NamedTuple):
    """All there is to know of a named distance."""

    method: str
    """The function in `_stats/distances/select.py` that finds mean distances under it."""
    options: tuple[str, ...] = ("w",)
    aliases: tuple[str, ...] = ()
    reads: Literal["features", "incomplete features", "mixed features", "distances"] = "features"
    """Incomplete features may have missing values. Mixed ones may too, and have no common unit."""
    takes_categories: bool = False
    n_features: int | None = None
    """The number of columns that X must have, if that is fixed."""
    measures: Literal["length", "angle", "category"] | None = None
    """Lengths and angles depend on the features' units. Categories ignore how far values differ."""
    centres_rows: bool = False
    weighting: Literal["stretch", "stretch about zero", "scipy"] = "scipy"
    """How weights `w` apply: as a stretch of each feature by w ** (1 / order), or through scipy."""
    order: float = 2
    extremes: Literal["squared", "rooted", "direct"] | None = None
    """For Dunn and DBCV: it is a squared Euclidean distance, the root of one, or measured as is."""
    on_dask: bool = False
    feature_cost: float = 0.05
    """Nanoseconds for one feature of one pair, in the general kernel."""
    undefined_when: str = "it is not finite"


_Length = partial(Distance, measures="length", weighting="stretch", extremes="direct")
_Angle = partial(
    Distance, "angular", measures="angle", weighting="stretch about zero", extremes="squared"
)
_Boolean = partial(Distance, "boolean", measures="category")

DISTANCES = {
    "euclidean": _Length("euclidean", ("w", "squared"), ("l2",), extremes="rooted", on_dask=True),
    "sqeuclidean": _Length("squared_euclidean", extremes="squared", on_dask=True),
    "manhattan": _Length("manhattan", aliases=("l1", "cityblock"), order=1),
    "chebyshev": _Length("minkowski", order=math.inf),
    "minkowski": _Length("minkowski", ("w", "p"), feature_cost=0.5),
    "hamming": Distance(
        "hamming",
        aliases=("matching",),
        takes_categories=True,
        measures="category",
        extremes="direct",
    ),
    "gower": Distance(
        "gower",
        reads="mixed features",
        takes_categories=True,
        feature_cost=0.1,
        undefined_when="no feature is present in both; drop such rows, or fill some values",
    ),
    "seuclidean": Distance("standardized", ("V",)),
    "mahalanobis": Distance("mahalanobis", ("VI",)),
    "cosine": _Angle(on_dask=True),
    "correlation": _Angle(centres_rows=True),
    "braycurtis": Distance(
        "ratio",
        weighting="stretch about zero",
        order=1,
        undefined_when="their sum is 0 in every feature",
    ),
    "canberra": Distance("ratio", feature_cost=0.2),
    "haversine": Distance("haversine", (), n_features=2, feature_cost=0.7),
    "nan_euclidean": Distance(
        "incomplete",
        ("missing_values",),
        reads="incomplete features",
        undefined_when="no feature is present in both",
    ),
    "dice": _Boolean(undefined_when="both are all zero"),
    "jaccard": _Boolean(),
    "rogerstanimoto": _Boolean(aliases=("sokalmichener",)),
    "russellrao": _Boolean(),
    "sokalsneath": _Boolean(undefined_when="both are all zero"),
    "yule": _Boolean(),
    "jensenshannon": Distance("jensen_shannon", ()),
    "precomputed": Distance("precomputed", ("dimension",), reads="distances", extremes="direct"),
}
FUNCTION = Distance("by_function", ())
"""Stands for any function that the user passes."""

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
    if not isinstance(d := given.get("dimension", 1), Integral) or not 0 < int(d) < 2**31:
        raise ValueError(f"dimension must be a number of features, from 1 to 2**31 - 1, not {d!r}")
    return name, given


def distance_of(metric: Metric) -> Distance:
    """The row of the table for a canonical name, or for a function."""
    return DISTANCES[metric] if isinstance(metric, str) else FUNCTION


def reads_tables(metric: Any) -> bool:
    """Whether an argument, which need not have been checked, names a distance for mixed tables."""
    name = _CANONICAL.get(metric) if isinstance(metric, str) else None
    return name is not None and DISTANCES[name].reads == "mixed features"


def metric_title(metric: Metric) -> str:
    """What reports and errors call a metric."""
    return metric if isinstance(metric, str) else f"{getattr(metric, '__name__', 'custom')}()"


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
    if DISTANCES[name].n_features not in (None, d):
        raise ValueError(f"metric={name!r} needs {DISTANCES[name].n_features} columns; X has {d}")
    if math.log2(d) > MAX_EXPONENT * options.get("p", math.inf):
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


def _finite_array(name: str, value: Any, shape: tuple[int, ...]) -> Floats:
    check_container(value, name)
    array = np.array(value, ndmin=len(shape))
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but the features of X need {shape}")
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite real numbers")
    return array.astype(np.float64, copy=False)
