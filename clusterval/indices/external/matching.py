"""Indices that pair clusters with classes, and the pairings themselves."""

from collections import Counter
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.indices.score import Score
from clusterval.runtime.extras import require
from clusterval.runtime.results import jsonable, text_table
from clusterval.statistics.assignment import best_assignment
from clusterval.statistics.contingency import CountTable

RULE = "one-to-one, covering the most rows; groups that share no row are never paired, nor is noise"


@dataclass(frozen=True, repr=False)
class Matching:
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

    accuracy: float
    mapping: dict[Any, Any]
    recall: dict[Any, float]
    precision: dict[Any, float]
    unmatched_classes: list[Any]
    unmatched_clusters: list[Any]
    rule: str = RULE

    def __repr__(self) -> str:
        return (
            f"Matching: accuracy {self.accuracy:.4f}; unmatched classes: "
            f"{len(self.unmatched_classes):,}, clusters: {len(self.unmatched_clusters):,}\n"
            f"rule: {self.rule}\n{_printed(self._columns('-'))}"
        )

    def to_dict(self) -> dict[str, Any]:
        """The matching as strict JSON values, with one record for each class."""
        columns = self._columns(None)
        records = [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
        return jsonable(
            {f.name: getattr(self, f.name) for f in fields(self)} | {"classes": records}
        )

    def to_frame(self) -> Any:
        """A pandas DataFrame with each class's cluster, recall and precision."""
        pandas, columns = require("pandas", "frames"), self._columns(None)
        columns["cluster"] = pandas.Series(columns["cluster"], dtype=object)
        return pandas.DataFrame(columns).set_index("class")

    def _columns(self, unmatched: Any) -> dict[str, list[Any]]:
        clusters = {name: cluster for cluster, name in self.mapping.items()}
        return {
            "class": list(self.recall),
            "cluster": [clusters.get(name, unmatched) for name in self.recall],
            "recall": list(self.recall.values()),
            "precision": list(self.precision.values()),
        }


@dataclass(frozen=True, eq=False, repr=False)
class BestClusters:
    """For each class, the cluster most like it. Several classes may name the same cluster.

    Attributes
    ----------
    classes, clusters : ndarray
        Each class, and the cluster with which it has the highest Jaccard index. Of equally good
        clusters, the first in label order.
    jaccard : ndarray
        The rows in both, over the rows in either.
    shared : ndarray
        The number of rows in both.
    """

    classes: NDArray[Any]
    clusters: NDArray[Any]
    jaccard: NDArray[np.float64]
    shared: NDArray[Any]

    def __repr__(self) -> str:

        return f"Best cluster of each class\n{_printed(self._columns())}"

    def to_dict(self) -> dict[str, Any]:
        """The four arrays as strict JSON values."""
        return jsonable(vars(self))

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each class."""
        return require("pandas", "frames").DataFrame(self._columns()).set_index("class")

    def _columns(self) -> dict[str, NDArray[Any]]:
        titles = "class", "cluster", "jaccard", "shared"
        return dict(zip(titles, vars(self).values(), strict=True))


def matched_accuracy(table: CountTable) -> Score:
    """The share of rows covered by the best one-to-one assignment."""
    return Score(int(table.counts[best_assignment(table)].sum()) / table.n)


def purity(table: CountTable) -> Score:
    """The share of rows that are in their cluster's largest class."""
    largest = np.zeros_like(table.cluster_sizes)
    np.maximum.at(largest, table.columns, table.counts)
    return Score(int(largest.sum()) / table.n)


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


def _printed(columns: dict[str, Any]) -> str:
    """Clusters are names, so they are not rounded like the figures beside them."""
    return text_table(columns | {"cluster": [str(name) for name in columns["cluster"]]})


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
