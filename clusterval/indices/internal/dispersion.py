"""Sums of squares within and between clusters, and their ratio (Calinski and Harabasz 1974)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.indices.internal.routing import check_geometry
from clusterval.indices.parameters import documented
from clusterval.indices.score import Score
from clusterval.inputs.noise import Noise, NoisePolicy
from clusterval.runtime.extras import require
from clusterval.runtime.results import cell_text, jsonable, text_table
from clusterval.runtime.runner import Runner
from clusterval.statistics.geometry import Geometry
from clusterval.statistics.moments import Moments


def calinski_harabasz(moments: Moments, k: int) -> Score:
    """The variance between clusters over the variance within them."""
    between, within = moments.scaled_between, moments.scaled_within
    n = float(moments.counts.sum())
    if within > 0:
        return Score((between / (k - 1)) / (within / (n - k)))
    if between > 0:
        return Score(math.inf)
    return Score(math.nan, "Calinski-Harabasz is 0/0, since all the points coincide; it is NaN")


def calinski_harabasz_of(geometry: Geometry) -> Score:
    """The index of a checked clustering."""
    return calinski_harabasz(geometry.moments(), geometry.clustering.k)


@dataclass(frozen=True, eq=False, repr=False)
class Dispersion:
    """How the total sum of squares divides.

    Attributes
    ----------
    within : float
        W, the sum of squared distances from points to their centroids.
    between : float
        B, the sum over points of the squared distance from their centroid to the overall mean.
    centroids : ndarray of shape (k, d)
    sizes, names : ndarray of shape (k,)
        Each cluster's size and label, in label order.
    notes : tuple of str
        Conventions that bear on the result.
    """

    within: float
    between: float
    centroids: NDArray[np.float64]
    sizes: NDArray[np.int64]
    names: NDArray[Any]
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Every attribute, as strict JSON."""
        return jsonable(vars(self))

    def to_frame(self) -> Any:
        """A pandas frame of each cluster's size and centroid."""
        frame = require("pandas", "frames").DataFrame(self.centroids, index=self.names)
        frame.insert(0, "size", self.sizes)
        return frame.rename_axis("cluster")

    def __repr__(self) -> str:
        heading = f"Dispersion: within {cell_text(self.within)}, between {cell_text(self.between)}"
        table = text_table({"cluster": self.names, "size": self.sizes})
        return "\n".join([heading, table, *(f"Note: {note}" for note in self.notes)])


@documented
def dispersion(
    X: Any,
    labels: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Dispersion:
    """The sums of squares within and between clusters, and the centroids.

    Parameters
    ----------
    {data}
    {noise_rows}
    {sample_weight}
    {n_jobs}
    {progress}

    Returns
    -------
    Dispersion

    Examples
    --------
    >>> import clusterval as cv
    >>> result = cv.dispersion([0, 2, 10, 12], [0, 0, 1, 1])
    >>> result.within, result.between, result.centroids.tolist()
    (4.0, 100.0, [[1.0], [11.0]])
    """
    with Runner(n_jobs, progress) as runner:
        geometry = check_geometry(X, labels, runner, Noise(noise, noise_label), sample_weight)
        clustering, moments = geometry.clustering, geometry.moments()
    sizes, names = moments.counts.astype(np.int64), clustering.partition.names
    return Dispersion(
        moments.within, moments.between, moments.centroids, sizes, names, clustering.notes
    )


@documented
def calinski_harabasz_score(
    X: Any,
    labels: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> float:
    """The Calinski-Harabasz index, (B / (k - 1)) / (W / (n - k)). Larger is better.

    Parameters
    ----------
    {data}
    {noise_rows}
    {sample_weight}
    {n_jobs}
    {progress}

    Returns
    -------
    float
        From 0 up. It is inf if every cluster is one repeated point, and NaN with a
        `ConventionWarning` if they are all the same point.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.calinski_harabasz_score([0, 2, 10, 12], [0, 0, 1, 1])
    50.0
    """
    with Runner(n_jobs, progress) as runner:
        geometry = check_geometry(X, labels, runner, Noise(noise, noise_label), sample_weight)
        return calinski_harabasz_of(geometry).announced()
