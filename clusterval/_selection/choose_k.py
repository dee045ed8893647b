"""How many clusters? Several criteria, from one fit of each k."""

import math
from collections import Counter
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from clusterval._backend import InMemory
from clusterval._evaluate.report import Report
from clusterval._indices.pair_counting import adjusted_rand
from clusterval._indices.registry import INDICES, default_indices
from clusterval._indices.separation import Separation, find_separation, joined_notes
from clusterval._inputs.entry import entry_point
from clusterval._inputs.noise import Noise
from clusterval._inputs.partition import Partition
from clusterval._runtime.messages import counted, generator_of
from clusterval._selection.clusterer import Clusterer, draw_seed, sample_size
from clusterval._selection.gap import Gap, find_gap
from clusterval._selection.k_choice import KChoice
from clusterval._selection.ks import (
    DEFAULT_LARGEST_K,
    check_ks,
    edge_notes,
    fit_each_k,
    fit_notes,
    n_clusters,
)
from clusterval._selection.parallel_fits import ParallelFits, check_count, child_seeds
from clusterval._selection.space import Box, Space, check_box
from clusterval._selection.stability import Resampler
from clusterval.exceptions import UndefinedScoreError
from clusterval.typing import BoxKind, Floats, Integers, Metric

USUAL_INDICES = [index.name for index in default_indices("internal")]
DEFAULT_CRITERIA = ("valleys", *USUAL_INDICES, "gap", "elbow")
OTHER_CRITERIA = "valleys", "gap", "elbow", "stability"
# The p-value that a valley needs, which is low since every k gets a try; and the one that it needs
# at the silhouette's peak once there are clusters, since small ones seldom prove a valley each.
LEVEL, PEAK_LEVEL = 0.02, 0.5
# Tibshirani's own rule stops at the first dip, which comes early when clusters are many.
GAP_RULE = "globalSEmax"
# Without `ks`, k goes this far, if the clusters would have enough rows. The criteria that cost
# many fits go past the usual values only as far as the others find something.
FURTHEST_K, FEWEST_ROWS_PER_CLUSTER, PAST_THE_PICKS = 20, 5, 2
# A reference has no more rows than the larger of these allows. Fitting the references would
# otherwise take nearly all of the time, to shrink errors that decide nothing.
REFERENCE_ROWS, REFERENCE_ROWS_PER_CLUSTER = 2500, 100
# Starts of the default k-means on a reference. Uniform data has no clusters for a start to miss.
REFERENCE_STARTS = 3


@entry_point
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
    metric: Metric | None = None,
    noise_label: Any = None,
    rng: Any = None,
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_kwds: Any,
) -> KChoice:
    """Choose the number of clusters, or find that no valley of density parts the data.

    At each k, clusters that no valley parts are joined into groups, as by `separation`. The best k
    is the one whose labels agree best with the finest of those groupings, each weighted by its
    k's silhouette, or 1 if every k leaves one group.

    The other criteria are shown beside it. Without `ks`, k goes up to 20, and the result stops at
    10 or just past the largest pick.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d)
        The points, or whatever a pipeline takes.
    clusterer : estimator or callable, optional
        An estimator with `n_clusters` or `n_components`, a pipeline that ends in one, or a
        function ``f(X, k)`` that returns labels. By default, k-means with 10 starts.
    ks : iterable of int, optional
        The numbers of clusters to try. By default 1 to 10.
    criteria : list of str
        Any of "valleys", "gap", "elbow" and the internal indices. Without "valleys", the k with
        most picks wins; without "gap" as well, the answer is never 1.
    stability : bool
        Add the mean ARI over resamples as a criterion.
    n_resamples : int
        The number of those resamples.
    n_references : int
        The number of data sets with no clusters to draw.
    box : {"pca", "axes"}
        Draw them uniformly from the box along X's principal axes, or along its features.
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
    criteria, rng = _check_criteria(criteria, stability), generator_of(rng)
    whole = Clusterer.of(clusterer, k_varies=True, noise=Noise(label=noise_label))
    with ParallelFits(n_jobs, progress) as parallel, parallel.runner() as runner:
        indices = [USUAL_INDICES[0], *(name for name in criteria if name in INDICES)]
        space = Space(X, whole, draw_seed(rng), runner, indices, metric, metric_kwds)
        furthest = min(max(space.data.n // FEWEST_ROWS_PER_CLUSTER, DEFAULT_LARGEST_K), FURTHEST_K)
        tried = check_ks(ks, space.data.n, largest=furthest)
        refits = n_references * ("gap" in criteria) + n_resamples * ("stability" in criteria)
        parallel.progress.expect((2 + refits) * len(tried))

        sweep = _Sweep(space, tried, rng, parallel)
        sweep.add_indices([name for name in criteria if name in INDICES])
        if {"valleys", "gap"} & set(criteria):
            sweep.add_valleys()
        if ks is None:
            sweep.stop_at(max(sweep.peak or 0, *sweep.picks.values(), 0) + PAST_THE_PICKS)
        parallel.progress.expect(refits * len(sweep.partitions))
        try:
            if "elbow" in criteria:
                sweep.add_elbow()
            if "gap" in criteria:
                sweep.add_gap(box, n_references)
        except UndefinedScoreError:  # Large sparse X, missing values and mixed tables have no gap.
            if not set(criteria) - {"elbow", "gap"} and not set(criteria) & set(sweep.picks):
                raise
        if "stability" in criteria:
            sweep.add_stability(n_resamples)
    return sweep.choice(criteria)


def most_stable(ari: Floats, se: Floats) -> int:
    """The last position within a standard error of the best: coarser cuts are stable too."""
    peak = np.nanargmax(ari)
    return int(np.flatnonzero(ari >= ari[peak] - se[peak])[-1])


def elbow_of(ks: list[int], within: Floats) -> int:
    """The k at which log W lies furthest below the straight line between its two ends."""
    if (within == 0).any():
        return ks[int(within.argmin())]
    logs = np.log(within)
    return ks[int((np.interp(ks, [ks[0], ks[-1]], logs[[0, -1]]) - logs)[1:].argmax()) + 1]


class _Sweep:
    """One fit at each k, and the criteria as they are added. k = 1 is always among the fits."""

    def __init__(
        self, space: Space, ks: list[int], rng: np.random.Generator, parallel: ParallelFits
    ) -> None:
        self.space, self.ks, self.rng, self.parallel = space, ks, rng, parallel
        self.largest = ks[-1]
        fitted = sorted({1, *ks})
        self.partitions = fit_each_k(space.rows.values, space.clusterer, fitted, rng, parallel)
        reports = space.evaluator.reports([self.partitions[k] for k in fitted[1:]])
        self.reports = dict(zip(fitted[1:], reports, strict=True))
        parallel.progress.advance(len(reports))
        self.peak = self._pick_of(USUAL_INDICES[0])
        self.curves: dict[str, dict[int, float]] = {}
        self.errors: dict[str, dict[int, float]] = {}
        self.picks: dict[str, int] = {}
        self.gap: Gap | None = None
        self.untested = 'That takes "valleys" among the criteria'

    def add_indices(self, names: list[str]) -> None:
        """Each internal index picks its best value."""
        for name in names:
            self.curves[name] = {k: r.score_of_all_rows(name) for k, r in self.reports.items()}
            if (pick := self._pick_of(name)) is not None:
                self.picks[name] = pick

    def add_valleys(self) -> None:
        """The ARI of each k with the finest grouping that valleys support."""
        evaluator, found = self.space.evaluator, dict[int, Separation]()
        self.untested = "The clusters are too small to show a valley"
        for k, report in self.reports.items():
            try:
                if report.k > 1:
                    statistics = evaluator.statistics(self.partitions[k])
                    found[k] = report.separation or find_separation(statistics)
                    self.reports[k] = replace(report, separation=found[k])
            except UndefinedScoreError as error:
                self.untested = f"Valleys cannot be sought, since {error}"
        if found and not any(len(separation.pairs) for separation in found.values()):
            return
        if not found and any(report.k > 1 for report in self.reports.values()):
            return
        self.picks["valleys"], self.curves["valleys"] = 1, {}
        if all(separation.pvalue > LEVEL for separation in found.values()):
            return
        groups = {
            k: s._links.groups(PEAK_LEVEL if k == self.peak else LEVEL) for k, s in found.items()
        }
        # Past the right k, clusters are cut at any dip within them, which parts a few more pairs
        # but costs the silhouette much. The weight runs from 0 to 2.
        weights = {k: 1 + self.reports[k].score_of_all_rows(USUAL_INDICES[0]) for k in found}
        finest = max(found, key=lambda k: weights[k] * _parted_pairs(groups[k], found[k].sizes))
        clusters = self.partitions[finest].without_noise()
        codes = np.append(groups[finest], [-1]).astype(np.int32)[clusters.codes]
        sizes = np.bincount(groups[finest], clusters.sizes).astype(np.int64)
        grouping = Partition(codes, np.arange(len(sizes)), sizes)
        for k in found:
            table = evaluator.table(grouping, self.partitions[k].with_noise_as_singletons())
            self.curves["valleys"][k] = adjusted_rand(table).value
        self.picks["valleys"] = max(found, key=self.curves["valleys"].__getitem__)

    def stop_at(self, largest: int) -> None:
        """Drop the values of k beyond this one and beyond the usual ones."""
        self.ks = [k for k in self.ks if k <= max(largest, DEFAULT_LARGEST_K)]
        self.partitions = {k: self.partitions[k] for k in self.ks}
        self.reports = {k: self.reports[k] for k in self.ks[1:]}

    def add_elbow(self) -> None:
        """The share of the sum of squares that is left within clusters, with noise as one."""
        backend, shares = InMemory(self.space.evaluator.backend.runner), {}
        for k, partition in self.partitions.items():
            shares[k] = 1.0
            if len(partition.sizes) > 1:
                moments = backend.statistics(self.space.features, partition, None).moments()
                total = moments.scaled_within + moments.scaled_between
                shares[k] = moments.scaled_within / total if total else 1.0
        self.curves["elbow"] = shares
        self.picks["elbow"] = elbow_of(list(shares), np.array(list(shares.values())))

    def add_gap(self, box: BoxKind, n_references: int) -> None:
        """The gap statistic, against references of a bounded size."""
        null = Box.around(self.space.features.points.values, box)
        most_rows = max(REFERENCE_ROWS, REFERENCE_ROWS_PER_CLUSTER * self.ks[-1])
        null = replace(null, n=min(null.n, most_rows))
        space = copy(self.space)
        if space.clusterer.is_default:
            space.clusterer = space.clusterer.with_settings({"n_init": REFERENCE_STARTS})
        self.gap = gap = find_gap(
            space, self.partitions, null, box, GAP_RULE, n_references, self.rng, self.parallel
        )
        self.curves["gap"] = dict(zip(self.partitions, gap.gap, strict=True))
        self.errors["gap"] = dict(zip(self.partitions, gap.se, strict=True))
        self.picks["gap"] = gap.best_k

    def add_stability(self, n_resamples: int) -> None:
        """The mean ARI over bootstrap resamples, or over samples if those are smaller."""
        space, seeds = self.space, child_seeds(self.rng, n_resamples)
        share = sample_size(self.ks[-1]) / space.data.n
        fraction = share if share < 0.5 else None
        aris = np.array(
            [
                Resampler(space.rows, space.clusterer, k, self.partitions[k], fraction).aris(
                    seeds, self.parallel
                )
                for k in self.ks
            ]
        )
        means, errors = aris.mean(axis=1), aris.std(axis=1, ddof=1) / np.sqrt(n_resamples)
        self.curves["stability"] = dict(zip(self.ks, means, strict=True))
        self.errors["stability"] = dict(zip(self.ks, errors, strict=True))
        if not np.isnan(means).all():
            self.picks["stability"] = self.ks[most_stable(means, errors)]

    def choice(self, criteria: list[str]) -> KChoice:
        """The verdict, with the curves and picks of these criteria."""
        picks = {name: self.picks[name] for name in criteria if name in self.picks}
        is_split, asked = self.picks.get("valleys") != 1, self._best_split(picks)
        if is_split and asked is None:
            reasons = self.reports[self.ks[-1]].notes[:1]
            raise UndefinedScoreError(" ".join(["no criterion has a value at any k.", *reasons]))
        partitions, reports, best_split = dict(self.partitions), dict(self.reports), None
        if asked is not None:  # The clusterer may have returned another number of clusters.
            best_split = n_clusters(partitions[asked])
            partitions[best_split], reports[best_split] = partitions[asked], reports[asked]
        best_k = best_split if is_split and best_split else 1
        notes = [
            *self._verdict_notes(reports.get(best_k), picks),
            *self.space.notes,
            *fit_notes(self.partitions),
            *(reports[best_k].notes if is_split else self.space.evaluator.shared_notes),
        ]
        kept = sorted({*self.ks, best_k, best_split or best_k})
        curves, errors = (
            {
                name: np.array([values[name].get(k, np.nan) for k in self.ks])
                for name in criteria
                if name in values
            }
            for values in (self.curves, self.errors)
        )
        return KChoice(
            best_k=best_k,
            best_split=best_split,
            ks=np.array(self.ks),
            curves=curves,
            errors=errors,
            picks=picks,
            labelings={k: partitions[k].names[partitions[k].codes] for k in kept},
            reports=reports,
            gap=self.gap,
            notes=tuple(dict.fromkeys(notes)),
        )

    def _pick_of(self, index: str) -> int | None:
        scored = [k for k, report in self.reports.items() if not math.isnan(report.scores[index])]
        return max(scored, key=lambda k: self.reports[k].standing(index), default=None)

    def _best_split(self, picks: dict[str, int]) -> int | None:
        """The valleys' pick, or the silhouette's if they are none. Unsought, the commonest pick."""
        if "valleys" in picks:
            return picks["valleys"] if picks["valleys"] > 1 else self.peak
        votes = Counter(k for k in picks.values() if k > 1 and self.reports[k].k > 1)
        silhouettes = {k: self.reports[k].score_of_all_rows(USUAL_INDICES[0]) for k in votes}
        return max(votes, key=lambda k: (votes[k], silhouettes[k]), default=self.peak)

    def _verdict_notes(self, best: Report | None, picks: dict[str, int]) -> Iterator[str]:
        if best is None:
            yield (
                f"At no k up to {self.largest} do the rows clearly thin out between clusters. "
                "Groups that overlap, or have few rows, can exist without such a valley. If you "
                "need segments anyway, use labelings[best_split]."
            )
            return
        if len(set(picks.values())) > 1:
            yield (
                "The criteria disagree, so the data may be clustered at more than one scale, or "
                "weakly. Look at each k that was picked."
            )
        yield from edge_notes({name: k for name, k in picks.items() if k > 1}, self.ks, floor=2)
        if "valleys" not in self.picks:
            yield f"Whether there are clusters at all was not tested. {self.untested}."
        elif best.separation is not None:
            yield from joined_notes(best.separation.joined)
            if not len(best.separation.joined) and (proven := best.separation.n_groups) < best.k:
                yield (
                    f"The borders of these {best.k} clusters prove only "
                    f"{counted(proven, 'group')}. The rest of the evidence is weaker, or comes "
                    "from another k."
                )


def _parted_pairs(groups: Integers, sizes: Integers) -> float:
    """How fine a grouping of clusters is: the pairs of rows that it puts in different groups."""
    totals = np.bincount(groups, sizes)
    return float(totals.sum() ** 2 - np.square(totals).sum())


def _check_criteria(criteria: Any, stability: bool) -> list[str]:
    known = [*(name for name, row in INDICES.items() if row.kind == "internal"), *OTHER_CRITERIA]
    criteria = DEFAULT_CRITERIA if criteria is None else criteria
    names = [criteria] if isinstance(criteria, str) else list(criteria)
    names += ["stability"] * bool(stability)
    if not names:
        raise ValueError("criteria is empty; leave it out for the usual ones")
    for name in names:
        if name not in known:
            raise ValueError(f"there is no criterion {name!r}; the names are {', '.join(known)}")
    return list(dict.fromkeys(names))
