"""Density-based clustering validation (Moulavi, Jaskowiak, Campello, Zimek and Sander 2014)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.indices.parameters import documented
from clusterval.indices.score import Score
from clusterval.inputs.clustering import check_clustering
from clusterval.inputs.noise import Noise, NoisePolicy
from clusterval.inputs.partition import Partition
from clusterval.runtime.extras import require
from clusterval.runtime.notices import ConventionWarning, UndefinedScoreError, warn
from clusterval.runtime.results import jsonable, text_table
from clusterval.runtime.runner import Runner
from clusterval.statistics.extremes.density import Density, cluster_density
from clusterval.statistics.extremes.gauge import SQUARED_FAMILY, Gauge, gauge_for
from clusterval.statistics.geometry import Geometry

COINCIDENT = "DBCV is 0/0 for clusters that are the same repeated point; each of them counts as 0"


@dataclass(frozen=True, eq=False, repr=False)
class DBCV:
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

    score: float
    values: NDArray[np.float64]
    names: NDArray[Any]
    sizes: NDArray[np.int64]
    coverage: float
    notes: tuple[str, ...]

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {"cluster": self.names, "size": self.sizes, "validity": self.values}

    def to_dict(self) -> dict[str, Any]:
        """Every attribute, as strict JSON."""
        return jsonable(vars(self))

    def to_frame(self) -> Any:
        """A pandas frame of each cluster's size and validity."""
        return require("pandas", "frames").DataFrame(self._columns()).set_index("cluster")

    def __repr__(self) -> str:
        heading = f"DBCV {self.score:.4f} ({self.coverage:.1%} of the rows are in clusters)"
        table = text_table(self._columns())
        return "\n".join([heading, table, *(f"Note: {note}" for note in self.notes)])


def validities(density: Density) -> NDArray[np.float64]:
    """By how much the way to another cluster is sparser than any part of the cluster itself."""
    larger = np.maximum(density.separation, density.sparseness)
    return (density.separation - density.sparseness) / np.where(larger > 0, larger, 1)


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


def _validate(geometry: Geometry, gauge: Gauge) -> DBCV:
    clustering = geometry.clustering
    if clustering.weights is not None:
        raise UndefinedScoreError("DBCV takes no sample_weight; repeat the rows instead")
    partition, n = _without_singletons(clustering.partition), clustering.space.n
    density = cluster_density(gauge, partition, geometry.runner)
    values, sizes = validities(density), partition.sizes
    notes = []
    if n_alone := len(clustering.counts) - len(sizes):
        notes.append(f"clusters of one row count as noise ({n_alone:,} here)")
    if ((density.separation == 0) & (density.sparseness == 0)).any():
        notes.append(COINCIDENT)
    score = math.fsum((values * sizes).tolist()) / n
    return DBCV(score, values, partition.names, sizes, int(sizes.sum()) / n, tuple(notes))


def dbcv_of(geometry: Geometry) -> Score:
    """The index in a report, where the default "euclidean" stands for DBCV's own default."""
    result = _validate(geometry, gauge_for(geometry, "DBCV", SQUARED_FAMILY)._replace(rooted=False))
    return Score(result.score, COINCIDENT if COINCIDENT in result.notes else None)


@documented
def dbcv(
    X: Any,
    labels: Any,
    *,
    metric: str = "sqeuclidean",
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> DBCV:
    """DBCV, with the validity of each cluster. It judges by density, and suits any shape.

    Parameters
    ----------
    {data}
    metric : str
        "sqeuclidean", as in the code of DBCV's authors; or "euclidean", "cosine" or "correlation".
    noise : str, optional
        By default noise rows score 0. With "cluster" they are scored as a cluster.
    {noise_label}
    {n_jobs}
    {progress}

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
        geometry = Geometry(check_clustering(X, labels, runner, rule, None, metric), runner)
        result = _validate(geometry, gauge_for(geometry, "DBCV", SQUARED_FAMILY))
    if COINCIDENT in result.notes:
        warn(COINCIDENT, ConventionWarning)
    return result


@documented
def dbcv_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "sqeuclidean",
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> float:
    """DBCV: whether clusters are denser inside than the space between them. Larger is better.

    Parameters
    ----------
    {data}
    metric : str
        "sqeuclidean", as in the code of DBCV's authors; or "euclidean", "cosine" or "correlation".
    noise : str, optional
        By default noise rows score 0. With "cluster" they are scored as a cluster.
    {noise_label}
    {n_jobs}
    {progress}

    Returns
    -------
    float
        From -1 to 1, and the same in any row order.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.dbcv_score([0, 1, 5, 7, 90], [0, 0, 1, 1, -1])
    0.675
    """
    return dbcv(
        X,
        labels,
        metric=metric,
        noise=noise,
        noise_label=noise_label,
        n_jobs=n_jobs,
        progress=progress,
    ).score
