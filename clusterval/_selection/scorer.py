"""Indices as scorers for scikit-learn's searches."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clusterval._backend import InMemory
from clusterval._evaluate.evaluate import Evaluator
from clusterval._indices.registry import find_index
from clusterval._inputs.containers import refuse_dask, take_rows
from clusterval._inputs.metrics import check_metric, distance_of, reads_tables
from clusterval._inputs.pairing import check_alignment
from clusterval._runtime.machine import check_n_jobs
from clusterval._runtime.messages import require, warn
from clusterval._runtime.threads import Runner
from clusterval._selection.clusterer import Clusterer, last_step, n_rows, seen_by_last_step
from clusterval.exceptions import UndefinedScoreError
from clusterval.typing import Metric

# Rows whose nearest neighbours show whether fitted labels are those of X.
PROBED_ROWS = 200


@dataclass(frozen=True)
class Scorer:
    """Scores a fitted clusterer on X, with larger always better. Make one with `scorer`."""

    name: str
    metric: Metric | None = None
    n_jobs: int | None = None
    metric_kwds: dict[str, Any] = field(default_factory=dict, hash=False)

    def __call__(self, estimator: Any, X: Any, y: Any = None) -> float:
        """Score the estimator's labels of X; NaN, with a warning, if the index is undefined."""
        index, metric, options = find_index(self.name), self.metric, self.metric_kwds
        is_external, predicts = index.kind == "external", hasattr(estimator, "predict")
        if is_external and y is None:
            raise ValueError(f"the index {self.name!r} needs the classes: call fit(X, y)")
        refuse_dask(X, "X")
        check_alignment(X=X, y=y)
        seen = None if is_external and predicts else seen_by_last_step(estimator, X)
        labels = estimator.predict(X) if predicts else _fitted_labels(last_step(estimator), seen)
        if Clusterer(last_step(estimator)).takes_pairs:
            metric, options = "precomputed", {}
        elif reads_tables(metric):
            seen = X
        points, classes, options = (None, y, {}) if is_external else (seen, None, options)
        with Runner(self.n_jobs, progress=False) as runner:
            evaluator = Evaluator(InMemory(runner), points, classes, [self.name], metric, options)
            partition = evaluator.encode(labels, "labels")
            try:
                score = evaluator.score(partition, needs_a_score=True)
            except UndefinedScoreError as error:
                warn(f"{self.name} is undefined for {estimator!r}, so it scores NaN: {error}")
                return math.nan
        is_mostly_clustered, merit = index.standing(score, 1, partition.noise_share)
        return merit if is_mostly_clustered else float(index.merit([index.low, index.high]).min())


def _fitted_labels(model: Any, X: Any) -> Any:
    """The labels that a clusterer gave to the rows it was fitted to, which X must be.

    The estimator does not keep those rows. But its labels mostly agree between near neighbours
    among them, and agree by chance alone on other rows.
    """
    require("sklearn.utils.validation", "select").check_is_fitted(model)
    labels, n = np.asarray(model.labels_), n_rows(X)
    if len(labels) == n:
        probed = np.random.default_rng(0).choice(n, min(n, PROBED_ROWS), replace=False)
        metric = getattr(model, "metric", None) or "euclidean"
        search = require("sklearn.neighbors", "select").NearestNeighbors
        search = search(n_neighbors=min(n, 2), algorithm="brute", metric=metric)
        search.set_params(metric_params=getattr(model, "metric_params", None)).fit(X)
        nearest = search.kneighbors(take_rows(X, probed), return_distance=False)
        others = np.where(nearest[:, 0] == probed, nearest[:, -1], nearest[:, 0])
        _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        by_chance = np.mean((sizes[codes[probed]] - 1) / max(n - 1, 1))
        at_best = np.mean(sizes[codes[probed]] > 1)
        if np.mean(labels[probed] == labels[others]) >= (by_chance + at_best) / 2:
            return labels
    raise ValueError(
        f"{type(model).__name__} has no predict, so it can be scored only on the rows that it was "
        "fitted to, and these are others. Use clusterval.tune(X, clusterer, grid), which fits "
        "every setting to all rows"
    )


def scorer(
    name: str, *, metric: Metric | None = None, n_jobs: int | None = None, **metric_kwds: Any
) -> Scorer:
    """Make an index into a `scoring=` for GridSearchCV and its kin.

    `tune` is simpler, and suits every clusterer. Here labels come from `predict`; an estimator
    without it can be scored only on the rows that it was fitted to, and so not on folds.
    A pipeline is scored on what its last step sees. An index for which lower is better is
    negated. Noise is charged for as in `compare`, and labels that are mostly noise score worst.

    Parameters
    ----------
    name : str
        The index. An external one, such as "ari", compares with the `y` given to `fit`.
    metric : str or callable, optional
        A name such as "cosine", "gower" for a mixed table, a function of two rows, or "precomputed"
        if X holds distances. By default the Euclidean distance, which DBCV squares.
    n_jobs : int, optional
        Threads to use (default: all cores).
    **metric_kwds
        Options of the distance, such as `p` for "minkowski".

    Returns
    -------
    Scorer

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.cluster import KMeans
    >>> from sklearn.model_selection import GridSearchCV
    >>> from clusterval import scorer
    >>> X = np.random.default_rng(0).normal(size=(90, 3)) + 12 * np.tile(np.eye(3), (30, 1))
    >>> grid = {"n_clusters": [2, 3, 4]}
    >>> GridSearchCV(KMeans(random_state=0), grid, scoring=scorer("silhouette")).fit(X).best_params_
    {'n_clusters': 3}
    """
    # A search turns an error in scoring into NaN, and then names its first setting as the best.
    check_n_jobs(n_jobs)
    index = find_index(name)
    canonical, options = check_metric("euclidean" if metric is None else metric, metric_kwds)
    index.check_takes(canonical, options, None)
    if index.needs == "centroids" and distance_of(canonical).reads in (
        "distances",
        "mixed features",
    ):
        raise UndefinedScoreError(
            f"{index.title} needs features, so it cannot score {canonical} distances"
        )
    return Scorer(index.name, metric, n_jobs, metric_kwds)
