"""One interface to estimators, pipelines and labeling functions, and the rows that they take."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.containers import as_array, refuse_dask, take_rows
from clusterval._inputs.data import check_data
from clusterval._inputs.labels import encode_labels
from clusterval._inputs.noise import Noise
from clusterval._inputs.partition import Partition
from clusterval._runtime.messages import require
from clusterval._runtime.threads import one_thread
from clusterval.exceptions import FitError, UndefinedScoreError

# Starts of the default k-means. With fewer, it misses clusters that are plain to see.
DEFAULT_STARTS = 10


@dataclass(frozen=True)
class Fit:
    """One run of a clusterer."""

    partition: Partition
    model: Any
    """The fitted copy of the estimator, or the function itself."""


@dataclass(frozen=True)
class Clusterer:
    """A function, or an unfitted copy of the user's estimator."""

    template: Any
    k_parameter: str | None = None
    unset_seeds: tuple[str, ...] = ()
    is_plain: bool = False
    """Whether `set_params` would only assign attributes, which is far quicker done directly."""

    @classmethod
    def of(cls, clusterer: Any, *, k_varies: bool) -> Self:
        """Check what the user passed. None is k-means, where k is ours to set."""
        if clusterer is None and k_varies:
            clusterer = require("sklearn.cluster", "select").KMeans(n_init=DEFAULT_STARTS)
        if isinstance(clusterer, type):
            name = clusterer.__name__
            raise TypeError(f"clusterer is the class {name}; pass an instance, such as {name}()")
        if not _is_estimator(clusterer):
            if callable(clusterer):
                return cls(clusterer)
            raise TypeError(
                "clusterer must be a scikit-learn-style estimator or a function "
                f"{'f(X, k)' if k_varies else 'f(X)'} that returns labels, "
                f"not {type(clusterer).__name__}"
            )
        base = require("sklearn.base", "select")
        estimator = base.clone(clusterer, safe=False)
        unset_seeds = tuple(
            name
            for name, value in _parameters(estimator).items()
            if name.rpartition("__")[2] == "random_state" and value is None
        )
        is_plain = getattr(type(estimator), "set_params", None) is base.BaseEstimator.set_params
        is_plain = is_plain and not any("__" in name for name in _parameters(estimator))
        return cls(estimator, _k_parameter(estimator) if k_varies else None, unset_seeds, is_plain)

    @property
    def is_pipeline(self) -> bool:
        """Whether other steps come before the one that clusters."""
        return last_step(self.template) is not self.template

    @property
    def takes_pairs(self) -> bool:
        """Whether the estimator is set to read X as an n x n matrix."""
        settings = map(_parameters(self.template).get, ("metric", "affinity"))
        return any(isinstance(value, str) and value.startswith("precomputed") for value in settings)

    def refuse_pairs(self, method: str, metric: Any = None) -> None:
        """Stop a method that needs coordinates from running on a matrix of distances."""
        if self.takes_pairs or metric == "precomputed":
            raise UndefinedScoreError(f"{method} needs features, not a precomputed matrix")

    def check_metric(self, metric: Any) -> None:
        """Refuse to read X as distances on one side and as features on the other."""
        if _is_estimator(self.template) and self.takes_pairs != (metric == "precomputed"):
            raise ValueError(
                "X is a precomputed matrix to only one of the clusterer and the scores: set "
                "metric='precomputed' on both or on neither"
            )

    def fit(self, X: Any, k: int | None, seed: int, where: str, *, spare: bool = False) -> Fit:
        """Cluster X with a copy of the estimator. `where` names X in an error.

        Some clusterers work in place, so they get a copy of X unless it is `spare`.
        """
        with blamed_on(k, where):
            n = n_rows(X)
            X = X if spare else copy.deepcopy(X)
            if _is_estimator(self.template):
                model = self._seeded(seed, {self.k_parameter: k} if self.k_parameter else {})
                labels = _fit_labels(model, X)
            else:
                model = self.template
                labels = model(X) if k is None else model(X, k)
            return Fit(_partition_of(labels, n), model)

    def preprocess(self, X: Any, seed: int, where: str = "the data") -> tuple[Any, Self]:
        """Fit a pipeline's earlier steps to X. Return their output and the step that is left."""
        if not self.is_pipeline:
            return X, self
        with blamed_on(None, where):
            model, X = self._seeded(seed, {}), copy.deepcopy(X)
            while hasattr(model, "steps"):
                X = model[:-1].fit_transform(X) if len(model.steps) > 1 else X
                model = model[-1]
        last = self.of(last_step(self.template), k_varies=self.k_parameter is not None)
        return X, last

    def _seeded(self, seed: int, settings: dict[Any, Any]) -> Any:
        model = copy.deepcopy(self.template)
        settings = dict.fromkeys(self.unset_seeds, seed) | settings
        if self.is_plain:
            for name, value in settings.items():
                setattr(model, name, value)
        elif settings:
            model.set_params(**settings)
        return model


@dataclass(frozen=True, eq=False)
class Rows:
    """Checked points, a square matrix of pairs, or a pipeline's raw input."""

    values: Any
    is_pairs: bool = False

    @classmethod
    def of(cls, X: Any, clusterer: Clusterer, precomputed: bool = False) -> Self:
        """Check X, unless it is for a pipeline, which may want text or named columns."""
        refuse_dask(X, "X")
        is_pairs = precomputed or clusterer.takes_pairs
        if not (is_pairs or clusterer.is_pipeline):
            with one_thread() as runner:
                return cls(check_data(X, runner).values)
        if not is_pairs:
            return cls(X)
        X = X.tocsr() if hasattr(X, "tocsr") else as_array(X, "X")
        if X.ndim != 2 or X.shape[0] != X.shape[1]:
            raise ValueError(f"a precomputed X must be a square matrix, not of shape {X.shape}")
        return cls(X, is_pairs)

    @property
    def n(self) -> int:
        """The number of rows."""
        return n_rows(self.values)

    def take(self, positions: NDArray[np.intp]) -> Any:
        """The rows at these positions; of a matrix of pairs, those columns too."""
        X = self.values
        if self.is_pairs:
            return X[np.ix_(positions, positions)]
        return take_rows(X, positions)


def last_step(model: Any) -> Any:
    """The step of a pipeline that clusters; anything else is its own last step."""
    return last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def seen_by_last_step(model: Any, X: Any) -> Any:
    """X as it reaches the last step of a fitted pipeline."""
    if not hasattr(model, "steps"):
        return X
    for _, step in model.steps[:-1]:
        if step not in (None, "passthrough"):
            X = step.transform(copy.deepcopy(X))
    return seen_by_last_step(model.steps[-1][1], X)


def n_rows(X: Any) -> int:
    """The length of anything a clusterer may take, sparse matrices included."""
    return X.shape[0] if hasattr(X, "shape") else len(X)


def draw_seed(rng: np.random.Generator) -> int:
    """A seed that any estimator's `random_state` takes."""
    return int(rng.integers(2**31 - 1))


@contextmanager
def blamed_on(k: int | None, where: str) -> Iterator[None]:
    """Turn a failure of the user's code into a `FitError` that says which fit it was."""
    try:
        yield
    except Exception as error:
        at = "" if k is None else f" at k={k}"
        cause = f"{type(error).__name__}: {error}"
        raise FitError(f"the clusterer failed{at} on {where}: {cause}") from error


def _is_estimator(clusterer: Any) -> bool:
    return hasattr(clusterer, "fit_predict") or hasattr(clusterer, "fit")


def _parameters(estimator: Any) -> dict[str, Any]:
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def _k_parameter(estimator: Any) -> str:
    # Only the last step counts: a PCA before it has `n_components` too.
    if hasattr(estimator, "steps"):
        name, step = estimator.steps[-1]
        return f"{name}__{_k_parameter(step)}"
    for name in ("n_clusters", "n_components"):
        if name in _parameters(estimator):
            return name
    raise ValueError(
        f"{type(estimator).__name__} has no n_clusters or n_components parameter, so k cannot be "
        "set; pass a function f(X, k), or fit it yourself at several settings and use compare()"
    )


def _fit_labels(model: Any, X: Any) -> Any:
    if hasattr(model, "fit_predict"):
        return model.fit_predict(X)
    model.fit(X)
    step = last_step(model)
    return step.labels_ if hasattr(step, "labels_") else model.predict(X)


def _partition_of(labels: Any, n: int) -> Partition:
    with one_thread() as runner:
        partition = encode_labels(labels, "its result", runner)
    if len(partition.codes) != n:
        raise ValueError(f"it returned {len(partition.codes):,} labels for {n:,} rows")
    return Noise().marked(partition)
