"""Indices that pair clusters with classes, and the pairings themselves."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._backend import tabulate
from clusterval._display.result import Columns, Result, Section, jsonable
from clusterval._indices.registry import Score
from clusterval._inputs.noise import Noise
from clusterval._kernels.assignment import Assign, Peel
from clusterval._runtime.messages import require
from clusterval._runtime.threads import Runner
from clusterval._stats.contingency import CountTable
from clusterval.typing import Floats, NoisePolicy

RULE = "one-to-one, covering the most rows; groups that share no row are never paired, nor is noise"
# Up to this many cells, scipy's dense solver takes milliseconds at worst.
DENSE_CELLS = 40_000


def matched_accuracy(table: CountTable) -> Score:
    """The share of rows covered by the best one-to-one assignment."""
    return Score(int(table.counts[best_assignment(table)].sum()) / table.n)


def purity(table: CountTable) -> Score:
    """The share of rows that are in their cluster's largest class."""
    largest = np.zeros_like(table.cluster_sizes)
    np.maximum.at(largest, table.columns, table.counts)
    return Score(int(largest.sum()) / table.n)


def best_assignment(table: CountTable) -> NDArray[np.intp]:
    """The one-to-one assignment that covers most rows, as positions among the table's cells."""
    if table.is_noise is not None:
        cells = np.flatnonzero(~table.is_noise[table.columns])
        if not len(cells):
            return cells
        numbers = np.arange(max(table.shape))
        counted = table.rows[cells], table.columns[cells], table.counts[cells]
        without_noise = CountTable.from_cells(*counted, numbers, numbers, table.n_jobs)
        return cells[best_assignment(without_noise)]
    n_classes, n_clusters = table.shape
    partners, weights = np.full(n_classes, -1, np.int32), table.counts.astype(float)
    if n_classes * n_clusters <= DENSE_CELLS:
        from scipy.optimize import linear_sum_assignment

        dense = np.zeros(table.shape)
        dense[table.rows, table.columns] = weights
        rows, columns = linear_sum_assignment(dense, maximize=True)
        partners[rows] = columns
    else:
        starts = np.append(0, np.bincount(table.rows).cumsum()).astype(np.int64, copy=False)
        prices = np.maximum.reduceat(weights, starts[:-1])
        is_best = weights == prices.take(table.rows)
        with Runner(table.n_jobs, progress=False) as runner:
            rows, columns = table.rows[is_best], table.columns[is_best]
            runner.run(Peel(partners, rows=rows, columns=columns, n_columns=n_clusters))
            job = Assign(
                partners,
                starts=starts,
                columns=table.columns,
                weights=weights,
                prices=prices,
                n_columns=n_clusters,
            )
            runner.run(job)
    return np.flatnonzero(partners.take(table.rows) == table.columns)


@dataclass(frozen=True, repr=False)
class Matching(Result):
    """The best one-to-one assignment of clusters to classes.

    Attributes
    ----------
    accuracy : float
        The share of rows whose cluster is assigned to their class.
    mapping : dict
        The class of each matched cluster.
    recall, precision : dict
        For each class, the rows it shares with its cluster, over the size of the class and over
        the size of the cluster. Both are 0 for a class with no cluster.
    unmatched_classes, unmatched_clusters : list
        The groups left without a partner. Their rows all count as errors.
    rule : str
        How the assignment was chosen.
    """

    _title = "Matching of clusters to classes"

    accuracy: float
    mapping: dict[Any, Any]
    recall: dict[Any, float]
    precision: dict[Any, float]
    unmatched_classes: list[Any]
    unmatched_clusters: list[Any]
    rule: str = RULE

    def _sections(self) -> list[Section]:
        title = (
            f"Matching: accuracy {self.accuracy:.4f}; unmatched classes: "
            f"{len(self.unmatched_classes):,}, clusters: {len(self.unmatched_clusters):,}. "
            f"Rule: {self.rule}."
        )
        return [Section(title, _printed(self._columns("-")))]

    def to_dict(self) -> dict[str, Any]:
        """The matching as strict JSON values, with one record for each class."""
        columns = self._columns()
        rows = zip(*columns.values(), strict=True)
        records = [dict(zip(columns, row, strict=True)) for row in rows]
        return super().to_dict() | jsonable({"classes": records})

    def to_frame(self) -> Any:
        """A pandas DataFrame with each class's cluster, recall and precision."""
        pandas, columns = require("pandas", "frames"), self._columns()
        columns["cluster"] = pandas.Series(columns["cluster"], dtype=object)
        return pandas.DataFrame(columns).set_index("class")

    def _columns(self, unmatched: Any = None) -> dict[str, list[Any]]:
        clusters = {name: cluster for cluster, name in self.mapping.items()}
        return {
            "class": list(self.recall),
            "cluster": [clusters.get(name, unmatched) for name in self.recall],
            "recall": list(self.recall.values()),
            "precision": list(self.precision.values()),
        }


@dataclass(frozen=True, eq=False, repr=False)
class BestClusters(Result):
    """For each class, the cluster most like it. Several classes may name the same cluster.

    Attributes
    ----------
    classes, clusters : ndarray of shape (n_classes,)
        Each class, and its cluster of highest Jaccard index; of equals, the first in label order.
    jaccard, shared : ndarray of shape (n_classes,)
        That index (the rows in both over the rows in either), and the number of rows in both.
    """

    _title = "Best cluster of each class"

    classes: NDArray[Any]
    clusters: NDArray[Any]
    jaccard: Floats
    shared: NDArray[Any]

    def _sections(self) -> list[Section]:
        return [Section("Best cluster of each class", _printed(self._columns()))]

    def _columns(self) -> dict[str, NDArray[Any]]:
        titles = "class", "cluster", "jaccard", "shared"
        return dict(zip(titles, vars(self).values(), strict=True))


def match(table: CountTable) -> Matching:
    """The best one-to-one assignment, in the user's names."""
    cells = best_assignment(table)
    rows, columns, shared = table.rows[cells], table.columns[cells], table.counts[cells]
    classes, clusters = _keys(table.class_names), _keys(table.cluster_names)
    recall, precision = np.zeros((2, len(classes)))
    recall[rows] = shared / table.class_sizes[rows]
    precision[rows] = shared / table.cluster_sizes[columns]
    return Matching(
        accuracy=int(shared.sum()) / table.n,
        mapping=dict(zip(clusters[columns], classes[rows], strict=True)),
        recall=dict(zip(classes, recall.tolist(), strict=True)),
        precision=dict(zip(classes, precision.tolist(), strict=True)),
        unmatched_classes=np.delete(classes, rows).tolist(),
        unmatched_clusters=np.delete(clusters, columns).tolist(),
    )


def best_clusters(table: CountTable) -> BestClusters:
    """Each class's cluster of highest Jaccard index."""
    either = table.class_sizes[table.rows] - table.counts + table.cluster_sizes[table.columns]
    jaccard = np.asarray(table.counts / either, dtype=float)
    best = np.zeros(len(table.class_sizes))
    np.maximum.at(best, table.rows, jaccard)
    tied = np.flatnonzero(jaccard == best[table.rows])
    cells = tied[np.diff(table.rows[tied], prepend=-1) != 0]
    clusters = table.cluster_names[table.columns[cells]]
    return BestClusters(table.class_names, clusters, best, table.counts[cells])


def _printed(columns: dict[str, Any]) -> Columns:
    """The columns with the clusters' names as text, so that a label such as 1.0 is not rounded."""
    return columns | {"cluster": [str(name) for name in columns["cluster"]]}


def _keys(names: NDArray[Any]) -> NDArray[np.object_]:
    """Names as distinct dict keys. Noise singletons share a name, so they become (-1, 0), ..."""
    keys = list(names) if names.dtype.kind in "mM" else names.tolist()
    if len(set(keys)) < len(keys):
        repeats, seen = Counter(keys), Counter[Any]()
        for position, key in enumerate(keys):
            if repeats[key] > 1:
                keys[position] = key, seen[key]
                seen[key] += 1
    return np.fromiter(keys, object, len(keys))


def matched_accuracy_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """Accuracy under the best one-to-one assignment of clusters to classes.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n,)
        Each row's known class, and its cluster.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to count the clustering's noise rows (default: as a cluster), and their label if not -1.
    n_jobs : int, optional
        Threads to use (default: all cores).

    Returns
    -------
    float
        From 0 to 1. Noise, and rows in a group left without a partner, count as errors.

    See Also
    --------
    Contingency.matching : The assignment itself.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.matched_accuracy_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.75
    """
    table = tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs, named=True)
    return matched_accuracy(table).announced()


def purity_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """The share of rows in their cluster's largest class. Clusters may share a class.

    Parameters
    ----------
    labels_true, labels_pred : array-like of shape (n,)
        Each row's known class, and its cluster.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to count the clustering's noise rows (default: as a cluster), and their label if not -1.
    n_jobs : int, optional
        Threads to use (default: all cores).

    Returns
    -------
    float
        From 0 to 1. Splitting a cluster never lowers it.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.purity_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    1.0
    """
    table = tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs)
    return purity(table).announced()
