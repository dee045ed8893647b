"""The exact silhouette: how much nearer each point is to its own cluster than to the next."""

from functools import singledispatch
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.indices.internal.routing import check_geometry
from clusterval.indices.internal.silhouette_result import Silhouette
from clusterval.indices.internal.widths import a_and_b, mean_width, widths_at
from clusterval.indices.parameters import documented
from clusterval.inputs.clustering import Clustering
from clusterval.inputs.noise import Noise, NoisePolicy
from clusterval.inputs.space import Metric
from clusterval.runtime.runner import Runner
from clusterval.statistics.distances.methods import method_for
from clusterval.statistics.geometry import Geometry


def silhouette_notes(clustering: Clustering) -> tuple[str, ...]:
    """The conventions that bear on the silhouettes."""
    if alone := int(clustering.counts[clustering.sizes == 1].sum()):
        return (
            *clustering.notes,
            f"points alone in their cluster have silhouette 0 ({alone:,} here)",
        )
    return clustering.notes


@singledispatch
def silhouette_of(geometry: Geometry) -> Silhouette:
    """The silhouette of every point of a checked clustering."""
    clustering = geometry.clustering
    codes, found = clustering.partition.codes, method_for(geometry)()
    scored_values = widths_at(clustering, found, clustering.scored)
    values = np.full(len(codes), np.nan)
    values[clustering.scored] = scored_values
    a, b = a_and_b(found, codes, clustering.sizes)
    repeats = clustering.counts / clustering.sizes
    if clustering.k > len(repeats):  # A repeated noise singleton is nearest to its own twin.
        twinned = (repeats > 1).take(codes) & (codes >= 0)
        b[twinned], found.neighbor[twinned] = 0, codes[twinned]
    return Silhouette(
        mean_width(clustering, scored_values),
        values,
        a,
        b,
        silhouette_notes(clustering),
        partition=clustering.partition,
        k=clustering.k,
        coverage=clustering.coverage,
        index=clustering.index,
        neighbor_codes=found.neighbor,
        weights=None if clustering.weights is None else clustering.weights.copy(),
    )


@singledispatch
def mean_silhouette(geometry: Geometry) -> float:
    """The exact mean over points."""
    clustering = geometry.clustering
    return mean_width(clustering, widths_at(clustering, method_for(geometry)(), clustering.scored))


@singledispatch
def sampled_mean(geometry: Geometry, sample_size: int, random_state: Any) -> float:
    """The mean over rows drawn without replacement, each measured against all the points."""
    clustering, rows = geometry.clustering, geometry.scored_rows
    if random_state is None or isinstance(random_state, np.random.RandomState):
        # As in scikit-learn, None draws on the state that numpy.random.seed sets.
        random_state = (random_state or np.random).randint(2**31, size=4)
    drawn = np.random.default_rng(random_state).choice(
        int(clustering.total), sample_size, replace=False
    )
    if clustering.weights is not None:
        drawn = clustering.weights[rows].cumsum().searchsorted(drawn, side="right")
    sample, repeats = np.unique(rows[drawn], return_counts=True)
    values = widths_at(clustering, method_for(geometry)(sample), sample)
    return float((values * repeats).sum()) / sample_size


@documented
def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: Metric = "euclidean",
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwds: Any,
) -> Silhouette:
    """The exact silhouette of every point, with a summary of each cluster.

    A point's silhouette is (b - a) / max(a, b), where a is its mean distance to the rest of its
    cluster and b its mean distance to the nearest other. It runs from -1 to 1; larger is better.

    Parameters
    ----------
    {data}
    {metric}
    {noise_rows}
    {sample_weight}
    {n_jobs}
    {progress}
    {options}

    Returns
    -------
    Silhouette

    Examples
    --------
    >>> import clusterval as cv
    >>> result = cv.silhouette([1, 2, 8, 9, 12], ["low", "low", "high", "high", "high"])
    >>> result.values.round(2).tolist()
    [0.88, 0.87, 0.62, 0.73, 0.67]
    >>> result.neighbor.tolist()
    ['high', 'high', 'low', 'low', 'low']
    """
    with Runner(n_jobs, progress) as runner:
        return silhouette_of(
            check_geometry(
                X, labels, runner, Noise(noise, noise_label), sample_weight, metric, kwds
            )
        )


@documented
def silhouette_samples(
    X: Any,
    labels: Any,
    *,
    metric: Metric = "euclidean",
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwds: Any,
) -> NDArray[np.float64]:
    """The exact silhouette of each point.

    Parameters
    ----------
    {data}
    {metric}
    {noise_rows}
    {sample_weight}
    {n_jobs}
    {progress}
    {options}

    Returns
    -------
    ndarray of shape (n,)
        From -1 to 1; 0 for a point alone in its cluster, and NaN for a row that was left out.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.silhouette_samples([0, 1, 5], [0, 0, 1]).round(2).tolist()
    [0.8, 0.75, 0.0]
    """
    with Runner(n_jobs, progress) as runner:
        rule = Noise(noise, noise_label)
        geometry = check_geometry(X, labels, runner, rule, sample_weight, metric, kwds)
        return silhouette_of(geometry).values


@documented
def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Metric = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwds: Any,
) -> float:
    """The mean silhouette, from -1 to 1. Larger is better.

    Parameters
    ----------
    {data}
    {metric}
    sample_size : int, optional
        Average over this many random rows. Each is still measured against all the points, so
        the mean is unbiased. `estimate_silhouette` is more precise, and gives an interval.
    random_state : int, RandomState or Generator, optional
        Draws those rows.
    {noise_rows}
    {sample_weight}
    {n_jobs}
    {progress}
    {options}

    Returns
    -------
    float

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.silhouette_score([[0, 0], [0, 1], [4, 0], [4, 1]], [0, 0, 1, 1]), 4)
    0.7538
    """
    if sample_size is not None and (not isinstance(sample_size, Integral) or sample_size < 1):
        raise ValueError(f"sample_size must be a whole number above 0, not {sample_size!r}")
    with Runner(n_jobs, progress) as runner:
        geometry = check_geometry(
            X, labels, runner, Noise(noise, noise_label), sample_weight, metric, kwds
        )
        if sample_size is None or sample_size >= geometry.clustering.total:
            return mean_silhouette(geometry)
        return sampled_mean(geometry, int(sample_size), random_state)
