"""How many clusters? Several criteria, from one fit of each k."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._backend import InMemory
from clusterval._display.result import Columns, Result, Section, cell_text, jsonable
from clusterval._evaluate.evaluate import Evaluator
from clusterval._evaluate.report import Report
from clusterval._indices.registry import INDICES, default_indices
from clusterval._inputs.data import MetricData
from clusterval._inputs.partition import Partition
from clusterval._selection.clusterer import Clusterer, Rows, draw_seed
from clusterval._selection.gap import Gap, gap_of, reference_curves, within_curves
from clusterval._selection.ks import (
    DEFAULT_LARGEST_K,
    RULES,
    check_ks,
    edge_notes,
    fit_each_k,
    fit_notes,
)
from clusterval._selection.null_model import Box, check_box
from clusterval._selection.parallel_fits import ParallelFits, check_count, child_seeds
from clusterval._selection.stability import Resampler
from clusterval.exceptions import UndefinedScoreError
from clusterval.typing import BoxKind, Floats, Integers, Mask

# Tibshirani's own rule stops at the first dip, which comes early when clusters are many.
GAP_RULE = "globalSEmax"
# Standard errors by which some gap must exceed that of k = 1 for the data to count as clustered.
CLEAR_RISE = 2.0
# Many values of k are tested, and with many rows the errors vanish. So the rise must also exceed
# this share of the fall in the references' log W, capped at 1: less for the closer controls.
LEAST_RISE, LEAST_CONTROL_RISE = 0.15, 0.05
DEFAULT_CRITERIA = (*(index.name for index in default_indices("internal")), "gap")
# References in the data's own proportions. They only confirm a rise, so a few will do.
N_CONTROLS = 3
# Without `ks`, the indices look this far, if the clusters would have enough rows. The criteria
# that cost many fits follow them past the usual values only as far as they find something.
FURTHEST_K, FEWEST_ROWS_PER_CLUSTER, PAST_THE_PICKS = 20, 5, 2
# A reference has no more rows than the larger of these allows. Fitting the references would
# otherwise take nearly all of the time, to shrink errors that no longer decide anything.
REFERENCE_ROWS, REFERENCE_ROWS_PER_CLUSTER = 2500, 100


@dataclass(frozen=True, eq=False, repr=False)
class KChoice(Result):
    """Each criterion's view of the number of clusters, and the verdict.

    Attributes
    ----------
    best_k : int
        The k with most picks, or 1 if the gap finds no sign of clusters.
    ks : ndarray
        The values of k tried.
    curves : dict
        Each criterion's value at each k; NaN where it is undefined.
    errors : dict
        The standard errors of the gap and of stability.
    picks : dict
        Each criterion's k. One that is undefined at every k has none.
    labelings : dict
        The labels at each k.
    reports : dict
        The `Report` of each k above 1.
    gap : Gap or None
        The gap statistic in full. It always includes k = 1.
    notes : tuple of str
    """

    best_k: int
    ks: Integers
    curves: dict[str, Floats]
    errors: dict[str, Floats]
    picks: dict[str, int]
    labelings: dict[int, NDArray[Any]]
    reports: dict[int, Report]
    gap: Gap | None
    notes: tuple[str, ...]

    @property
    def agree(self) -> bool:
        """Whether every criterion picks `best_k`."""
        return set(self.picks.values()) == {self.best_k}

    @property
    def labels(self) -> NDArray[Any]:
        """The labels at `best_k`."""
        return self.labelings[self.best_k]

    def to_dict(self) -> dict[str, Any]:
        """The verdict, the curves and the notes, as strict JSON values."""
        names = ["best_k", "agree", "picks", "ks", "curves", "errors", "notes"]
        return jsonable({name: getattr(self, name) for name in names})

    def plot(self, ax: Any = None) -> Any:
        """Draw each criterion against k, on new axes or one of `ax` each. Return the figure."""
        from clusterval._display.score_plots import plot_choice

        return plot_choice(self, ax)

    def _columns(self) -> Columns:
        return {"k": self.ks, **self.curves}

    def _sections(self) -> list[Section]:
        votes = sum(pick == self.best_k for pick in self.picks.values())
        support = f"picked by {votes} of {len(self.picks)} criteria"
        if self.best_k == 1:
            support = "no sign of clusters"
        elif self.agree and votes > 1:
            support = f"all {votes} criteria agree"
        table: dict[str, Any] = {"k": self.ks}
        for name, curve in self.curves.items():
            table[name] = [
                ("-" if math.isnan(value) else cell_text(value))
                + (" *" if k == self.picks.get(name) else "  ")
                for k, value in zip(self.ks, curve, strict=True)
            ]
        picks = ", ".join(f"{name} {k}" for name, k in self.picks.items())
        return [
            Section(f"Best k = {self.best_k}: {support}"),
            Section(f"Picks (*): {picks}", table),
        ]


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
    clusterer : estimator or callable, optional
        An estimator with `n_clusters` or `n_components`, a pipeline that ends in one, or a
        function ``f(X, k)`` that returns labels. By default, scikit-learn's KMeans with 10 starts.
    ks : iterable of int, optional
        The numbers of clusters to try. By default 1 to 10.
    criteria : list of str
        Internal indices and "gap". Only the gap can answer 1.
    stability : bool
        Add the mean ARI over bootstrap resamples as a criterion.
    n_resamples : int
        The number of those resamples.
    n_references : int
        The number of data sets with no clusters to draw.
    box : {"pca", "axes"}
        Draw them uniformly from the box along X's principal axes, or along its features.
    metric : str or callable
        A name such as "cosine", a function of two rows, or "precomputed" if X holds distances.
    rng : int or numpy.random.Generator, optional
        Seeds every draw, and each `random_state` of the estimator that is None.
    n_jobs, progress : int and bool, optional
        Parallel fits (default: one a core), and whether to show a bar (default: after two seconds).
    **metric_kwds
        Options of the distance, such as `p` for "minkowski".

    Returns
    -------
    KChoice

    See Also
    --------
    gap_statistic, prediction_strength : One criterion alone, in full.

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
    errors: dict[str, Floats] = {}
    with ParallelFits(n_jobs, progress) as parallel, parallel.runner() as runner:
        X, last = whole.preprocess(X, draw_seed(rng))
        last.check_metric(metric)
        scored = [*indices, "silhouette"]  # It breaks ties even when it has no vote.
        evaluator = Evaluator(InMemory(runner), X, None, scored, metric, metric_kwds)
        if (data := evaluator.data) is None:
            raise ValueError("X is None, so there is nothing to cluster")
        rows = Rows.of(X, last, True) if data.distance.reads == "distances" else Rows(data.values)
        is_scouting = ks is None
        ks = check_ks(ks, data.n, largest=_furthest_k(data.n))
        null, no_gap = _null_for(data, box, criteria)
        later_rounds = (n_references + N_CONTROLS) * (null is not None) + n_resamples * stability
        parallel.progress.expect((2 + later_rounds) * len(ks))

        partitions = fit_each_k(rows.values, last, sorted({1, *ks}), rng, parallel)
        _, *split = partitions
        reports = dict(zip(split, evaluator.reports([partitions[k] for k in split]), strict=True))
        parallel.progress.advance(len(split))
        if is_scouting:
            ks = _worth_testing(ks, _index_picks(scored, ks, reports))
            partitions, reports = {k: partitions[k] for k in ks}, {k: reports[k] for k in ks[1:]}
        curves = _index_curves(indices, ks, reports)
        gap, picks = None, _index_picks(indices, ks, reports)
        parallel.progress.expect(later_rounds * len(partitions))
        if null is not None:
            gap, picks["gap"] = _gap_and_pick(
                data.points.values, partitions, null, box, last, n_references, rng, parallel
            )
            curves["gap"], errors["gap"] = gap.gap[-len(ks) :], gap.se[-len(ks) :]
        if stability:
            seeds = child_seeds(rng, n_resamples)
            ari = np.array([_resampled_ari(rows, last, k, partitions, seeds, parallel) for k in ks])
            curves["stability"] = ari.mean(axis=1)
            errors["stability"] = ari.std(axis=1, ddof=1) / np.sqrt(n_resamples)
            picks["stability"] = ks[most_stable(curves["stability"], errors["stability"])]

    if not picks:
        reasons = reports[ks[-1]].notes[:1]
        raise UndefinedScoreError(" ".join(["no criterion has a value at any k.", *reasons]))
    best_k = 1
    if picks.get("gap") != 1:
        silhouettes = {k: report.score_of_all_rows("silhouette") for k, report in reports.items()}
        best_k = most_picked(picks, silhouettes)
    notes = [
        *_verdict_notes(best_k, picks, ks, gap, no_gap),
        *fit_notes(whole, partitions),
        *(reports[best_k].notes if best_k > 1 else evaluator.shared_notes),
    ]
    labelings = {k: partitions[k].names[partitions[k].codes] for k in sorted({*ks, best_k})}
    return KChoice(
        best_k, np.array(ks), curves, errors, picks, labelings, reports, gap, tuple(notes)
    )


def _clear_rises(gap: Gap, references: Floats, share: float) -> Mask:
    """Whether each gap, against these references' log W, is clearly above that of k = 1."""
    expected = references.mean(axis=0)
    fall = expected[0] - expected
    rise = gap.log_within[0] - gap.log_within - fall
    least = share * np.minimum(fall, 1)
    return rise > np.maximum(CLEAR_RISE * np.hypot(gap.se, gap.se[0]), least)


def gap_pick(gap: Gap, controls: Floats) -> int:
    """The gap's k, among those that rise against both its own references and the controls."""
    rises = _clear_rises(gap, gap.reference_log_within, LEAST_RISE)
    rises &= _clear_rises(gap, controls, LEAST_CONTROL_RISE)
    if not rises.any():
        return 1
    return int(gap.ks[rises][RULES[GAP_RULE](gap.gap[rises], gap.se[rises])])


def most_picked(picks: dict[str, int], silhouettes: dict[int, float]) -> int:
    """The k with most picks. `silhouettes` has every k tried, and breaks most ties."""
    votes = Counter(sorted(picks.values()))
    # The silhouette and Davies-Bouldin both merge neighbouring clusters when others lie far
    # off. The gap does not, but a pick at the edge of ks only means that it is still rising.
    by_gap = picks.get("gap", 0)
    if votes[by_gap] == max(votes.values()) > 1 and by_gap < max(silhouettes):
        return by_gap
    return max(votes, key=lambda k: (votes[k], np.nan_to_num(silhouettes[k], nan=-math.inf)))


def most_stable(ari: Floats, se: Floats) -> int:
    """The last position within a standard error of the best: coarser cuts are stable too."""
    peak = np.nanargmax(ari)
    return int(np.flatnonzero(ari >= ari[peak] - se[peak])[-1])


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


def _null_for(data: MetricData, box: BoxKind, criteria: list[str]) -> tuple[Box | None, str]:
    """The box of the references, or why there is none."""
    if "gap" not in criteria:
        return None, "it is not among the criteria"
    try:
        points = data.points.values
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
    parallel: ParallelFits,
) -> tuple[Gap, int]:
    ks = list(partitions)
    null = replace(null, n=min(null.n, max(REFERENCE_ROWS, REFERENCE_ROWS_PER_CLUSTER * ks[-1])))
    logs = within_curves(points, partitions, null, clusterer, n_references, rng, parallel)
    gap = gap_of(ks, *logs, GAP_RULE, box, [])
    controls = reference_curves(null.in_proportion(), clusterer, ks, N_CONTROLS, rng, parallel)
    return gap, gap_pick(gap, controls)


def _resampled_ari(
    rows: Rows,
    clusterer: Clusterer,
    k: int,
    partitions: dict[int, Partition],
    seeds: list[tuple[int, int]],
    parallel: ParallelFits,
) -> list[float]:
    if k == 1:
        parallel.progress.advance(len(seeds))
        return [np.nan] * len(seeds)
    return list(parallel.map(Resampler(rows, clusterer, k, partitions[k]).ari, seeds))


def _index_curves(names: list[str], ks: list[int], reports: dict[int, Report]) -> dict[str, Floats]:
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
