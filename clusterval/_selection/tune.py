"""Which settings? Each is fitted to all of the rows, and the labelings are compared."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._display.result import jsonable
from clusterval._evaluate.compare import Comparison, choose_judges, judge, leader, ranks_of
from clusterval._evaluate.evaluate import choose_indices
from clusterval._indices.registry import MOSTLY_NOISE
from clusterval._inputs.entry import entry_point
from clusterval._inputs.noise import Noise
from clusterval._inputs.pairing import check_alignment, check_lengths
from clusterval._inputs.partition import Partition
from clusterval._runtime.messages import generator_of, require
from clusterval._selection.clusterer import Clusterer, draw_seed
from clusterval._selection.parallel_fits import ParallelFits, check_count, child_seeds
from clusterval._selection.space import Rows, Space
from clusterval._selection.stability import Resampler, choose_fraction
from clusterval.typing import Metric


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Comparison):
    """A `Comparison` of a clusterer's settings. Each is named by its values, as in "eps=0.3".

    Attributes
    ----------
    best_params : dict or None
        The best setting; None if none has a score.
    labels : ndarray of shape (n,) or None
        Its labels.
    params, labelings : dict
        Each setting and its labels, by name.
    stability : dict
        If it was asked for, each setting's mean ARI over resamples.
    """

    _title = "Which settings are best?"

    params: dict[str, dict[str, Any]]
    labelings: dict[str, NDArray[Any]]
    stability: dict[str, float]

    @property
    def best_params(self) -> dict[str, Any] | None:
        """The best setting."""
        return self.params.get(self.best)

    @property
    def labels(self) -> NDArray[Any] | None:
        """The labels of the best setting."""
        return self.labelings.get(self.best)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the labels and the per-point values, as strict JSON values."""
        names = "best_params", "params", "stability"
        return super().to_dict() | jsonable({name: getattr(self, name) for name in names})

    def _scores(self, name: str) -> list[float]:
        return list(self.stability.values()) if name == "stability" else super()._scores(name)


@entry_point
def tune(
    X: Any,
    clusterer: Any,
    grid: Any,
    reference: Any = None,
    indices: Any = None,
    *,
    by: str | None = None,
    stability: bool = False,
    n_resamples: int = 20,
    metric: Metric | None = None,
    noise_label: Any = None,
    rng: Any = None,
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_kwds: Any,
) -> Tuning:
    """Fit a clusterer to all of X at each setting in a grid, and `compare` the labelings.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d)
        The points, or whatever a pipeline takes.
    clusterer : estimator or callable
        An estimator, a pipeline that ends in one, or a function ``f(X, **setting)`` that returns
        labels.
    grid : dict, or list of dict
        The values to try for each parameter, in every combination, as for GridSearchCV.
    reference : array-like of shape (n,), optional
        Known classes to compare with. The external indices skip rows whose class is missing.
    indices : str, list of str or "all", optional
        The indices to compute, as for `compare`.
    by : str, optional
        The index that decides, or "stability". The default is that of `compare`.
    stability : bool
        Add the mean ARI over resamples as a criterion.
    n_resamples : int
        The number of those resamples.
    metric : str or callable, optional
        A name such as "cosine", "gower" for a mixed table, a function of two rows, or "precomputed"
        if X holds distances. By default the Euclidean distance, which DBCV squares.
    noise_label : optional
        The label of noise, if it is not -1, in labels that you pass or that a function returns.
    rng : int or numpy.random.Generator, optional
        Seeds every draw, and each `random_state` of the estimator that is None.
    use_rep : str, optional
        For an AnnData: "X", "raw", or a key of `obsm` or `layers` (default: "X_pca", or else "X").
    n_jobs, progress : int and bool, optional
        Parallel fits (default: one a core), and whether to show a bar (default: after two seconds).
    **metric_kwds
        Options of the distance, such as `p` for "minkowski".

    Returns
    -------
    Tuning

    Examples
    --------
    >>> from sklearn.cluster import DBSCAN
    >>> from sklearn.datasets import make_moons
    >>> from clusterval import tune
    >>> X, _ = make_moons(400, noise=0.06, random_state=0)
    >>> tune(X, DBSCAN(), {"eps": [0.05, 0.2, 0.5]}).best_params
    {'eps': 0.2}
    """
    n_resamples, rng = check_count(n_resamples, "n_resamples"), generator_of(rng)
    whole = Clusterer.of(clusterer, k_varies=False, noise=Noise(label=noise_label))
    params, by_stability, has_reference = _named(grid), by == "stability", reference is not None
    clusterers = {name: whole.with_settings(setting) for name, setting in params.items()}
    judges = [] if by_stability else choose_judges(by, True, has_reference)
    names = [index.name for index in choose_indices(indices, True, has_reference) + judges]
    check_alignment(X=X, reference=reference)
    with ParallelFits(n_jobs, progress) as parallel, parallel.runner() as runner:
        seed = draw_seed(rng)
        space = Space(X, whole, seed, runner, names, metric, metric_kwds, reference=reference)
        check_lengths(**space.evaluator.lengths)
        rows, notes = space.rows, space.notes
        if whole.is_pipeline and not all(map(whole.is_of_last_step, set().union(*params.values()))):
            rows = Rows.of(X, whole)
            note = "All is measured on the output of the earlier steps as they were passed."
            notes = [note] * (not space.is_table)
        else:
            clusterers = {name: each.last() for name, each in clusterers.items()}
        seeds = child_seeds(rng, n_resamples) if stability or by_stability else []
        parallel.progress.expect((2 + len(seeds)) * len(params))
        fits = parallel.map(partial(_fit, rows, seed), list(clusterers.items()))
        partitions = dict(zip(params, fits, strict=True))
        result = judge(space.evaluator, partitions, judges, is_asked=by is not None)
        parallel.progress.advance(len(params))
        means = {}
        for name, each in clusterers.items() if seeds else ():
            resampler = Resampler(rows, each, None, partitions[name], choose_fraction(each))
            means[name] = float(resampler.aris(seeds, parallel).mean())
    if means:
        standings = {
            name: None if np.isnan(mean) else (partitions[name].noise_share <= MOSTLY_NOISE, mean)
            for name, mean in means.items()
        }
        result = replace(result, ranks=result.ranks | {"stability": ranks_of(standings)})
    if by_stability:
        best = leader(result.ranks["stability"])
        result = replace(result, best=best, by=by, reason="That was asked for.")
    labelings = {name: each.names[each.codes] for name, each in partitions.items()}
    notes = [*result.notes, *_edge_notes(params, result.best), *notes]
    content: dict[str, Any] = vars(result) | {"notes": tuple(notes)}
    return Tuning(**content, params=params, labelings=labelings, stability=means)


def _named(grid: Any) -> dict[str, dict[str, Any]]:
    """Every setting in the grid, under a name of its own."""
    parts = [grid] if isinstance(grid, Mapping) else list(grid)
    if not parts or not all(isinstance(part, Mapping) and part for part in parts):
        raise ValueError("grid must map parameters to the values to try, as in {'eps': [0.1, 0.2]}")
    named: dict[str, dict[str, Any]] = {}
    for setting in require("sklearn.model_selection", "select").ParameterGrid(parts):
        setting = {key: v.item() if isinstance(v, np.generic) else v for key, v in setting.items()}
        name = ", ".join(
            f"{key}={value:{'g' * isinstance(value, float)}}" for key, value in setting.items()
        )
        named[f"{name} ({len(named) + 1})" if name in named else name] = setting
    return named


def _fit(rows: Rows, seed: int, named: tuple[str, Clusterer]) -> Partition:
    return named[1].fit(rows.values, None, seed, f"the data with {named[0]}").partition


def _edge_notes(params: dict[str, dict[str, Any]], best: str | None) -> list[str]:
    """Say which of the best setting's numbers are the least or the greatest of three or more."""
    edges = []
    for key, value in params.get(best or "", {}).items():
        tried = {each[key] for each in params.values() if isinstance(each.get(key), int | float)}
        if len(tried) > 2 and value in (min(tried), max(tried)):
            edges.append(
                f"{key}={value:g} is at the edge of the grid: a value beyond may do better."
            )
    return edges
