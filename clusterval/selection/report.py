"""What `evaluate` returns. A report holds results, and never the data they came from."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from clusterval.indices.external.crosstab import Contingency
from clusterval.indices.external.matching import Matching
from clusterval.indices.table import INDICES, Index
from clusterval.inputs.noise import NoisePolicy
from clusterval.runtime.results import jsonable, percent
from clusterval.selection.summary import Columns, Section, Summarised, counted

if TYPE_CHECKING:
    from clusterval.indices.internal.estimate import SilhouetteEstimate
    from clusterval.indices.internal.silhouette_result import Silhouette


@dataclass(frozen=True, eq=False, repr=False)
class Report(Summarised):
    """The scores of one labeling, and what a careful reader should know about them.

    Attributes
    ----------
    n, k : int
        The number of rows, noise included, and of clusters, noise excluded. A row of weight w
        counts w times, here and in `sizes`.
    names, sizes : ndarray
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
        The exact silhouette, per point and per cluster.
    estimate : SilhouetteEstimate or None
        In its place when `tol` was given.
    contingency : Contingency or None
        Classes by clusters: the table that the external scores were read from.
    noise : str or None
        The noise policy that was asked for.
    """

    n: int
    names: NDArray[Any]
    sizes: NDArray[np.int64]
    noise_share: float
    coverage: float
    metric: str | None
    noise: NoisePolicy | None
    scores: dict[str, float]
    notes: tuple[str, ...]
    silhouette: "Silhouette | None" = None
    estimate: "SilhouetteEstimate | None" = None
    contingency: Contingency | None = None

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
        return INDICES[name].over_all_rows(self.scores[name], self.coverage)

    def standing(self, name: str) -> tuple[bool, float]:
        """See `Index.standing`."""
        return INDICES[name].standing(self.scores[name], self.coverage, self.noise_share)

    def to_dict(self) -> dict[str, Any]:
        """Everything but the per-point values, as strict JSON values."""
        facts = ["n", "k", "metric", "noise_share", "coverage", "scores"]
        content = {name: getattr(self, name) for name in facts}
        content["larger_is_better"] = {name: INDICES[name].larger_is_better for name in self.scores}
        content["clusters"] = self._clusters()
        for name in ("estimate", "contingency", "matching"):
            if (part := getattr(self, name)) is not None:
                content[name] = part.to_dict()
        return jsonable(content | {"notes": self.notes})

    def plot(self, ax: Any = None) -> Any:
        """Draw the silhouette plot or, without one, the contingency table. Return the figure."""
        for part in (self.silhouette, self.contingency):
            if part is not None:
                return part.plot(ax)
        raise ValueError(
            "this report has nothing to plot: that takes the exact silhouette, not an estimate, "
            "or a reference"
        )

    def _sections(self) -> list[Section]:
        sections = [Section(self._headline())]
        if self.scores:
            sections.append(Section("", self._columns()))
        if self.estimate is not None:
            sections.append(Section(repr(self.estimate)))
        if self.contingency is not None and self.matching is not None:
            title = f"Matching ({self.matching.rule}): accuracy {self.matching.accuracy:.4f}"
            sections += [Section("", self.contingency), Section(title, _by_class(self.matching))]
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
            "better": [direction(name) for name in names],
            "range": [f"{index.low:g} to {index.high:g}" for index in indices],
        }

    def _coverage_of(self, index: Index) -> float:
        """The share of the rows that one score is of."""
        if index.kind == "internal":
            return self.coverage
        return self.contingency.n / self.n if self.contingency else 0.0

    def _clusters(self) -> Columns:
        if self.silhouette is None:
            return {"cluster": self.names, "size": self.sizes}
        return self.silhouette.clusters.columns()


def _by_class(matching: Matching) -> Columns:
    partners = {name: str(cluster) for cluster, name in matching.mapping.items()}
    return {
        "class": list(matching.recall),
        "cluster": [partners.get(name, "-") for name in matching.recall],
        "recall": list(matching.recall.values()),
        "precision": list(matching.precision.values()),
    }


def direction(name: str) -> str:
    """Which way an index is better."""
    return "higher" if INDICES[name].larger_is_better else "lower"


def merit(name: str, values: Any) -> NDArray[np.float64]:
    """Values of an index, negated if need be so that larger is better."""
    return np.asarray(values, dtype=float) * (1 if INDICES[name].larger_is_better else -1)
