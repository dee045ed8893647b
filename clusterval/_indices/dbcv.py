"""Density-based clustering validation (Moulavi, Jaskowiak, Campello, Zimek and Sander 2014)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._backend import prepare
from clusterval._display.result import Result, Section
from clusterval._indices.registry import Score
from clusterval._inputs.entry import entry_point
from clusterval._inputs.noise import Noise
from clusterval._inputs.partition import Partition
from clusterval._runtime.messages import warn
from clusterval._runtime.threads import Runner
from clusterval._stats.clusters import ClusterStatistics
from clusterval._stats.extremes import Density, KernelMetric, cluster_density
from clusterval.exceptions import ConventionWarning, UndefinedScoreError
from clusterval.typing import Floats, Integers, NoisePolicy

COINCIDENT = "DBCV is 0/0 for clusters that are the same repeated point; each of them counts as 0"


def validities(density: Density) -> Floats:
    """Shape (k,): how much sparser the way to another cluster is than any part of the cluster."""
    larger = np.maximum(density.separation, density.sparseness)
    return (density.separation - density.sparseness) / np.where(larger > 0, larger, 1)


@dataclass(frozen=True, eq=False, repr=False)
class DBCV(Result):
    """The density-based validity of a clustering.

    Attributes
    ----------
    score : float
        The sum of `values` times `sizes`, over the number of rows with the noise included.
    values : ndarray of shape (k,)
        Each cluster's validity, from -1 to 1.
    names, sizes : ndarray of shape (k,)
        Each cluster's label and size, in label order. Clusters of one row are noise, and absent.
    coverage : float
        The share of the rows that are not noise. The score cannot exceed it.
    notes : tuple of str
        Conventions that bear on the result.
    """

    _title = "Density-based validity (DBCV)"

    score: float
    values: Floats
    names: NDArray[Any]
    sizes: Integers
    coverage: float
    notes: tuple[str, ...]

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {"cluster": self.names, "size": self.sizes, "validity": self.values}

    def _sections(self) -> list[Section]:
        title = f"DBCV {self.score:.4f} ({self.coverage:.1%} of the rows are in clusters)"
        return [Section(title, self._columns())]


def _validate(statistics: ClusterStatistics, metric: KernelMetric) -> DBCV:
    clustering, data = statistics.clustering, statistics.data
    dimension = data.options.get("dimension") or data.d
    partition, n = _without_singletons(clustering.partition), data.n
    density = cluster_density(metric, partition, dimension, statistics.runner)
    values, sizes = validities(density), partition.sizes
    notes = []
    if n_alone := len(clustering.counts) - len(sizes):
        notes.append(f"clusters of one row count as noise ({n_alone:,} here)")
    if ((density.separation == 0) & (density.sparseness == 0)).any():
        notes.append(COINCIDENT)
    score = math.fsum((values * sizes).tolist()) / n
    return DBCV(score, values, partition.names, sizes, int(sizes.sum()) / n, tuple(notes))


def _without_singletons(partition: Partition) -> Partition:
    alone = partition.sizes == 1
    if alone.any():
        partition = partition.without_rows(alone[partition.codes])
    if len(partition.sizes) < 2:
        raise UndefinedScoreError(
            "labels has only one cluster of 2 or more rows, and DBCV needs two; it counts a "
            "cluster of one row as noise"
        )
    return partition


def dbcv_in_report(statistics: ClusterStatistics) -> Score:
    """The index in a report."""
    result = _validate(statistics, KernelMetric.of(statistics))
    return Score(result.score, COINCIDENT if COINCIDENT in result.notes else None)


@entry_point
def dbcv(
    X: Any,
    labels: Any,
    *,
    metric: str = "sqeuclidean",
    dimension: int | None = None,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> DBCV:
    """DBCV, with the validity of each cluster. It judges by density, and suits any shape.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d)
        The points. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster, or the name of a column of an AnnData's `obs`.
    metric : str
        "sqeuclidean", as in the code of DBCV's authors; or "euclidean", "manhattan", "cosine" or
        "correlation"; or "precomputed" if X holds distances, which are used as they are.
    dimension : int, optional
        With "precomputed", and required then: the number of features behind the distances.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        Noise rows score 0, unless `noise` is "cluster". Give their label if it is not -1.
    use_rep : str, optional
        For an AnnData: "X", "raw", or a key of `obsm` or `layers` (default: "X_pca", or else "X").
    n_jobs, progress : int and bool, optional
        Threads to use (default: all cores), and whether to show a bar (default: after two seconds).

    Returns
    -------
    DBCV

    Examples
    --------
    >>> import clusterval as cv
    >>> result = cv.dbcv([0, 1, 5, 7, 90], [0, 0, 1, 1, -1])
    >>> result.values.tolist(), result.coverage
    ([0.9375, 0.75], 0.8)
    """
    with Runner(n_jobs, progress) as runner:
        rule = Noise(noise or "exclude", noise_label)
        options = {} if dimension is None else {"dimension": dimension}
        statistics = prepare("dbcv", X, labels, runner, rule, None, metric, options)
        result = _validate(statistics, KernelMetric.of(statistics))
    if COINCIDENT in result.notes:
        warn(COINCIDENT, ConventionWarning)
    return result


@entry_point
def dbcv_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "sqeuclidean",
    dimension: int | None = None,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> float:
    """DBCV: whether clusters are denser inside than the space between them. Larger is better.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d)
        The points. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster, or the name of a column of an AnnData's `obs`.
    metric : str
        "sqeuclidean", as in the code of DBCV's authors; or "euclidean", "manhattan", "cosine" or
        "correlation"; or "precomputed" if X holds distances, which are used as they are.
    dimension : int, optional
        With "precomputed", and required then: the number of features behind the distances.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        Noise rows score 0, unless `noise` is "cluster". Give their label if it is not -1.
    use_rep : str, optional
        For an AnnData: "X", "raw", or a key of `obsm` or `layers` (default: "X_pca", or else "X").
    n_jobs, progress : int and bool, optional
        Threads to use (default: all cores), and whether to show a bar (default: after two seconds).

    Returns
    -------
    float
        From -1 to 1, and the same in any row order.

    See Also
    --------
    dbcv : The validity of each cluster.

    References
    ----------
    Moulavi et al. (2014). SIAM International Conference on Data Mining, 839-847.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.dbcv_score([0, 1, 5, 7, 90], [0, 0, 1, 1, -1])
    0.675
    """
    options: dict[str, Any] = {"metric": metric, "dimension": dimension, "noise": noise}
    return dbcv(
        X, labels, **options, noise_label=noise_label, n_jobs=n_jobs, progress=progress
    ).score
