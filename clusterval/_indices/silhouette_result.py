"""The silhouette of every point, and its summaries."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from clusterval._display.result import Columns, Result, Section, jsonable
from clusterval._stats.row_scores import RowScores
from clusterval.typing import Floats, Integers


@dataclass(frozen=True, eq=False, repr=False)
class ClusterSilhouettes(Result):
    """The silhouettes of each cluster, in label order. A row counts as often as its weight says.

    Attributes
    ----------
    names, sizes : ndarray of shape (k,)
        Each cluster's label and its number of rows.
    mean, lower_quartile, median, upper_quartile : ndarray of shape (k,)
        Summaries of its points' silhouettes.
    share_negative : ndarray of shape (k,)
        The share of its points that are nearer to another cluster.
    """

    names: NDArray[Any]
    sizes: Integers
    mean: Floats
    lower_quartile: Floats
    median: Floats
    upper_quartile: Floats
    share_negative: Floats

    def columns(self) -> Columns:
        """The summary as a dict of columns."""
        _, _, *summaries = vars(self).items()
        return {"cluster": self.names, "size": self.sizes, **dict(summaries)}

    _columns = columns

    def _sections(self) -> list[Section]:
        return [Section("", self.columns())]


@dataclass(frozen=True, eq=False, repr=False)
class Silhouette(Result):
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
    codes : ndarray of shape (n,)
        Its place in `clusters`, or -1 if it was left out.
    clusters : ClusterSilhouettes
        Each cluster's name, size, mean, quartiles and share of negative values.
    coverage : float
        The share of the rows that are not left out as noise.
    notes : tuple of str
        Conventions that bear on the result.
    """

    score: float
    coverage: float
    notes: tuple[str, ...]
    _rows: RowScores
    _names: NDArray[Any]
    _k: int

    values = property(lambda self: self._per_row("values"))
    a = property(lambda self: self._per_row("a"))
    b = property(lambda self: self._per_row("b"))
    codes = property(lambda self: self._per_row("codes"))
    neighbor = cached_property(lambda self: self._per_row("neighbor")())

    def _per_row(self, name: str) -> Any:
        self._rows.check_joinable(f"the silhouette's .{name}")
        return getattr(self._rows, name)

    @property
    def macro_score(self) -> float:
        """The mean over clusters."""
        return float(self._rows.cluster_means().sum()) / self._k

    @cached_property
    def clusters(self) -> ClusterSilhouettes:
        """The summary of each cluster."""
        return ClusterSilhouettes(self._names, *self._rows.summary())

    def to_dict(self) -> dict[str, Any]:
        """The scores, the per-cluster summary and the notes, as strict JSON."""
        scores = {"score": self.score, "macro_score": self.macro_score, "coverage": self.coverage}
        return jsonable({**scores, "clusters": self.clusters.columns(), "notes": self.notes})

    def to_frame(self) -> Any:
        """A frame with a row for each point, under the index of X or else of the labels."""
        rows = self._rows
        return rows.frame(
            {"silhouette": rows.values, "a": rows.a, "b": rows.b, "neighbor": rows.neighbor()}
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw each cluster's values as sorted bars, and return the figure."""
        from clusterval._display.cluster_plots import plot_silhouette

        return plot_silhouette(self, ax)

    def _sections(self) -> list[Section]:
        title = f"Silhouette {self.score:.4f} (mean over clusters {self.macro_score:.4f})"
        return [Section(title, self.clusters.columns())]
