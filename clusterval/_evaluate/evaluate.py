"""Is this clustering any good? One call, one report."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from clusterval._backend import Backend, Statistics, backend_for
from clusterval._evaluate import notes
from clusterval._evaluate.report import Findings, Report
from clusterval._indices.contingency import Contingency
from clusterval._indices.registry import INDICES, Index, default_indices, find_index
from clusterval._indices.separation import glance
from clusterval._indices.silhouette import Precision
from clusterval._inputs.columns import feature_names
from clusterval._inputs.data import MetricData
from clusterval._inputs.entry import entry_point
from clusterval._inputs.labels import no_classes
from clusterval._inputs.metrics import distance_of, metric_title
from clusterval._inputs.noise import Noise
from clusterval._inputs.pairing import check_lengths
from clusterval._inputs.partition import Labeling, cluster_counts
from clusterval._runtime.messages import unexpected_keyword
from clusterval._runtime.progress import Stages
from clusterval._runtime.threads import Runner
from clusterval._stats.contingency import CountTable
from clusterval.exceptions import UndefinedScoreError
from clusterval.typing import Metric, NoisePolicy


@entry_point
def evaluate(
    X: Any,
    labels: Any,
    reference: Any = None,
    indices: Any = None,
    *,
    metric: Metric | None = None,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    tol: float | None = None,
    confidence: float = 0.95,
    rng: Any = None,
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_kwds: Any,
) -> Report:
    """Score a clustering by several indices, with notes on how far to trust them.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d), or None
        The points. With None, only labels are compared.
    labels : array-like of shape (n,)
        Each row's cluster, or the name of a column of an AnnData's `obs`.
    reference : array-like of shape (n,), optional
        Known classes to compare with. The external indices skip rows whose class is missing.
    indices : str, list of str or "all", optional
        The indices to compute. By default the silhouette, Calinski-Harabasz and Davies-Bouldin.
        A reference adds ARI and AMI, unless external indices are named.
    metric : str or callable, optional
        A name such as "cosine", "gower" for a mixed table, a function of two rows, or "precomputed"
        if X holds distances. By default the Euclidean distance, which DBCV squares.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to score noise rows, and their label if not -1. By default the internal indices leave
        them out, and the external ones count them as a cluster.
    sample_weight : array-like of shape (n,), optional
        Whole counts. The result is that of repeating each row so many times.
    tol, confidence, rng : optional
        With `tol`, silhouettes are found to within that much, in linear time: see `silhouette`.
        `confidence` is that of the interval for their exact mean, and `rng` seeds the draws.
    use_rep : str, optional
        For an AnnData: "X", "raw", or a key of `obsm` or `layers` (default: "X_pca", or else "X").
    n_jobs, progress : int and bool, optional
        Threads to use (default: all cores), and whether to show a bar (default: after two seconds).
    **metric_kwds
        Options of the distance, such as `p` for "minkowski".

    Returns
    -------
    Report
        A score that is undefined is NaN, and a note says why.

    Raises
    ------
    ValueError
        If there is no score to report at all, as for a single cluster and no reference.

    See Also
    --------
    compare : Several labelings of the same rows, ranked.

    Examples
    --------
    >>> from clusterval import evaluate
    >>> report = evaluate([0, 1, 2, 10, 11, 13], list("aaabbb"), reference=[0, 0, 0, 1, 1, 1])
    >>> report.k, list(report.scores)
    (2, ['ari', 'ami', 'silhouette', 'calinski_harabasz', 'davies_bouldin'])
    >>> round(report.scores["silhouette"], 4)
    0.8383
    """
    if X is None and reference is None:
        raise ValueError("X and reference are both None, so there is nothing to score labels by")
    inputs = {"X": X, "labels": labels, "reference": reference, "sample_weight": sample_weight}
    with Runner(n_jobs, progress) as runner:
        evaluator = Evaluator(
            backend_for(runner, inputs),
            X,
            reference,
            indices,
            metric=metric,
            metric_kwds=metric_kwds,
            noise=Noise(noise, noise_label),
            sample_weight=sample_weight,
            precision=None if tol is None else Precision(tol, confidence, rng),
        )
        labeling = evaluator.encode(labels, "labels")
        report = evaluator.report(labeling, needs_a_score=True)
        if report.separation is not None:
            return report
        return replace(report, notes=(*evaluator.valley_notes(labeling), *report.notes))


def choose_indices(indices: Any, has_points: bool, has_reference: bool) -> list[Index]:
    """Resolve `indices=`. External ones come first: the usual ones, if none of them is named."""
    usable = {"external": has_reference, "internal": has_points}
    if isinstance(indices, str) and indices == "all":
        named = [index for index in INDICES.values() if usable[index.kind]]
    else:
        names = [] if indices is None else [indices] if isinstance(indices, str) else indices
        if not isinstance(names, Iterable):
            raise TypeError(f"indices must be a name, a list of names or 'all', not {indices!r}")
        named = [find_index(name) for name in dict.fromkeys(names)]
        if indices is not None and not named and (has_points or has_reference):
            raise ValueError("indices is empty; leave it out for the usual ones")
    for index in named:
        if not usable[index.kind]:
            needs = "a data matrix X" if index.kind == "internal" else "a reference labeling"
            raise ValueError(f"the index {index.name!r} needs {needs}, and there is none")
    external = [index for index in named if index.kind == "external"]
    if has_reference and not external:
        external = default_indices("external")
    if has_points and indices is None:
        named = default_indices("internal")
    return external + [index for index in named if index.kind == "internal"]


class Evaluator:
    """All that the labelings of one data set share, checked once. It makes a report of each."""

    def __init__(
        self,
        backend: Backend[Any, Any],
        X: Any,
        reference: Any,
        indices: Any,
        metric: Metric | None,
        metric_kwds: dict[str, Any],
        *,
        noise: Noise | None = None,
        sample_weight: Any = None,
        precision: Precision | None = None,
    ) -> None:
        self.backend, self.noise, self.precision = backend, noise or Noise(), precision
        self.indices = choose_indices(indices, X is not None, reference is not None)
        for index in self.indices:
            backend.check_supports(index)
        if X is None and metric_kwds:
            raise unexpected_keyword(next(iter(metric_kwds)))
        self.own_metrics = {
            index: index.default_metric
            for index in self.indices
            if metric is None and index.default_metric
        }
        """The indices that use their own default distance, since the call names none."""
        metric = "euclidean" if metric is None else metric
        self.data = None if X is None else backend.read_data(X, metric, metric_kwds)
        self.columns = feature_names(X)
        self.lengths = {} if self.data is None else {"X": self.data.n}
        self.reference = self.weights = None
        self._waiting: dict[Labeling, Statistics] = {}
        """The statistics of labelings that were measured together, until each is reported."""
        if reference is not None:
            self.reference = backend.read_labels(reference, "reference", may_miss=True)
            if not len(self.reference.sizes):
                raise no_classes("reference")
            self.lengths["reference"] = len(self.reference.codes)
        if sample_weight is not None:
            n = next(iter(self.lengths.values()), None) or len(sample_weight)
            self.weights, self.lengths["sample_weight"] = backend.read_weights(sample_weight, n), n

    def encode(self, labels: Any, argument: str) -> Labeling:
        """Encode a labeling and mark its noise. It must be as long as the other inputs."""
        labeling = self.backend.read_labels(labels, argument)
        self.lengths[argument] = len(labeling.codes)
        check_lengths(**self.lengths)
        return self.noise.marked(labeling)

    def reports(self, labelings: Sequence[Labeling]) -> list[Report]:
        """Report on several labelings, which share the work on X and one progress bar."""
        runner, reports = self.backend.runner, []
        self.data = self.data and self.data.shared()
        if self.precision is None and any(
            index.needs == "mean distances" for index in self.indices
        ):
            self._measure_together(labelings)
        stages = runner.progress = Stages(runner.progress, len(labelings))
        try:
            for labeling in labelings:
                reports.append(self.report(labeling))
                stages.current = min(stages.current + 1, stages.count)
        finally:
            runner.progress = stages.whole
        return reports

    def _measure_together(self, labelings: Sequence[Labeling]) -> None:
        for labeling in labelings:
            with suppress(UndefinedScoreError):
                self._waiting[labeling] = self.statistics(labeling)
        if len(self._waiting) > 1:
            self.backend.measure_together(list(self._waiting.values()))

    def statistics(self, labeling: Labeling) -> Any:
        """The `Statistics` that the internal indices read of a labeling."""
        return self._waiting.pop(labeling, None) or self.backend.statistics(
            self.data, self.noise.for_internal(labeling), self.weights
        )

    def score(self, labeling: Labeling, *, needs_a_score: bool = False) -> float:
        """The score of the first index, charged for any noise, without the cost of a report."""
        index, findings = self.indices[0], self._findings(labeling, needs_a_score)
        left_out = labeling.noise_share if index.kind == "internal" else 0
        return index.over_all_rows(findings.scores[index.name], 1 - left_out)

    def report(self, labeling: Labeling, *, needs_a_score: bool = False) -> Report:
        """Score one labeling. An undefined score is NaN; with `needs_a_score`, not all may be."""
        findings = self._findings(labeling, needs_a_score)
        counts = cluster_counts(labeling, self.weights).astype(np.int64)
        metric = None if self.data is None else metric_title(self.data.metric)
        last_notes = *self.noise.doubts(labeling), *self.shared_notes
        return findings.report(labeling, counts, self.noise.policy, metric, last_notes)

    def valley_notes(self, labeling: Labeling) -> list[str]:
        """Name the closest clusters that are not apart, if X is in memory and can show it."""
        if isinstance(self.data, MetricData):
            with suppress(UndefinedScoreError):
                return list(glance(self.statistics(labeling)))
        return []

    def table(self, first: Labeling, second: Labeling) -> CountTable:
        """Cross-tabulate two labelings of these rows."""
        return self.backend.count(first, second, self.noise, self.weights)

    @cached_property
    def shared_notes(self) -> tuple[str, ...]:
        """The notes that hold whatever the labeling."""
        found: list[str] = []
        if self.reference is not None:
            found += notes.reference_notes(self.reference, self.weights)
        if self.data is not None and distance_of(self.data.metric).reads not in (
            "distances",
            "mixed features",
        ):
            found += notes.metric_notes(self.data.metric, self.indices, self.own_metrics)
            found += notes.feature_notes(self.data, self.columns)
        return tuple(found)

    def _findings(self, labeling: Labeling, needs_a_score: bool) -> Findings:
        findings = Findings(dict.fromkeys((index.name for index in self.indices), math.nan))
        if self.reference is not None:
            self._score("external", partial(self._contingency, labeling, findings), findings)
        if self.data is not None:
            self._score("internal", partial(self.statistics, labeling), findings)
        if needs_a_score:
            findings.require_a_score()
        return findings

    def _contingency(self, labeling: Labeling, findings: Findings) -> Contingency:
        assert self.reference is not None
        findings.parts["contingency"] = Contingency._of(self.table(self.reference, labeling))
        return findings.parts["contingency"]

    def _score(self, kind: str, find_statistic: Callable[[], Any], findings: Findings) -> None:
        # In the table's order, the silhouette finds the moments first, and the others reuse them.
        indices = [row for row in INDICES.values() if row.kind == kind and row in self.indices]
        try:
            statistic = find_statistic()
        except UndefinedScoreError as error:
            findings.give_up(indices, error)
            return
        for index in indices:
            try:
                if self.data is not None:
                    index.check_takes(self.data.metric, self.data.options, self.weights)
                read = statistic
                if metric := self.own_metrics.get(index):
                    read = statistic.on(replace(statistic.data, metric=metric))
                findings.record(index.name, index.compute(read, self.precision))
            except UndefinedScoreError as error:
                findings.give_up([index], error)
