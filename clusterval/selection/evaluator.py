"""From checked inputs to a report. One `Evaluator` serves any number of labelings."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from clusterval.indices.external.crosstab import Contingency
from clusterval.indices.internal.estimate import check_precision, estimate_of
from clusterval.indices.internal.silhouette import silhouette_of
from clusterval.indices.score import Score
from clusterval.indices.table import INDICES, Index
from clusterval.inputs.alignment import check_lengths
from clusterval.inputs.clustering import Clustering
from clusterval.inputs.labels import encode_labels, encode_reference, no_classes
from clusterval.inputs.noise import Noise
from clusterval.inputs.partition import Partition
from clusterval.inputs.space import Space, check_space
from clusterval.inputs.tables import column_names
from clusterval.inputs.weights import check_weights
from clusterval.runtime.notices import UndefinedScoreError, unexpected_keyword
from clusterval.runtime.progress import Progress
from clusterval.runtime.runner import Runner
from clusterval.selection import notes
from clusterval.selection.findings import Findings, assemble
from clusterval.selection.report import Report
from clusterval.selection.summary import counted, listed
from clusterval.selection.tables import table_of
from clusterval.statistics.geometry import Geometry

DEFAULT_INTERNAL = ("silhouette", "calinski_harabasz", "davies_bouldin")
DEFAULT_EXTERNAL = ("ari", "ami")
# These are defined by centroids, so they are Euclidean whatever the metric.
CENTROID_INDICES = ("calinski_harabasz", "davies_bouldin")


def find_index(name: Any) -> Index:
    """The row of the table of indices with this name."""
    if not isinstance(name, str) or name not in INDICES:
        raise ValueError(f"there is no index {name!r}; the names are {', '.join(INDICES)}")
    return INDICES[name]


def choose_indices(indices: Any, has_points: bool, has_reference: bool) -> list[Index]:
    """Resolve `indices=`. External ones come first; a kind not named keeps its defaults."""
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
        external = [INDICES[name] for name in DEFAULT_EXTERNAL]
    if has_points and indices is None:
        named = [INDICES[name] for name in DEFAULT_INTERNAL]
    return external + [index for index in named if index.kind == "internal"]


@dataclass(frozen=True, eq=False)
class Evaluator:
    """All that labelings of one data set share, checked once."""

    runner: Runner
    indices: list[Index]
    space: Space | None
    reference: Partition | None = None
    noise: Noise = Noise()  # noqa: RUF009
    weights: NDArray[Any] | None = None
    sampling: tuple[float, float, np.random.Generator] | None = None
    """The `tol`, `confidence` and `rng` of an estimated silhouette."""
    columns: list[Any] | None = None
    index: Any = None

    # With `table` and `sample_of`, these are all that touch the rows.
    read_space: ClassVar[Callable[..., Space]] = staticmethod(check_space)
    read_labels: ClassVar[Callable[..., Partition]] = staticmethod(encode_labels)
    read_reference: ClassVar[Callable[..., Partition]] = staticmethod(encode_reference)
    geometry_type: ClassVar[type[Geometry]] = Geometry

    @classmethod
    def of(
        cls,
        X: Any,
        reference: Any,
        indices: Any,
        runner: Runner,
        *,
        metric: Any,
        metric_kwds: dict[str, Any],
        noise: Noise | None = None,
        index: Any = None,
        sample_weight: Any = None,
        tol: float | None = None,
        confidence: float = 0.95,
        rng: Any = None,
    ) -> Self:
        """Check the user's arguments."""
        chosen = choose_indices(indices, X is not None, reference is not None)
        if X is None and metric_kwds:
            raise unexpected_keyword(next(iter(metric_kwds)))
        space = None if X is None else cls.read_space(X, runner, metric, **metric_kwds)
        classes = None if reference is None else cls.read_reference(reference, "reference", runner)
        if classes is not None and not len(classes.sizes):
            raise no_classes("reference")
        weights = None
        if sample_weight is not None:
            n = space.n if space else len(classes.codes) if classes else len(sample_weight)
            weights = check_weights(sample_weight, n)
        sampling = None
        if tol is not None:
            check_precision(tol, confidence)
            sampling = tol, confidence, np.random.default_rng(rng)
        noise, columns = noise or Noise(), column_names(X)
        return cls(runner, chosen, space, classes, noise, weights, sampling, columns, index)

    def encode(self, labels: Any, argument: str) -> Partition:
        """Encode a labeling, and check that it is of the same rows as the rest."""
        partition = type(self).read_labels(labels, argument, self.runner)
        n = len(partition.codes)
        lengths = {
            "X": n if self.space is None else self.space.n,
            "reference": n if self.reference is None else len(self.reference.codes),
            "sample_weight": n if self.weights is None else len(self.weights),
        }
        for other, length in lengths.items():
            check_lengths(**{other: length, argument: n})
        return self.noise.marked(partition)

    def reports(self, partitions: list[Partition]) -> list[Report]:
        """Report on several labelings, under one progress bar."""
        stages = self.runner.progress = _Stages(self.runner.progress, len(partitions))
        try:
            reports = []
            for partition in partitions:
                reports.append(self.report(partition))
                stages.current = min(stages.current + 1, stages.count)
            return reports
        finally:
            self.runner.progress = stages.whole

    def score(self, partition: Partition, *, needs_a_score: bool = False) -> float:
        """The first index alone, as labelings compete on it, without the cost of a report."""
        index, share = self.indices[0], partition.noise_share
        score = self._findings(partition, needs_a_score).scores[index.name]
        return index.over_all_rows(score, 1 - share)

    def report(self, partition: Partition, *, needs_a_score: bool = False) -> Report:
        """Score one labeling. An undefined score is NaN, unless all are and one is needed."""
        findings = self._findings(partition, needs_a_score)
        sizes = partition.sizes
        if self.weights is not None:
            sizes = np.bincount(partition.codes, self.weights, len(sizes)).astype(np.int64)
        metric = None if self.space is None else _metric_name(self.space.metric)
        counted = replace(partition, sizes=sizes)
        return assemble(findings, counted, self.noise.policy, metric, self.shared_notes)

    def table(self, first: Partition, second: Partition) -> Contingency:
        """Cross-tabulate two labelings of these rows."""
        return table_of(first, second, self.noise, self.weights, self.runner)

    def sample_of(self, space: Space) -> Any:
        """The few rows that notes on the features are based on."""
        return space.values[notes.sample_positions(*space.values.shape)]

    @cached_property
    def shared_notes(self) -> tuple[str, ...]:
        """The notes that hold whatever the labeling."""
        found = []
        if self.reference is not None and (n_missing := self._count_unclassed(self.reference)):
            found.append(
                f"The reference has no class for {counted(n_missing, 'row')}, which the external "
                "indices leave out."
            )
        if self.space is None or self.space.kind == "precomputed":
            return tuple(found)
        metric = _metric_name(self.space.metric)
        euclidean = [index.name for index in self.indices if index.name in CENTROID_INDICES]
        if euclidean and metric != "euclidean":
            found.append(
                f"The {metric} distance does not apply to {listed(euclidean)}: indices that are "
                "defined by centroids are always Euclidean."
            )
        if metric == "euclidean" and INDICES["dbcv"] in self.indices:
            found.append("DBCV uses the square of the Euclidean distance, as its authors do.")
        if "w" not in self.space.options:  # Weights on the features change their scales.
            sample = self.sample_of(self.space)
            found += notes.feature_notes(sample, self.space.metric, self.columns)
        return tuple(found)

    def _count_unclassed(self, classes: Partition) -> int:
        if self.weights is not None:
            return int(self.weights[classes.codes < 0].sum())
        return len(classes.codes) - int(classes.sizes.sum())

    def _findings(self, partition: Partition, needs_a_score: bool) -> Findings:
        findings = Findings()
        if self.reference is not None:
            self._score_external(self.reference, partition, findings)
        if self.space is not None:
            self._score_internal(self.space, partition, findings)
        if needs_a_score:
            findings.require_a_score()
        return findings

    def _score_external(self, classes: Partition, partition: Partition, findings: Findings) -> None:
        indices = [index for index in self.indices if index.kind == "external"]
        try:
            table = self.table(classes, partition)
        except UndefinedScoreError as error:
            findings.give_up(indices, error)
            return
        for index in indices:
            findings.record(index.name, index.compute(table))
        findings.parts["contingency"] = table

    def _score_internal(self, space: Space, partition: Partition, findings: Findings) -> None:
        indices = [index for index in self.indices if index.kind == "internal"]
        try:
            scored = self.noise.for_internal(partition)
            clustering = Clustering(space, scored, self.weights, self.index)
            geometry = self.geometry_type(clustering, self.runner)
        except UndefinedScoreError as error:
            findings.give_up(indices, error)
            return
        for index in indices:
            try:
                findings.record(index.name, self._internal_score(index, geometry, findings))
            except UndefinedScoreError as error:
                findings.give_up([index], error)

    def _internal_score(self, index: Index, geometry: Geometry, findings: Findings) -> Score:
        if index.name != "silhouette":
            return index.compute(geometry)
        if self.sampling is None:
            result = findings.parts["silhouette"] = silhouette_of(geometry)
            return Score(result.score)
        estimate = findings.parts["estimate"] = estimate_of(geometry, *self.sampling)
        return Score(estimate.score)


class _Stages(Progress):
    """Relays to a bar that also expects the labelings to come, at the cost of those so far."""

    def __init__(self, whole: Progress, count: int) -> None:
        super().__init__(show=False)
        self.whole, self.count, self.current = whole, count, 1

    def advance(self, work: float) -> None:
        super().advance(work)
        to_come = (self.done + self.left) / self.current * (self.count - self.current)
        self.whole.expect(work + self.left + to_come)
        self.whole.advance(work)


def _metric_name(metric: Any) -> str:
    return metric if isinstance(metric, str) else f"{getattr(metric, '__name__', 'custom')}()"
