"""The mean silhouette to a stated precision, from a sample of rows scored against all points.

The rough silhouette is known for every row, so only its error has to be sampled.
"""

import math
from dataclasses import dataclass
from functools import singledispatch
from numbers import Real
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from clusterval.indices.internal.rough import CELLS, Strata, cells_of, largest_error, rough_widths
from clusterval.indices.internal.routing import check_geometry
from clusterval.indices.internal.widths import mean_width, widths_at
from clusterval.indices.parameters import documented
from clusterval.inputs.noise import Noise, NoisePolicy
from clusterval.inputs.partition import Partition
from clusterval.inputs.space import Metric
from clusterval.inputs.weights import cluster_counts
from clusterval.runtime.results import jsonable
from clusterval.runtime.runner import Runner
from clusterval.statistics.distances.methods import method_for
from clusterval.statistics.geometry import Geometry
from clusterval.statistics.groups import group_rows
from clusterval.statistics.sampling import FIRST_ROUND, stratified_mean

# A sampled row shares no pairs, so beyond this share of the rows the exact score is cheaper.
MAX_SAMPLED_SHARE = 0.5
# What rounding can do to the mean, by the precision of X. Intervals are widened by it.
ROUNDING = {"float32": 1e-6, "float64": 1e-10}


@dataclass(frozen=True, repr=False)
class SilhouetteEstimate:
    """The mean silhouette, with a confidence interval for its exact value.

    Attributes
    ----------
    score, low, high : float
        The estimate and the ends of its interval. They are equal if every row was scored.
    confidence : float
        How often such an interval holds the exact value.
    n_scored : int
        The rows that were measured against all the points.
    exact : bool
        Whether that was every row.
    notes : tuple of str
        Conventions that bear on the result.
    """

    score: float
    low: float
    high: float
    confidence: float
    n_scored: int
    exact: bool
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Every attribute, as strict JSON."""
        return jsonable(vars(self))

    def __repr__(self) -> str:
        interval = f"{self.confidence * 100:g}% interval {self.low:.6f} to {self.high:.6f}"
        how = f"{'exact' if self.exact else interval}, from {self.n_scored:,} rows"
        return "\n".join(
            [f"Silhouette {self.score:.6f} ({how})", *map("Note: {}".format, self.notes)]
        )


def check_precision(tol: float, confidence: float) -> None:
    """Refuse a tolerance or a confidence that cannot be had."""
    if not isinstance(tol, Real) or not float(tol) > 0:
        raise ValueError(f"tol must be a number above 0, not {tol!r}")
    if not isinstance(confidence, Real) or not 0 < float(confidence) < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.95, not {confidence!r}")


class Population(Protocol):
    """The rows whose mean silhouette is wanted."""

    is_single: bool
    """Whether X is stored in float32."""
    largest_error: float
    """After `stratify`: no row's silhouette is further than this from its rough one."""
    max_draws: float
    """The most rows worth sampling; 0 if the exact score needs no pairs."""
    n_scored: int

    def exact_mean(self) -> float:
        """Score every row."""

    def stratify(self, n_draws: int) -> tuple[NDArray[np.int64], float]:
        """Number the rows stratum by stratum. Return the strata's sizes and the rough mean.

        `n_draws` is about how many rows will be sampled.
        """

    def errors_at(self, ranks: NDArray[np.int64]) -> NDArray[np.float64]:
        """The silhouettes, less the rough ones, of the rows with these numbers."""


@singledispatch
def population_of(geometry: Geometry) -> Population:
    """Prepare to sample a checked clustering."""
    return _Rows(geometry)


def estimate_of(
    geometry: Geometry, tol: float, confidence: float = 0.95, rng: Any = None
) -> SilhouetteEstimate:
    """Estimate the mean silhouette of a checked clustering."""
    check_precision(tol, confidence)
    generator, rows = np.random.default_rng(rng), population_of(geometry)
    n, notes = int(geometry.clustering.partition.sizes.sum()), geometry.clustering.notes
    rounding = ROUNDING["float32" if rows.is_single else "float64"]
    max_draws = min(n * MAX_SAMPLED_SHARE, rows.max_draws)
    if max_draws > FIRST_ROUND and tol > 2 * rounding:
        sizes, rough_mean = rows.stratify(int(min(1 / tol, n)))
        if error := stratified_mean(
            sizes,
            rows.errors_at,
            tol - 2 * rounding,
            confidence,
            max_draws,
            generator,
            rows.largest_error,
        ):
            score, reach = min(max(rough_mean + error.mean, -1), 1), error.half_width + rounding
            low, high = max(score - reach, -1), min(score + reach, 1)
            return SilhouetteEstimate(score, low, high, confidence, rows.n_scored, False, notes)
    score = rows.exact_mean()
    return SilhouetteEstimate(score, score, score, confidence, n, True, notes)


class _Rows:
    """A `Population` in memory. Each row counts as often as its weight says."""

    def __init__(self, geometry: Geometry) -> None:
        self._geometry, self._method = geometry, method_for(geometry)
        space = geometry.clustering.space
        self.is_single: bool = space.values.dtype.itemsize <= 4
        self.largest_error = math.inf
        self.max_draws = math.inf if self._method.needs_pairs else 0
        self.n_scored = 0

    def exact_mean(self) -> float:
        clustering = self._geometry.clustering
        return mean_width(clustering, widths_at(clustering, self._method(), clustering.scored))

    def stratify(self, n_draws: int) -> tuple[NDArray[np.int64], float]:
        geometry = self._geometry
        clustering, runner = geometry.clustering, geometry.runner
        codes, weights = clustering.partition.codes, clustering.weights
        space = clustering.space
        if space.kind == "dense":
            # With skews, since the bounds will ask for them.
            moments = geometry.moments(skews=True)
            rough, neighbors = rough_widths(
                geometry.points, codes, moments, clustering.sizes, runner
            )
            if space.metric == "euclidean" and not space.options:
                bounds = geometry.bounds
                bounds.tighten(geometry.points, weights, geometry.members, n_draws, runner)
                self.largest_error = largest_error(bounds)
        else:
            rough, neighbors = np.zeros(len(codes)), codes.astype(np.int64)
        cells = cells_of(rough)
        strata = Strata(
            clustering.sizes, np.bincount(cells[clustering.scored], minlength=CELLS + 1)
        )
        numbers = strata.of(codes, neighbors, cells)
        sizes = np.bincount(numbers[clustering.scored], minlength=strata.count)
        partition = Partition(numbers, np.arange(strata.count), sizes)
        self._rows = group_rows(partition, runner).rows
        self._cumulative = None if weights is None else weights[self._rows].cumsum()
        self._rough = rough
        totals = cluster_counts(partition, weights).astype(np.int64)
        return totals, mean_width(clustering, rough[clustering.scored])

    def errors_at(self, ranks: NDArray[np.int64]) -> NDArray[np.float64]:
        if self._cumulative is not None:
            ranks = self._cumulative.searchsorted(ranks, side="right")
        rows, repeats = np.unique(self._rows[ranks], return_inverse=True)
        self.n_scored += len(rows)
        values = widths_at(self._geometry.clustering, self._method(rows), rows)
        return (values - self._rough[rows])[repeats]


@documented
def estimate_silhouette(
    X: Any,
    labels: Any,
    *,
    tol: float = 1e-3,
    confidence: float = 0.95,
    rng: Any = None,
    metric: Metric = "euclidean",
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwds: Any,
) -> SilhouetteEstimate:
    """The mean silhouette to within `tol`, in time that grows only linearly with n.

    Rows are sampled, and each is measured against all the points, until the confidence interval
    is narrow enough. Where sampling would cost more than the exact score, that is returned.

    Parameters
    ----------
    {data}
    tol : float
        The largest half-width of the interval.
    confidence : float
        How often the interval should hold the exact value.
    rng : optional
        Anything that `numpy.random.default_rng` takes.
    {metric}
    {noise_rows}
    {sample_weight}
    {n_jobs}
    {progress}
    {options}

    Returns
    -------
    SilhouetteEstimate

    Examples
    --------
    >>> import numpy as np
    >>> import clusterval as cv
    >>> labels = np.arange(50_000) % 2
    >>> X = np.random.default_rng(0).normal(size=(50_000, 4)) + 4 * labels[:, None]
    >>> estimate = cv.estimate_silhouette(X, labels, tol=1e-3, rng=0)
    >>> round(estimate.score, 2), estimate.high - estimate.low <= 2e-3, estimate.exact
    (0.68, True, False)
    """
    check_precision(tol, confidence)
    with Runner(n_jobs, progress) as runner:
        geometry = check_geometry(
            X, labels, runner, Noise(noise, noise_label), sample_weight, metric, kwds
        )
        return estimate_of(geometry, tol, confidence, rng)
