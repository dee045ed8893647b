"""What `evaluate` returns. A report holds results, and never the data they came from."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from clusterval._display.result import Columns, Result, Section, cell_text, jsonable
from clusterval._evaluate import notes
from clusterval._indices.contingency import Contingency
from clusterval._indices.estimate import SilhouetteEstimate
from clusterval._indices.matching import Matching
from clusterval._indices.registry import INDICES, Index, Score
from clusterval._indices.separation import NOT_APART, Separation, joined_notes
from clusterval._indices.silhouette import Silhouette
from clusterval._inputs.noise import noise_names
from clusterval._inputs.partition import Labeling
from clusterval._runtime.messages import counted, percent
from clusterval.exceptions import UndefinedScoreError
from clusterval.typing import Integers, NoisePolicy


@dataclass(frozen=True, eq=False, repr=False)
class Report(Result):
    """The scores of one labeling, and what a careful reader should know about them.

    Attributes
    ----------
    n, k : int
        The number of rows, noise included, and of clusters, noise excluded. A row of weight w
        counts w times, here and in `sizes`.
    names, sizes : ndarray of shape (k,)
        Each cluster's label and its number of rows.
    noise_share, coverage : float
        The share of rows that are noise, and the share that the internal indices score.
    metric : str or None
        The distance; None if there was no X.
    scores : dict
        Each index's value, by name; NaN where it is undefined.
    notes : tuple of str
        Conventions applied, and reasons for caution.
    silhouette : Silhouette or None
        The silhouette, per point and per cluster.
    estimate : SilhouetteEstimate or None
        If `tol` was given, an interval for the exact mean silhouette.
    contingency : Contingency or None
        Classes by clusters: the table that the external scores were read from.
    separation : Separation or None
        The valleys between clusters, if the separation is among the indices.
    noise : str or None
        The noise policy that was asked for.
    """

    _title = "Is this clustering any good?"

    n: int
    names: NDArray[Any]
    sizes: Integers
    noise_share: float
    coverage: float
    metric: str | None
    noise: NoisePolicy | None
    scores: dict[str, float]
    notes: tuple[str, ...]
    silhouette: Silhouette | None = None
    estimate: SilhouetteEstimate | None = None
    contingency: Contingency | None = None
    separation: Separation | None = None

    @property
    def k(self) -> int:
        """The number of clusters."""
        return len(self.sizes)

    @cached_property
    def matching(self) -> Matching | None:
        """The best one-to-one assignment of clusters to the reference's classes."""
        return None if self.contingency is None else self.contingency.matching()

    def score_of_all_rows(self, name: str) -> float:
        """A score, made worse in proportion to any noise that it leaves out."""
        return INDICES[name].over_all_rows(self.scores[name], self._kept(name))

    def standing(self, name: str) -> tuple[bool, float]:
        """A key by which the report that is best on this index sorts last. It charges for noise."""
        return INDICES[name].standing(self.scores[name], self._kept(name), self.noise_share)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the per-point values, as strict JSON values."""
        facts = ["n", "k", "metric", "noise_share", "coverage", "scores"]
        content = {name: getattr(self, name) for name in facts}
        content["larger_is_better"] = {name: INDICES[name].larger_is_better for name in self.scores}
        if self.silhouette is not None and not self.silhouette.exact:
            content["silhouette_error"] = self.silhouette.error
        content["clusters"] = self._clusters()
        for name in ("estimate", "contingency", "matching", "separation"):
            if (part := getattr(self, name)) is not None:
                content[name] = part.to_dict()
        return jsonable(content | {"notes": self.notes})

    def plot(self, ax: Any = None) -> Any:
        """Draw the silhouette plot or, without one, the contingency table. Return the figure."""
        for part in (self.silhouette, self.contingency):
            if part is not None:
                return part.plot(ax)
        raise ValueError(
            "this report has nothing to plot: that takes the silhouette or a reference"
        )

    def _verdict(self) -> list[str]:
        """The silhouette in words, the clusters that are not apart, and the scores."""
        scores = [
            f"{INDICES[name].title} {cell_text(score)}"
            + f" on {percent(self._kept(name))} of the rows" * (self._kept(name) < 1)
            for name, score in self.scores.items()
            if not math.isnan(score)
        ]
        found = [note for note in self.notes if note.startswith(NOT_APART)]
        lines = [*found, f"{self._headline()}.", f"Scores: {'; '.join(scores)}." * bool(scores)]
        return [line for line in (notes.silhouette_verdict(self.silhouette), *lines) if line]

    def _plots(self) -> list[Callable[[], Any]]:
        parts = self.silhouette, self.contingency, self.separation
        return [plot for part in parts if part is not None for plot in part._plots()]

    def _page_sections(self) -> list[Section]:
        return self._sections(is_on_page=True)

    def _sections(self, is_on_page: bool = False) -> list[Section]:
        sections = [Section(self._headline())]
        if self.scores:
            sections.append(Section("", self._columns()))
        if self.estimate is not None:
            sections += self.estimate._sections()
        if self.contingency is not None and self.matching is not None:
            table = self.contingency._page_sections if is_on_page else self.contingency._sections
            sections += table() + self.matching._sections()
        if self.k:
            title = "Cluster sizes" if self.silhouette is None else "Silhouette by cluster"
            sections.append(Section(title, self._clusters()))
        return sections

    def _headline(self) -> str:
        sizes = ""
        if self.k:
            low, high = self.sizes.min(), self.sizes.max()
            sizes = f" of {low:,}" + (f" to {high:,}" if high > low else "")
        distance = "labels only" if self.metric is None else f"{self.metric} distance"
        return (
            f"{counted(self.n, 'row')}, {counted(self.k, 'cluster')}{sizes}, "
            f"{percent(self.noise_share) if self.noise_share else 'no'} noise; {distance}"
        )

    def _columns(self) -> Columns:
        names = list(self.scores)
        indices = [INDICES[name] for name in names]
        shares = [self._coverage_of(index) for index in indices]
        return {
            "index": names,
            "score": [self.scores[name] for name in names],
            **({"coverage": shares} if min(shares, default=1) < 1 else {}),
            "better": [index.direction for index in indices],
            "range": [f"{index.low:g} to {index.high:g}" for index in indices],
        }

    def _kept(self, name: str) -> float:
        """The share of the rows that this index did not leave out as noise."""
        return self.coverage if INDICES[name].kind == "internal" or self.noise else 1.0

    def _coverage_of(self, index: Index) -> float:
        """The share of the rows that went into this index."""
        if index.kind == "internal":
            return self.coverage
        return self.contingency.n / self.n if self.contingency else 0.0

    def _clusters(self) -> Columns:
        if self.silhouette is None:
            return {"cluster": self.names, "size": self.sizes}
        return self.silhouette.clusters.columns()


@dataclass
class Findings:
    """Scores, notes and the parts of a report, as they are gathered."""

    scores: dict[str, float]
    parts: dict[str, Any] = field(default_factory=dict)
    conventions: list[str] = field(default_factory=list)
    undefined: dict[str, list[str]] = field(default_factory=dict)
    """The indices that have no value, by reason."""

    def record(self, name: str, score: Score) -> None:
        """Keep a score, and its convention for a note."""
        self.scores[name] = float(score.value)
        self.parts |= score.parts
        if score.convention:
            self.conventions.append(f"Convention for {name}: {score.convention.rstrip('.')}.")

    def give_up(self, indices: Iterable[Index], error: UndefinedScoreError) -> None:
        """Keep NaN for these indices, and the reason for a note."""
        for index in indices:
            self.undefined.setdefault(str(error), []).append(index.name)

    def require_a_score(self) -> None:
        """Raise if every index was given up."""
        if self.undefined and sum(map(len, self.undefined.values())) == len(self.scores):
            raise UndefinedScoreError(next(iter(self.undefined)))

    def report(
        self,
        labeling: Labeling,
        counts: Integers,
        noise: NoisePolicy | None,
        metric: str | None,
        shared_notes: Iterable[str],
    ) -> Report:
        """Make the report and its notes. `counts` has the total weight of each label."""
        n, n_noise = int(counts.sum()), int(counts[~labeling.is_cluster].sum())
        is_cluster = (counts > 0) & labeling.is_cluster
        names, sizes = labeling.names[is_cluster], counts[is_cluster]
        silhouette, separation = self.parts.get("silhouette"), self.parts.get("separation")
        found = [
            f"Undefined, so NaN ({', '.join(indices)}): {reason.rstrip('.')}."
            for reason, indices in self.undefined.items()
        ]
        found += self.conventions
        if n_noise:
            found.append(
                f"Noise (label {noise_names(labeling)}): {counted(n_noise, 'row')} "
                f"({percent(n_noise / n)}){_treatment(noise, self.scores)}."
            )
        found += notes.size_notes(names, sizes)
        found += notes.dominance_notes(names, sizes, silhouette)
        found += notes.silhouette_notes(silhouette, self.parts.get("estimate"))
        if separation is not None:
            found += joined_notes(separation.joined)
        found += shared_notes
        shares = n_noise / n, 1.0 if noise == "singletons" else (n - n_noise) / n
        return Report(n, names, sizes, *shares, metric, noise, self.scores, (*found,), **self.parts)


def _treatment(noise: NoisePolicy | None, scores: Iterable[str]) -> str:
    fates = {
        "exclude": "left out of",
        "singletons": "counted as singletons in",
        None: "one group in",
    }
    policies = {"internal": noise or "exclude", "external": noise}
    kinds = dict.fromkeys(INDICES[name].kind for name in scores)
    return "".join(f", {fates[policies[kind]]} the {kind} indices" for kind in kinds)
