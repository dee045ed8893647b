"""The contingency table that users hold, from which any external index can be read."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clusterval._backend import tabulate
from clusterval._display.result import Result, Section, jsonable
from clusterval._indices import bcubed, information, matching, pair_counting, v_measure
from clusterval._indices.matching import BestClusters, Matching
from clusterval._inputs.entry import entry_point
from clusterval._inputs.noise import Noise
from clusterval._runtime.messages import percent, require
from clusterval._stats.contingency import CountTable
from clusterval._stats.contingency_arrays import counts_as, dense_table, read_cells, sparse_table
from clusterval.typing import Average, NoisePolicy

# The printout shows at most this many classes and clusters, and this much of each name.
SHOWN_CLASSES, SHOWN_CLUSTERS, SHOWN_CHARACTERS = 14, 20, 20
# Characters in a line of the printout, apart from the class names and the totals.
SHOWN_WIDTH = 64
# The page shows this many classes and clusters.
PAGE_GROUPS = 200


class Contingency(Result, CountTable):
    """How many rows each class shares with each cluster, and every index that follows from that.

    Make one with `contingency` or `Contingency.from_counts`. The methods that return an index
    give the same values as the functions that take labels, and share their work.

    Attributes
    ----------
    class_names, class_sizes : ndarray of shape (n_classes,)
        The label and the total of each row of the table, in label order. None is empty.
    cluster_names, cluster_sizes : ndarray of shape (n_clusters,)
        The label and the total of each column, likewise.
    rows, columns, counts : ndarray of shape (n_cells,)
        The cells that are not 0, row by row: their positions and their counts.
    n : int
        The number of rows counted.
    pairs : PairCounts
        The pairs of rows kept together, split, merged and kept apart.
    """

    _title = "Clusters against classes"

    @classmethod
    def from_counts(cls, table: Any, *, n_jobs: int | None = None) -> Self:
        """Use a table that is already counted.

        Parameters
        ----------
        table : array-like, DataFrame or sparse array of shape (n_classes, n_clusters)
            Whole counts from 0 to 2**63. The names are a pandas DataFrame's index and columns, or
            else positions. Empty rows and columns are dropped.
        n_jobs : int, optional
            Threads to use (default: all cores).

        Examples
        --------
        >>> from clusterval import Contingency
        >>> Contingency.from_counts([[3, 1], [1, 3]]).ari()
        0.125
        """
        counted = cls.from_cells(*read_cells(table, "table"), n_jobs)
        return replace(counted, is_noise=Noise().among(counted.cluster_names))

    @classmethod
    def _of(cls, table: CountTable) -> Self:
        return cls(*(getattr(table, field.name) for field in fields(table)))

    def rand(self) -> float:
        """The Rand index; see `rand_score`."""
        return pair_counting.rand(self).announced()

    def ari(self) -> float:
        """The adjusted Rand index; see `adjusted_rand_score`."""
        return pair_counting.adjusted_rand(self).announced()

    def fowlkes_mallows(self) -> float:
        """The Fowlkes-Mallows index; see `fowlkes_mallows_score`."""
        return pair_counting.fowlkes_mallows(self).announced()

    def mutual_info(self) -> float:
        """The mutual information in nats; see `mutual_info_score`."""
        return information.mutual_info(self).announced()

    def nmi(self, average_method: Average = "arithmetic") -> float:
        """The normalized mutual information; see `normalized_mutual_info_score`."""
        return information.normalized_mutual_info(self, average_method).announced()

    def ami(self, average_method: Average = "arithmetic", *, progress: bool | None = None) -> float:
        """The adjusted mutual information; see `adjusted_mutual_info_score`."""
        return information.adjusted_mutual_info(self, average_method, progress).announced()

    def homogeneity(self) -> float:
        """How far each cluster holds one class; see `homogeneity_score`."""
        return v_measure.homogeneity(self).announced()

    def completeness(self) -> float:
        """How far each class lies in one cluster; see `completeness_score`."""
        return v_measure.completeness(self).announced()

    def v_measure(self, beta: float = 1.0) -> float:
        """The harmonic mean of homogeneity and completeness; see `v_measure_score`."""
        return v_measure.v_measure(self, beta).announced()

    def bcubed(self, beta: float = 1.0) -> float:
        """The harmonic mean of B-cubed precision and recall; see `bcubed_score`."""
        return bcubed.f_measure(self, beta).announced()

    def bcubed_precision(self) -> float:
        """The share of a row's cluster that is in its class, averaged over the rows."""
        return bcubed.precision(self).announced()

    def bcubed_recall(self) -> float:
        """The share of a row's class that is in its cluster, averaged over the rows."""
        return bcubed.recall(self).announced()

    def variation_of_information(self) -> float:
        """A distance between the partitions, in nats; see `variation_of_information`."""
        return information.information_distance(self).announced()

    def matched_accuracy(self) -> float:
        """The accuracy of the best one-to-one assignment; see `matched_accuracy_score`."""
        return matching.matched_accuracy(self).announced()

    def purity(self) -> float:
        """The share of rows in their cluster's largest class; see `purity_score`."""
        return matching.purity(self).announced()

    def best_clusters(self) -> BestClusters:
        """For each class, the cluster of highest Jaccard index, and that index.

        Examples
        --------
        >>> from clusterval import contingency
        >>> contingency(list("aaaabb"), [0, 0, 0, 1, 1, 1]).best_clusters()
        Best cluster of each class
        class  cluster  jaccard  shared
        a            0   0.7500       3
        b            1   0.6667       2
        """
        return matching.best_clusters(self)

    def matching(self) -> Matching:
        """The one-to-one assignment of clusters to classes that covers the most rows.

        Examples
        --------
        >>> from clusterval import contingency
        >>> best = contingency(list("aaaabb"), [7, 7, 7, 8, 9, 9]).matching()
        >>> best.mapping, best.recall, best.unmatched_clusters
        ({7: 'a', 9: 'b'}, {'a': 0.75, 'b': 1.0}, [8])
        """
        return matching.match(self)

    def to_numpy(self) -> NDArray[Any]:
        """The counts as a dense array. A table too large for memory is refused."""
        return dense_table(self, self.counts, "use .to_sparse() instead")

    def to_sparse(self) -> Any:
        """The counts as a `scipy.sparse.csr_array`."""
        return sparse_table(self, counts_as(self.counts, np.int64))

    def to_frame(self, *, long: bool = False) -> Any:
        """A pandas DataFrame of classes by clusters or, if `long`, with a row per occupied cell."""
        pandas = require("pandas", "frames")
        if long:
            names = self.class_names[self.rows], self.cluster_names[self.columns]
            return pandas.DataFrame({"class": names[0], "cluster": names[1], "count": self.counts})
        return pandas.DataFrame(
            dense_table(self, self.counts, "pass long=True instead"),
            index=pandas.Index(self.class_names, name="class"),
            columns=pandas.Index(self.cluster_names, name="cluster"),
            copy=False,
        )

    def to_dict(self) -> dict[str, Any]:
        """The names, the margins, the occupied cells and the pair counts, as strict JSON values."""
        margins = "class_names", "cluster_names", "class_sizes", "cluster_sizes"
        content = {name: getattr(self, name) for name in (*margins, "rows", "columns", "counts")}
        return jsonable({"n": self.n, **content, "pairs": self.pairs.to_dict()})

    def plot(self, ax: Any = None) -> Any:
        """Draw the table as a heat map, on `ax` or on new axes, and return the figure."""
        from clusterval._display.cluster_plots import plot_contingency

        return plot_contingency(self, ax)

    def _verdict(self) -> list[str]:
        ari, accuracy = pair_counting.adjusted_rand(self), matching.matched_accuracy(self)
        return [
            f"The adjusted Rand index is {ari.value:.2f}, where 1 is agreement and 0 is chance.",
            f"Paired one to one, clusters and classes agree on {percent(accuracy.value)} of rows.",
        ]

    def _sections(self) -> list[Section]:
        return self._corner(SHOWN_CLASSES, SHOWN_CLUSTERS, SHOWN_WIDTH, _short)

    def _page_sections(self) -> list[Section]:
        return self._corner(PAGE_GROUPS, PAGE_GROUPS, math.inf, str)

    def _corner(
        self, most_classes: int, most_clusters: int, room: float, name_of: Callable[[Any], str]
    ) -> list[Section]:
        """The table's top left corner, with its margins, in `room` characters a line."""
        n_classes, n_clusters = self.shape
        titles = [_Heading(name_of(name)) for name in self.cluster_names[:most_clusters]]
        widths = [2 + max(len(str(title)), len(str(self.n))) for title in titles]
        height, width = min(n_classes, most_classes), int((np.cumsum(widths) <= room).sum())
        shown = (self.rows < height) & (self.columns < width)
        corner = np.zeros((height, width), object)
        corner[self.rows[shown], self.columns[shown]] = self.counts[shown]
        more = ["..."] * (height < n_classes)
        names = map(name_of, self.class_names[:height])
        columns: dict[Any, list[Any]] = {"": [*names, *more, "total"]}
        for j, title in enumerate(titles[:width]):
            columns[title] = [*corner[:, j], *more, self.cluster_sizes[j]]
        if width < n_clusters:
            columns["..."] = ["..."] * len(columns[""])
        columns["total"] = [*self.class_sizes[:height], *more, self.n]
        size = f"{n_classes:,} x {n_clusters:,} (classes x clusters)"
        return [Section(f"Contingency of {self.n:,} rows: {size}", columns)]


@dataclass(eq=False)
class _Heading:
    """A column's name that is equal only to itself, so that repeated names can be dict keys."""

    text: str

    def __str__(self) -> str:
        return self.text


def _short(name: Any) -> str:
    text = " ".join(str(name).splitlines())
    return text if len(text) <= SHOWN_CHARACTERS else text[: SHOWN_CHARACTERS - 3] + "..."


@entry_point
def contingency(
    reference: Any,
    labels: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> Contingency:
    """Cross-tabulate two partitions once, to read any number of indices from the table.

    Parameters
    ----------
    reference : array-like of shape (n,)
        Each row's known class.
    labels : array-like of shape (n,)
        Each row's cluster.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to count the clustering's noise rows (default: as a cluster), and their label if not -1.
    n_jobs : int, optional
        Threads to use (default: all cores).

    Returns
    -------
    Contingency
        A sparse table, which takes O(n) memory for any number of groups.

    Examples
    --------
    >>> from clusterval import contingency
    >>> table = contingency(["cat", "cat", "cat", "dog", "dog"], [0, 0, 1, 1, 1])
    >>> table
    Contingency of 5 rows: 2 x 2 (classes x clusters)
           0  1  total
    cat    2  1      3
    dog    0  2      2
    total  2  3      5
    >>> table.pairs
    PairCounts(together=2, split=2, merged=2, apart=4)
    >>> round(table.ari(), 4), table.purity()
    (0.1667, 0.8)
    """
    rule, arguments = Noise(noise, noise_label), ("reference", "labels")
    return Contingency._of(tabulate(reference, labels, rule, n_jobs, arguments, named=True))


def contingency_matrix(
    labels_true: Any,
    labels_pred: Any,
    *,
    eps: float | None = None,
    sparse: bool = False,
    dtype: Any = np.int64,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> Any:
    """The number of rows that each class shares with each cluster, as a plain array.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n,)
        Each row's known class, and its cluster.
    eps : float, optional
        Added to every cell.
    sparse : bool
        Whether to return a sparse matrix. A dense one too large for memory is refused.
    dtype : numeric dtype
        The type of the counts. One that cannot hold the largest count is refused.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to count the clustering's noise rows (default: as a cluster), and their label if not -1.
    n_jobs : int, optional
        Threads to use (default: all cores).

    Returns
    -------
    ndarray or scipy.sparse.csr_matrix of shape (n_classes, n_clusters)
        Both axes are in label order. `contingency` keeps the names too.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.contingency_matrix([0, 0, 1, 1], [0, 0, 1, 2]).tolist()
    [[2, 0, 0], [0, 1, 1]]
    """
    if eps is not None and sparse:
        raise ValueError("eps would fill every cell, so it cannot be used with sparse=True")
    if eps is not None and not (isinstance(eps, Real) and 0 <= eps < np.inf):
        raise ValueError(f"eps must be None or a finite number, 0 or more, not {eps!r}")
    table = tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs, named=True)
    counts = counts_as(table.counts, dtype)
    if sparse:
        from scipy.sparse import csr_matrix

        return csr_matrix(sparse_table(table, counts))
    if eps is not None:
        counts = counts.astype(np.result_type(counts, np.asarray(eps).dtype))
    matrix = dense_table(table, counts, "pass sparse=True instead")
    if eps is not None:
        matrix += eps
    return matrix
