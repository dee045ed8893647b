"""Indices as scorers for scikit-learn's searches."""

import math
from dataclasses import dataclass, field
from typing import Any

from clusterval._backend import InMemory
from clusterval._evaluate.evaluate import Evaluator
from clusterval._indices.registry import INDICES, MOSTLY_NOISE, find_index
from clusterval._inputs.containers import refuse_dask
from clusterval._inputs.metrics import check_metric
from clusterval._inputs.pairing import check_alignment
from clusterval._runtime.machine import check_n_jobs
from clusterval._runtime.threads import Runner
from clusterval._selection.clusterer import Clusterer, seen_by_last_step


@dataclass(frozen=True)
class Scorer:
    """Scores a fitted clusterer on X, with larger always better. Make one with `scorer`."""

    name: str
    metric: Any = "euclidean"
    n_jobs: int | None = None
    metric_kwds: dict[str, Any] = field(default_factory=dict, hash=False)

    def __call__(self, estimator: Any, X: Any, y: Any = None) -> float:
        """Label X with the estimator and score those labels; NaN if the index is undefined."""
        is_external = find_index(self.name).kind == "external"
        if is_external and y is None:
            raise ValueError(f"the index {self.name!r} needs the classes: call fit(X, y)")
        refuse_dask(X, "X")
        check_alignment(X=X, y=y)
        if hasattr(estimator, "predict"):
            labels = estimator.predict(X)
            seen = None if is_external else seen_by_last_step(estimator, X)
        else:
            # Its `labels_` are of the rows it was fitted to, which may not be these.
            seen, last = Clusterer.of(estimator, k_varies=False).preprocess(X, seed=0)
            if not is_external:
                last.check_metric(self.metric)
            found = last.fit(seen, None, 0, "the rows to score").partition
            labels = found.names[found.codes]
        points, classes = (None, y) if is_external else (seen, None)
        with Runner(self.n_jobs, progress=False) as runner:
            evaluator = Evaluator(
                InMemory(runner), points, classes, [self.name], self.metric, self.metric_kwds
            )
            partition = evaluator.encode(labels, "labels")
            score, index = evaluator.score(partition), evaluator.indices[0]
        if partition.noise_share > MOSTLY_NOISE and not math.isnan(score):
            score = index.low if index.larger_is_better else index.high
        return float(INDICES[self.name].merit(score))


def scorer(
    name: str, *, metric: Any = "euclidean", n_jobs: int | None = None, **metric_kwds: Any
) -> Scorer:
    """Make an index into a `scoring=` for GridSearchCV and its kin.

    Labels come from `predict`; an estimator without it is fitted afresh to the rows to score.
    A pipeline is scored on what its last step sees. An index for which lower is better is
    negated. Noise is charged for as in `compare`, and labels that are mostly noise score worst.

    Parameters
    ----------
    name : str
        The index. An external one, such as "ari", compares with the `y` given to `fit`.
    metric : str or callable
        A name such as "cosine", a function of two rows, or "precomputed" if X holds distances.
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
    check_metric(metric, metric_kwds)
    return Scorer(find_index(name).name, metric, n_jobs, metric_kwds)
