"""The mean silhouette to a stated precision, from a sample of rows scored against all points."""

from dataclasses import dataclass, replace
from typing import Any

from clusterval._backend import Statistics, prepare
from clusterval._display.result import Columns, Result, Section
from clusterval._indices.registry import Score
from clusterval._indices.silhouette import Precision, silhouette_of, silhouette_widths
from clusterval._inputs.entry import entry_point
from clusterval._inputs.noise import Noise
from clusterval._runtime.threads import Runner
from clusterval._stats.sampling import FIRST_ROUND, stratified_mean
from clusterval.typing import Metric, NoisePolicy

# A sampled row shares no pairs, so beyond this share of the rows the exact score is cheaper.
MAX_SAMPLED_SHARE = 0.5
# The most noise rows that an estimate takes as singletons, unless the rows are so few that the
# exact score is quick.
MAX_SINGLETONS, EXACT_ROWS = 4096, 50_000
# What rounding can do to the mean, by the precision of X. Intervals are widened by it.
ROUNDING = {"float32": 1e-6, "float64": 1e-10}


@dataclass(frozen=True, repr=False)
class SilhouetteEstimate(Result):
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

    _title = "Estimate of the silhouette"

    score: float
    low: float
    high: float
    confidence: float
    n_scored: int
    exact: bool
    notes: tuple[str, ...] = ()

    def _columns(self) -> Columns:
        return {name: [value] for name, value in self._fields().items() if name != "notes"}

    def _sections(self) -> list[Section]:
        interval = f"{self.confidence * 100:g}% interval {self.low:.6f} to {self.high:.6f}"
        how = "exact" if self.exact else f"{interval}, checked on {self.n_scored:,} rows"
        return [Section(f"Silhouette {self.score:.6f} ({how})")]


def estimate_of(statistics: Statistics, precision: Precision) -> SilhouetteEstimate:
    """The mean of a cheap, rough silhouette of every row, plus the mean error in a sample."""
    tol, confidence, generator = precision.tol, precision.confidence, precision.generator(1)
    rows = statistics.population(silhouette_widths)
    n, notes = int(statistics.clustering.partition.sizes.sum()), statistics.clustering.notes
    rounding = ROUNDING["float32" if rows.is_single else "float64"]
    max_draws = min(n * MAX_SAMPLED_SHARE, rows.max_draws)
    if max_draws > FIRST_ROUND and (target := tol - 2 * rounding) > 0:
        sizes, rough_mean = rows.stratify(int(min(1 / tol, n)), generator)
        error = stratified_mean(
            sizes, rows.errors_at, target, confidence, max_draws, generator, rows.largest_error
        )
        if error:
            score, reach = min(max(rough_mean + error.mean, -1), 1), error.half_width + rounding
            low, high = max(score - reach, -1), min(score + reach, 1)
            return SilhouetteEstimate(score, low, high, confidence, rows.n_scored, False, notes)
    score = statistics.mean_score(silhouette_widths)
    return SilhouetteEstimate(score, score, score, confidence, n, True, notes)


def estimate_in_report(statistics: Statistics, precision: Precision) -> Score:
    """Each point's value to the tolerance, and an interval for the exact mean that holds theirs."""
    points = silhouette_of(statistics, precision)
    score, n = points.score, int(statistics.clustering.partition.sizes.sum())
    estimate = SilhouetteEstimate(
        score, score, score, precision.confidence, n, True, statistics.clustering.notes
    )
    if not points.exact:
        # Half of the width is left for the mean error of the points.
        found = estimate_of(
            statistics, Precision(precision.tol / 2, precision.confidence, precision.generator(1))
        )
        estimate = replace(
            found, score=score, low=min(found.low, score), high=max(found.high, score), exact=False
        )
    return Score(score, parts={"silhouette": points, "estimate": estimate})


@entry_point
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
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwds: Any,
) -> SilhouetteEstimate:
    """The mean silhouette to within `tol`, in time that grows only linearly with n.

    Rows are sampled, and each is measured against all the points, until the confidence interval
    is narrow enough. Where sampling would cost more than the exact score, that is returned.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d)
        The points. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster, or the name of a column of an AnnData's `obs`.
    tol, confidence : float
        The largest half-width of the interval, and how often it should hold the exact value.
    rng : int or numpy.random.Generator, optional
        Seeds the choice of rows.
    metric : str or callable
        A name such as "cosine", a function of two rows, or "precomputed" if X holds distances.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        How to score noise rows, which you must say if there are any, and their label if not -1.
    sample_weight : array-like of shape (n,), optional
        Whole counts. The result is that of repeating each row so many times.
    use_rep : str, optional
        For an AnnData: "X", "raw", or a key of `obsm` or `layers` (default: "X_pca", or else "X").
    n_jobs, progress : int and bool, optional
        Threads to use (default: all cores), and whether to show a bar (default: after two seconds).
    **kwds
        Options of the distance, such as `p` for "minkowski".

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
    precision = Precision(tol, confidence, rng)
    with Runner(n_jobs, progress) as runner:
        rule = Noise(noise, noise_label)
        statistics = prepare("silhouette", X, labels, runner, rule, sample_weight, metric, kwds)
        partition = statistics.clustering.partition
        n_noise = len(partition.sizes) - int(partition.is_cluster.sum())
        if n_noise > MAX_SINGLETONS and partition.sizes.sum() > EXACT_ROWS:
            raise ValueError(
                f"noise='singletons' makes {n_noise:,} clusters of one row (the limit is "
                f"{MAX_SINGLETONS:,}). Each row has to meet them all, so an estimate would save "
                "little. Pass noise='exclude', or use silhouette_score for the exact value"
            )
        return estimate_of(statistics, precision)
