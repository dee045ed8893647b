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
    coverage : float
        The share of the rows that are not left out as noise.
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
    coverage: float = field(kw_only=True, default=1.0)
    index: Any = field(kw_only=True, default=None)
    neighbor_codes: NDArray[np.int64] = field(kw_only=True)
    weights: Floats | None = field(kw_only=True)

    @property
    def codes(self) -> NDArray[np.int32]:
        """Each row's place in `clusters`, or -1 if it was left out."""
        return self.partition.codes

    @cached_property
    def neighbor(self) -> NDArray[Any]:
        """The label of each point's nearest other cluster."""
        left_out = self.codes < 0
        if not left_out.any():
            return self.partition.names[self.neighbor_codes]
        return names_or_nan(self.partition.names)[np.where(left_out, -1, self.neighbor_codes)]

    @property
    def macro_score(self) -> float:
        """The mean over clusters."""
        return float(_cluster_means(self.values, self.partition, self.weights).sum()) / self.k

    @cached_property
    def clusters(self) -> ClusterSilhouettes:
        """The summary of each cluster."""
        return summarise(self.values, self.partition, self.weights)

    def to_dict(self) -> dict[str, Any]:
        """The scores, the per-cluster summary and the notes, as strict JSON."""
        scores = {"score": self.score, "macro_score": self.macro_score, "coverage": self.coverage}
        return jsonable({**scores, "clusters": self.clusters.columns(), "notes": self.notes})

    def to_frame(self) -> Any:
        """A pandas frame with a row for each point, under the index of X or else of the labels."""
        columns = {"silhouette": self.values, "a": self.a, "b": self.b, "neighbor": self.neighbor}
        return require("pandas", "frames").DataFrame(columns, index=self.index)

    def plot(self, ax: Any = None) -> Any:
        """Draw each cluster's values as sorted bars, and return the figure."""
        from clusterval.presentation.plots import plot_silhouette

        return plot_silhouette(self, ax)

    def __repr__(self) -> str:
        heading = f"Silhouette {self.score:.4f} (mean over clusters {self.macro_score:.4f})"
        return "\n".join([heading, repr(self.clusters), *(f"Note: {note}" for note in self.notes)])


def names_or_nan(names: NDArray[Any]) -> NDArray[Any]:
    """The names with NaN after them, in a type that holds both."""
    fits_a_float = names.dtype.kind in "iuf" and np.abs(names.astype(float)).max() < 2**53
    return np.append(names.astype(float if fits_a_float else object), np.nan)


def summarise(values: Floats, partition: Partition, weights: Floats | None) -> ClusterSilhouettes:
    """Summarise the silhouettes of whole clusters."""
    counts = cluster_counts(partition, weights).astype(np.int64)
    lower, median, upper = _quartiles(values, partition, weights, counts)
    mean, negative = (_cluster_means(of, partition, weights) for of in (values, values < 0))
    return ClusterSilhouettes(partition.names, counts, mean, lower, median, upper, negative)


def _cluster_means(values: NDArray[Any], partition: Partition, weights: Floats | None) -> Floats:
    weighted = values if weights is None else values * weights
    return np.bincount(partition.codes + 1, weighted)[1:] / cluster_counts(partition, weights)


def _quartiles(
    values: Floats, partition: Partition, weights: Floats | None, counts: NDArray[np.int64]
) -> Floats:
    """Interpolated as `numpy.quantile` does, as if each row were repeated by its weight."""
    by_value = np.argsort(values)[: partition.sizes.sum()].astype(np.int64)
    with Runner(1, False) as runner:
        rows = group_rows(partition, runner, by_value).rows
    whole, quarters = np.divmod((counts - 1) * np.arange(1, 4)[:, None], 4)
    ranks = counts.cumsum() - counts + np.stack([whole, whole + (quarters > 0)])
    if weights is not None:
        ranks = weights[rows].cumsum().searchsorted(ranks, side="right")
    below, above = values[rows[ranks]]
    return below + (above - below) * (quarters / 4)
