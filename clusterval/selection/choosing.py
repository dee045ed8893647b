"""How many clusters? Several criteria, from one fit of each k."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.indices.table import INDICES
from clusterval.inputs.partition import Partition
from clusterval.inputs.space import Space
from clusterval.runtime.notices import UndefinedScoreError
from clusterval.selection.choice import GAP_RULE, KChoice, gap_pick, most_picked, most_stable
from clusterval.selection.clusterers import Clusterer, draw_seed
from clusterval.selection.evaluator import DEFAULT_INTERNAL, Evaluator
from clusterval.selection.gap import Gap, gap_of, reference_curves, within_curves
from clusterval.selection.ks import DEFAULT_LARGEST_K, check_ks, edge_notes
from clusterval.selection.parameters import documented
from clusterval.selection.references import Box, BoxKind, check_box
from clusterval.selection.repeats import Repeats, check_count, child_seeds
from clusterval.selection.report import Report
from clusterval.selection.resampling import Resampler
from clusterval.selection.rows import Rows
from clusterval.selection.sweep import fit_each_k, sweep_notes

DEFAULT_CRITERIA = (*DEFAULT_INTERNAL, "gap")
# References in the data's own proportions. They only confirm a rise, so a few will do.
N_CONTROLS = 3
# Without `ks`, the indices look this far, if the clusters would have enough rows. The criteria
# that cost many fits follow them past the usual values only as far as they find something.
FURTHEST_K, FEWEST_ROWS_PER_CLUSTER, PAST_THE_PICKS = 20, 5, 2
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
    k tried, and otherwise to the higher silhouette. Without `ks`, the indices also look at k up
    to 20, and the range grows past 10 if one of them peaks near or beyond that.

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
    criteria = _check_criteria(criteria, stability)
    stability = "stability" in criteria
    indices = [name for name in criteria if name not in ("gap", "stability")]
    whole, rng = Clusterer.of(clusterer, k_varies=True), np.random.default_rng(rng)
    errors: dict[str, NDArray[np.float64]] = {}
    with Repeats(n_jobs, progress) as repeats, repeats.runner() as runner:
        X, last = whole.preprocess(X, draw_seed(rng))
        last.check_metric(metric)
        scored = [*indices, "silhouette"]  # It breaks ties even when it has no vote.
        evaluator = Evaluator.of(X, None, scored, runner, metric=metric, metric_kwds=metric_kwds)
        if (space := evaluator.space) is None:
            raise ValueError("X is None, so there is nothing to cluster")
        rows = Rows.of(X, last, True) if space.kind == "precomputed" else Rows(space.values)
        is_scouting = ks is None
        ks = check_ks(ks, space.n, largest=_furthest_k(space.n))
        null, no_gap = _null_for(space, box, criteria)
        later_rounds = (n_references + N_CONTROLS) * (null is not None) + n_resamples * stability
        repeats.progress.expect((2 + later_rounds) * len(ks))

        partitions, reports = fit_each_k(rows.values, last, sorted({1, *ks}), rng, repeats), {}
        for k in list(partitions)[1:]:
            reports[k] = evaluator.report(partitions[k])
            repeats.progress.advance(1)
        if is_scouting:
            ks = _worth_testing(ks, _index_picks(scored, ks, reports))
            partitions, reports = {k: partitions[k] for k in ks}, {k: reports[k] for k in ks[1:]}
        curves = _index_curves(indices, ks, reports)
        gap, picks = None, _index_picks(indices, ks, reports)
        repeats.progress.expect(later_rounds * len(partitions))
        if null is not None:
            gap, picks["gap"] = _gap_and_pick(
                space.points.values, partitions, null, box, last, n_references, rng, repeats
            )
            curves["gap"], errors["gap"] = gap.gap[-len(ks) :], gap.se[-len(ks) :]
        if stability:
            seeds = child_seeds(rng, n_resamples)
            ari = np.array([_resampled_ari(rows, last, k, partitions, seeds, repeats) for k in ks])
            curves["stability"] = ari.mean(axis=1)
            errors["stability"] = ari.std(axis=1, ddof=1) / np.sqrt(n_resamples)
            picks["stability"] = ks[most_stable(curves["stability"], errors["stability"])]

    if not picks:
        reasons = reports[ks[-1]].notes[:1]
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


def _check_criteria(criteria: Any, stability: bool) -> list[str]:
    known = [name for name, index in INDICES.items() if index.kind == "internal"]
    known += ["gap", "stability"]
    criteria = DEFAULT_CRITERIA if criteria is None else criteria
    names = [criteria] if isinstance(criteria, str) else list(criteria)
    names += ["stability"] * bool(stability)
    if not names:
        raise ValueError("criteria is empty; leave it out for the usual ones")
    for name in names:
        if name not in known:
            raise ValueError(f"there is no criterion {name!r}; the names are {', '.join(known)}")
    return names


def _furthest_k(n: int) -> int:
    return min(max(n // FEWEST_ROWS_PER_CLUSTER, DEFAULT_LARGEST_K), FURTHEST_K)


def _worth_testing(ks: list[int], picks: dict[str, int]) -> list[int]:
    """The usual values of k, and any others up to just past the indices' picks."""
    largest = max(max(picks.values(), default=0) + PAST_THE_PICKS, DEFAULT_LARGEST_K)
    return [k for k in ks if k <= largest]


def _null_for(space: Space, box: BoxKind, criteria: list[str]) -> tuple[Box | None, str]:
    """The box of the references, or why there is none."""
    if "gap" not in criteria:
        return None, "it is not among the criteria"
    try:
        points = space.points.values
    except UndefinedScoreError:
        return None, "its references need dense, complete features"
    return Box.around(points, box), ""


def _gap_and_pick(
    points: NDArray[Any],
    partitions: dict[int, Partition],
    null: Box,
    box: BoxKind,
    clusterer: Clusterer,
    n_references: int,
    rng: np.random.Generator,
    repeats: Repeats,
) -> tuple[Gap, int]:
    ks = list(partitions)
    null = replace(null, n=min(null.n, max(REFERENCE_ROWS, REFERENCE_ROWS_PER_CLUSTER * ks[-1])))
    logs = within_curves(points, partitions, null, clusterer, n_references, rng, repeats)
    gap = gap_of(ks, *logs, GAP_RULE, box, [])
    controls = reference_curves(null.in_proportion(), clusterer, ks, N_CONTROLS, rng, repeats)
    return gap, gap_pick(gap, controls)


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


def _index_curves(
    names: list[str], ks: list[int], reports: dict[int, Report]
) -> dict[str, NDArray[np.float64]]:
    return {
        name: np.array([reports[k].score_of_all_rows(name) if k > 1 else np.nan for k in ks])
        for name in names
    }


def _index_picks(names: list[str], ks: list[int], reports: dict[int, Report]) -> dict[str, int]:
    picks = {}
    for name in names:
        if scored := [k for k in ks if k > 1 and not np.isnan(reports[k].scores[name])]:
            picks[name] = max(scored, key=lambda k: reports[k].standing(name))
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
