"""One interface to estimators, pipelines and functions that return labels."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from clusterval._inputs.annotated import Cells
from clusterval._inputs.labels import encode_labels
from clusterval._inputs.noise import Noise
from clusterval._inputs.pairing import pair_by_position, row_index
from clusterval._inputs.partition import Partition
from clusterval._runtime.messages import require
from clusterval._runtime.threads import one_thread
from clusterval.exceptions import FitError

K_PARAMETERS = "n_clusters", "n_components"
# Starts of the default k-means. With fewer, it misses clusters that are plain to see.
DEFAULT_STARTS = 10
# Where a sample will do, it has this many rows, or this many for each cluster if that is more.
# A centre is then within a small fraction of its cluster's width of where all rows would put it.
SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER = 20_000, 200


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
    is_default: bool = False
    """Whether it is our k-means, which may be fitted to a sample."""
    noise: Noise = field(default_factory=Noise)
    """How a function marks noise. An estimator follows scikit-learn."""

    @classmethod
    def of(cls, clusterer: Any, *, k_varies: bool, noise: Noise | None = None) -> Self:
        """Check what the user passed. None is k-means, where k is ours to set."""
        if clusterer is None and k_varies:
            kmeans = require("sklearn.cluster", "select").KMeans(n_init=DEFAULT_STARTS)
            return replace(cls.of(kmeans, k_varies=True), is_default=True)
        if isinstance(clusterer, type):
            name = clusterer.__name__
            raise TypeError(f"clusterer is the class {name}; pass an instance, such as {name}()")
        if not _is_estimator(clusterer):
            if callable(clusterer):
                return cls(clusterer, noise=noise or Noise())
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
    def is_function(self) -> bool:
        """Whether it is a function, and no estimator."""
        return not _is_estimator(self.template)

    @property
    def takes_pairs(self) -> bool:
        """Whether the estimator, or a pipeline's first step, reads X as an n x n matrix."""
        settings = map(_parameters(_first_step(self.template)).get, ("metric", "affinity"))
        return any(isinstance(value, str) and value.startswith("precomputed") for value in settings)

    @property
    def takes_similarities(self) -> bool:
        """Whether that matrix holds similarities, and not distances."""
        return _parameters(_first_step(self.template)).get("affinity") == "precomputed"

    @property
    def is_told_k(self) -> bool:
        """Whether a setting fixes the number of clusters, so that fewer rows do not change it."""
        settings = _parameters(last_step(self.template))
        return self.k_parameter is not None or any(map(settings.get, K_PARAMETERS))

    def with_settings(self, settings: Mapping[str, Any]) -> "Clusterer":
        """A copy with these parameters set. A function gets them as keywords."""
        if self.is_function:
            return replace(self, template=partial(self.template, **settings))
        changed = copy.deepcopy(self.template).set_params(**settings)
        k_varies = self.k_parameter is not None
        return replace(self.of(changed, k_varies=k_varies), is_default=self.is_default)

    def fit(self, X: Any, k: int | None, seed: int, where: str, *, spare: bool = False) -> Fit:
        """Cluster X with a copy of the estimator. `where` names X in an error.

        Some clusterers work in place, so they get a copy of X unless it is `spare`.
        """
        with blamed_on(k, where):
            n, keys = n_rows(X), row_index(X)
            if self.is_function:
                model = self.template
                X = X.copy() if isinstance(X, Cells) else X if spare else copy.deepcopy(X)
                labels = model(X) if k is None else model(X, k)
            else:
                model = self._seeded(seed, {self.k_parameter: k} if self.k_parameter else {})
                if self.is_default and k and n > sample_size(k):
                    labels = _fit_to_sample(model, X, sample_size(k), seed).predict(X)
                else:
                    labels = _fit_labels(model, X if spare else copy.deepcopy(X))
            return Fit(_partition_of(labels, n, keys, self.noise), model)

    def preprocess(self, X: Any, seed: int, where: str = "the data") -> tuple[Any, Self]:
        """Fit a pipeline's earlier steps to X. Return their output and the step that is left."""
        if not self.is_pipeline:
            return X, self
        with blamed_on(None, where):
            model, X = self._seeded(seed, {}), copy.deepcopy(X)
            while hasattr(model, "steps"):
                X = model[:-1].fit_transform(X) if len(model.steps) > 1 else X
                model = model[-1]
        return X, self.last()

    def last(self) -> Self:
        """The step of a pipeline that clusters; anything else is its own last step."""
        if not self.is_pipeline:
            return self
        return self.of(last_step(self.template), k_varies=self.k_parameter is not None)

    def is_of_last_step(self, parameter: str) -> bool:
        """Whether a pipeline's parameter leaves its earlier steps as they are."""
        model = self.template
        while hasattr(model, "steps"):
            name, model = model.steps[-1]
            step, _, parameter = parameter.partition("__")
            if step != name:
                return False
        return True

    def _seeded(self, seed: int, settings: dict[Any, Any]) -> Any:
        model = copy.deepcopy(self.template)
        settings = dict.fromkeys(self.unset_seeds, seed) | settings
        if self.is_plain:
            for name, value in settings.items():
                setattr(model, name, value)
        elif settings:
            model.set_params(**settings)
        return model


def last_step(model: Any) -> Any:
    """The step of a pipeline that clusters; anything else is its own last step."""
    return last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def _first_step(model: Any) -> Any:
    steps = [step for _, step in getattr(model, "steps", []) if step not in (None, "passthrough")]
    return _first_step(steps[0]) if steps else model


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


def sample_size(k: int) -> int:
    """The rows that are enough to find k clusters."""
    return max(SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER * k)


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
    for name in K_PARAMETERS:
        if name in _parameters(estimator):
            return name
    raise ValueError(
        f"{type(estimator).__name__} has no n_clusters or n_components parameter, so k cannot be "
        "set; pass a function f(X, k), or sweep its own settings with tune()"
    )


def _fit_labels(model: Any, X: Any) -> Any:
    if hasattr(model, "fit_predict"):
        return model.fit_predict(X)
    model.fit(X)
    step = last_step(model)
    return step.labels_ if hasattr(step, "labels_") else model.predict(X)


def _fit_to_sample(kmeans: Any, X: Any, size: int, seed: int) -> Any:
    """Fit k-means to about `size` weighted rows that stand for all of X.

    Half are drawn by their squared distance from the mean, so that a small, distant cluster is
    not missed.
    """
    distances = require("sklearn.metrics.pairwise", "select").euclidean_distances
    mean = np.asarray(X.mean(axis=0), X.dtype).reshape(1, -1)
    squares = distances(X, mean, squared=True)[:, 0].astype(float)
    chances = (size / 2 * (1 / len(squares) + squares / (squares.sum() or 1))).clip(max=1)
    drawn = np.flatnonzero(np.random.default_rng(seed).random(len(chances)) < chances)
    return kmeans.fit(X[drawn], sample_weight=1 / chances[drawn])


def _partition_of(labels: Any, n: int, keys: Any, noise: Noise) -> Partition:
    with one_thread() as runner:
        partition = encode_labels(labels, "its result", runner)
    if len(partition.codes) != n:
        raise ValueError(f"it returned {len(partition.codes):,} labels for {n:,} rows")
    returned = row_index(labels)
    if keys is not None and returned is not None and not pair_by_position(keys, returned):
        raise ValueError(
            "the index of the labels that it returned is in another order than that of the rows "
            "that it was given. If it sorted them, return labels.loc[X.index], or for an AnnData "
            ".loc[X.obs_names]; if the order is the same, return labels.to_numpy()"
        )
    marked = noise.marked(partition)
    return Noise().marked(partition) if marked.is_noise is None else marked
