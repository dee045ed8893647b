"""The silhouette of every point, and its summaries."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.partition import Partition
from clusterval.inputs.weights import cluster_counts
from clusterval.runtime.extras import require
from clusterval.runtime.results import jsonable, text_table
from clusterval.runtime.runner import Runner
from clusterval.statistics.groups import group_rows

Floats = NDArray[np.float64]


class ClusterSilhouettes(NamedTuple):
    """One entry a cluster, in label order. Weighted rows count as often as they are repeated."""

    names: NDArray[Any]
    sizes: NDArray[np.int64]
    mean: Floats
    lower_quartile: Floats
    median: Floats
    upper_quartile: Floats
    share_negative: Floats

    def columns(self) -> dict[str, NDArray[Any]]:
        """The summary as a table's columns."""
        return dict(zip(("cluster", "size", *self._fields[2:]), self, strict=True))

    def to_frame(self) -> Any:
        """A pandas frame with a row for each cluster."""
        return require("pandas", "frames").DataFrame(self.columns()).set_index("cluster")

    def __repr__(self) -> str:
        return text_table(self.columns())


@dataclass(frozen=True, eq=False, repr=False)
class Silhouette:
    """The silhouette of a clustering. Per-point arrays hold NaN for rows that were left out.

    Attributes
    ----------
    score : float
        The mean over points.
    macro_score : float
        The mean over clusters of their means, in which a small cluster counts like a large one.
    values : ndarray of shape (n,)
        Each point's silhouette, (b - a) / max(a, b).
    a, b : ndarray of shape (n,)
        Its mean distance to the rest of its cluster (0 if alone), and to the nearest other.
    neighbor : ndarray of shape (n,)
        The label of that nearest other cluster.
    clusters : ClusterSilhouettes
        Each cluster's name, size, mean, quartiles and share of negative values.
    notes : tuple of str
        Conventions that bear on the result.
    """

    score: float
    values: Floats
    a: Floats
    b: Floats
    notes: tuple[str, ...]
    partition: Partition = field(kw_only=True)
    k: int = field(kw_only=True)
    neighbor_codes: NDArray[np.int64] = field(kw_only=True)
    weights: Floats | None = field(kw_only=True)

    @property
    def codes(self) -> NDArray[np.int32]:
        """Each row's place in `clusters`, or -1 if it was left out."""
        return self.partition.codes

    @cached_property
    def neighbor(self) -> NDArray[Any]:
        """The label of each point's nearest other cluster."""
        names, left_out = self.partition.names, self.codes < 0
        if not left_out.any():
            return names[self.neighbor_codes]
        fits_a_float = names.dtype.kind in "iuf" and np.abs(names.astype(float)).max() < 2**53
        neighbor = names.astype(float if fits_a_float else object)[self.neighbor_codes]
        neighbor[left_out] = np.nan
        return neighbor

    @property
    def macro_score(self) -> float:
        """The mean over clusters."""
        return float(self._cluster_means(self.values).sum()) / self.k

    @cached_property
    def clusters(self) -> ClusterSilhouettes:
        """The summary of each cluster."""
        counts = cluster_counts(self.partition, self.weights).astype(np.int64)
        lower, median, upper = self._quartiles(counts)
        mean, negative = self._cluster_means(self.values), self._cluster_means(self.values < 0)
        return ClusterSilhouettes(
            self.partition.names, counts, mean, lower, median, upper, negative
        )

    def _cluster_means(self, values: NDArray[Any]) -> Floats:
        weighted = values if self.weights is None else values * self.weights
        totals = np.bincount(self.codes + 1, weighted)[1:]
        return totals / cluster_counts(self.partition, self.weights)

    def _quartiles(self, counts: NDArray[np.int64]) -> Floats:
        """Interpolated as `numpy.quantile` does, as if each row were repeated by its weight."""
        by_value = np.argsort(self.values)[: self.partition.sizes.sum()].astype(np.int64)
        with Runner(progress=False) as runner:
            rows = group_rows(self.partition, runner, by_value).rows
        whole, quarters = np.divmod((counts - 1) * np.arange(1, 4)[:, None], 4)
        ranks = counts.cumsum() - counts + np.stack([whole, whole + (quarters > 0)])
        if self.weights is not None:
            ranks = self.weights[rows].cumsum().searchsorted(ranks, side="right")
        below, above = self.values[rows[ranks]]
        return below + (above - below) * (quarters / 4)

    def to_dict(self) -> dict[str, Any]:
        """The scores, the per-cluster summary and the notes, as strict JSON."""
        scores = {"score": self.score, "macro_score": self.macro_score}
        return jsonable({**scores, "clusters": self.clusters.columns(), "notes": self.notes})

    def to_frame(self) -> Any:
        """A pandas frame with a row for each point. `clusters.to_frame()` has one per cluster."""
        columns = {"silhouette": self.values, "a": self.a, "b": self.b, "neighbor": self.neighbor}
        return require("pandas", "frames").DataFrame(columns)

    def plot(self, ax: Any = None) -> Any:
        """Draw each cluster's values as sorted bars, and return the figure."""
        from clusterval.presentation.plots import plot_silhouette

        return plot_silhouette(self, ax)

    def __repr__(self) -> str:
        heading = f"Silhouette {self.score:.4f} (mean over clusters {self.macro_score:.4f})"
        return "\n".join([heading, repr(self.clusters), *(f"Note: {note}" for note in self.notes)])
