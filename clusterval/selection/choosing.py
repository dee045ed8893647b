"""How many clusters? Several criteria, from one fit of each k."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.partition import Partition
from clusterval.inputs.space import Space
from clusterval.runtime.notices import UndefinedScoreError
from clusterval.selection.choice import KChoice, clear_rises, most_picked, most_stable
from clusterval.selection.clusterers import Clusterer, draw_seed
from clusterval.selection.evaluator import DEFAULT_INTERNAL, Evaluator
from clusterval.selection.gap import Gap, gap_of, within_curves
from clusterval.selection.ks import RULES, check_ks, edge_notes
from clusterval.selection.parameters import documented
from clusterval.selection.references import Box, BoxKind, check_box
from clusterval.selection.repeats import Repeats, check_count, child_seeds
from clusterval.selection.report import Report, merit
from clusterval.selection.resampling import Resampler
from clusterval.selection.rows import Rows
from clusterval.selection.sweep import fit_each_k, sweep_notes

DEFAULT_CRITERIA = (*DEFAULT_INTERNAL, "gap")
# Tibshirani's own rule stops at the first dip, which comes early when clusters are many.
GAP_RULE = "globalSEmax"
# A reference has no more rows than the larger of these allows. Fitting the references would
# otherwise take nearly all of the time, to shrink errors that no longer decide anything.
REFERENCE_ROWS, REFERENCE_ROWS_PER_CLUSTER = 2500, 100


@documented
def choose_k(
    X: Any,
    clusterer: Any = None,
    ks: Any = None,
    *,
    criteria: Any = DEFAULT_CRITERIA,
    stability: bool = False,
    n_resamples: int = 20,
    n_references: int = 20,
    box: BoxKind = "pca",
    metric: Any = "euclidean",
    rng: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_kwds: Any,
) -> KChoice:
    """Choose the number of clusters by a vote of several criteria, or find that there are none.

    `best_k` is 1 if no k has a gap clearly above that of k = 1. Otherwise it is the k with most
    picks. A tie goes to the gap's pick if another criterion shares it and it is not the largest
    k tried, and otherwise to the higher silhouette.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The points, or whatever a pipeline takes.
    {clusterer_of_k}
    criteria : list of str
        Internal indices and "gap". Only the gap can answer 1.
    stability : bool
        Add the mean ARI over bootstrap resamples as a criterion.
    n_resamples : int
        The number of those resamples.
    {references}
    {metric}
    {repeating}

    Returns
    -------
    KChoice

    Examples
    --------
    >>> import numpy as np
    >>> from clusterval import choose_k
    >>> X = np.random.default_rng(0).normal(size=(90, 3)) + 12 * np.eye(3).repeat(30, axis=0)
    >>> choice = choose_k(X, ks=range(1, 6), n_references=10, rng=0)
    >>> choice.best_k, choice.agree
    (3, True)
    """
    check_box(box)
    n_references = check_count(n_references, "n_references", least=2)
    n_resamples = check_count(n_resamples, "n_resamples", least=2)
    criteria = [criteria] if isinstance(criteria, str) else list(criteria)
    stability = stability or "stability" in criteria
    indices = [name for name in criteria if name not in ("gap", "stability")]
    whole, rng = Clusterer.of(clusterer, k_varies=True), np.random.default_rng(rng)
    curves: dict[str, NDArray[np.float64]] = {}
    errors: dict[str, NDArray[np.float64]] = {}
    with Repeats(n_jobs, progress) as repeats, repeats.runner() as runner:
        X, last = whole.preprocess(X, draw_seed(rng))
        last.check_metric(metric)
        scored = [*indices, "silhouette"]  # It breaks ties even when it has no vote.
        evaluator = Evaluator.of(X, None, scored, runner, metric=metric, metric_kwds=metric_kwds)
        if (space := evaluator.space) is None:
            raise ValueError("X is None, so there is nothing to cluster")
        rows = Rows.of(X, last, True) if space.kind == "precomputed" else Rows(space.values)
        ks = check_ks(ks, space.n)
        all_ks = sorted({1, *ks})
        null, no_gap = _null_for(space, box, criteria, ks[-1])
        rounds = 2 + n_references * (null is not None) + n_resamples * stability
        repeats.progress.expect(rounds * len(all_ks))

        partitions = fit_each_k(rows.values, last, all_ks, rng, repeats)
        gap = None
        if null is not None:
            logs = within_curves(
                space.points.values, partitions, null, last, n_references, rng, repeats
            )
            gap = gap_of(all_ks, *logs, GAP_RULE, box, [])
            curves["gap"], errors["gap"] = gap.gap[-len(ks) :], gap.se[-len(ks) :]
        if stability:
            seeds = child_seeds(rng, n_resamples)
            ari = np.array([_resampled_ari(rows, last, k, partitions, seeds, repeats) for k in ks])
            curves["stability"] = ari.mean(axis=1)
            errors["stability"] = ari.std(axis=1, ddof=1) / np.sqrt(n_resamples)
        reports = {}
        for k in all_ks[1:]:
            reports[k] = evaluator.report(partitions[k])
            repeats.progress.advance(1)

    curves = {name: _index_curve(name, ks, reports) for name in indices} | curves
    picks = _picks(ks, curves, errors, gap)
    if not picks:
        reasons = reports[ks[-1]].notes[:1] if criteria else ("criteria is empty",)
        raise UndefinedScoreError(" ".join(["no criterion has a value at any k.", *reasons]))
    best_k = 1
    if picks.get("gap") != 1:
        best_k = most_picked(
            picks, {k: r.score_of_all_rows("silhouette") for k, r in reports.items()}
        )
    notes = [
        *_verdict_notes(best_k, picks, ks, gap, no_gap),
        *sweep_notes(whole, partitions),
        *(reports[best_k].notes if best_k > 1 else evaluator.shared_notes),
    ]
    labelings = {k: partitions[k].names[partitions[k].codes] for k in sorted({*ks, best_k})}
    return KChoice(
        best_k, np.array(ks), curves, errors, picks, labelings, reports, gap, tuple(notes)
    )


def _null_for(space: Space, box: BoxKind, criteria: list[str], k: int) -> tuple[Box | None, str]:
    """The box of the references, or why there is none."""
    if "gap" not in criteria:
        return None, "it is not in criteria"
    try:
        points = space.points.values
    except UndefinedScoreError:
        return None, "its references need dense, complete features"
    n = min(len(points), max(REFERENCE_ROWS, REFERENCE_ROWS_PER_CLUSTER * k))
    return replace(Box.around(points, box), n=n), ""


def _resampled_ari(
    rows: Rows,
    clusterer: Clusterer,
    k: int,
    partitions: dict[int, Partition],
    seeds: list[tuple[int, int]],
    repeats: Repeats,
) -> list[float]:
    if k == 1:
        repeats.progress.advance(len(seeds))
        return [np.nan] * len(seeds)
    return list(repeats.map(Resampler(rows, clusterer, k, partitions[k]).ari, seeds))


def _index_curve(name: str, ks: list[int], reports: dict[int, Report]) -> NDArray[np.float64]:
    return np.array([reports[k].score_of_all_rows(name) if k > 1 else np.nan for k in ks])


def _picks(
    ks: list[int],
    curves: dict[str, NDArray[np.float64]],
    errors: dict[str, NDArray[np.float64]],
    gap: Gap | None,
) -> dict[str, int]:
    picks = {}
    for name, curve in curves.items():
        if name == "gap" and gap is not None:
            rises = clear_rises(gap)
            candidates = gap.ks[rises].tolist()
            pick = RULES[GAP_RULE]
            picks[name] = candidates[pick(gap.gap[rises], gap.se[rises])] if candidates else 1
        elif name == "stability":
            picks[name] = ks[most_stable(curve, errors[name])]
        elif not np.isnan(curve).all():
            merits = merit(name, curve)
            picks[name] = ks[int((merits == np.nanmax(merits)).argmax())]
    return picks


def _verdict_notes(
    best_k: int, picks: dict[str, int], ks: list[int], gap: Gap | None, no_gap: str
) -> Iterator[str]:
    if best_k == 1:
        yield (
            f"No k up to {ks[-1]} has a gap clearly above that of k=1, so the data splits no "
            "better than uniform noise does. The other criteria cannot answer 1. Clusters that "
            "overlap, are not round, or far outnumber the largest k tried can also look like this."
        )
        return
    if len(set(picks.values())) > 1:
        yield (
            "The criteria disagree, so the data may be clustered at more than one scale, or "
            "weakly. Look at each k that was picked."
        )
    yield from edge_notes(picks, ks, floor=2)
    if gap is None:
        yield f"Whether there are clusters at all was not tested. That takes the gap, but {no_gap}."
