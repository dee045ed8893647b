"""The silhouette (Rousseeuw 1987): how much nearer a point is to its own cluster than to the next.

The formula is here. The mean distances that it reads come from `_stats/distances`.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._backend import Statistics, prepare
from clusterval._display.result import Columns, Result, Section, jsonable
from clusterval._indices.registry import Score
from clusterval._inputs.entry import entry_point
from clusterval._inputs.noise import Noise
from clusterval._runtime.messages import generator_of
from clusterval._runtime.threads import Runner
from clusterval._stats.distances.means import MeanDistances
from clusterval._stats.row_scores import RowScores, without_self
from clusterval._stats.sampling import CHECKED_ROWS, scores_within
from clusterval.typing import Codes, Floats, Integers, Metric, NoisePolicy

# Rows at a time, so that the temporaries stay in the cache.
CHUNK = 1 << 13


def silhouette_widths(means: MeanDistances, codes: Codes, sizes: Floats) -> Floats:
    """Shape (n,): each row's (b - a) / max(a, b); 0 if it is alone in its cluster, or if a = b.

    a is its mean distance to the rest of its cluster, and b that to the nearest other cluster.
    `codes`, of shape (n,), has each row's cluster, and `sizes`, (k,), each cluster's rows.
    """
    widths, factors = np.zeros(len(codes)), without_self(sizes)
    for start in range(0, len(codes), CHUNK):
        rows = slice(start, start + CHUNK)
        factor = factors.take(codes[rows])
        a, b = means.own[rows] * factor, means.nearest[rows]
        difference, larger = b - a, np.maximum(a, b)
        defined = (factor > 1) & (np.abs(difference) > means.tie * larger)
        np.divide(difference, larger, out=widths[rows], where=defined)
    return widths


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

    _title = "Silhouette by cluster"

    names: NDArray[Any]
    sizes: Integers
    mean: Floats
    lower_quartile: Floats
    median: Floats
    upper_quartile: Floats
    share_negative: Floats

    def columns(self) -> Columns:
        """The summary as a dict of columns."""
        summaries = {field.name: getattr(self, field.name) for field in fields(self)[2:]}
        return {"cluster": self.names, "size": self.sizes, **summaries}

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
        The position of its own cluster in `clusters`, or -1 if it was left out.
    clusters : ClusterSilhouettes
        Each cluster's name, size, mean, quartiles and share of negative values.
    exact, error : bool and float
        Whether every pair that matters was measured. If not, the error measured on rows that were
        also scored exactly: at most `tol`, and above that of 99% of the points.
    coverage : float
        The share of the rows that are not left out as noise.
    notes : tuple of str
        Conventions that bear on the result.
    """

    _title = "Silhouette"

    score: float
    exact: bool
    error: float
    coverage: float
    notes: tuple[str, ...]
    _rows: RowScores
    _names: NDArray[Any]
    _k: int

    @property
    def values(self) -> Floats:
        """Each point's silhouette."""
        return self._per_row("values")

    @property
    def a(self) -> Floats:
        """Each point's mean distance to the rest of its cluster."""
        return self._per_row("a")

    @property
    def b(self) -> Floats:
        """Each point's mean distance to the nearest other cluster."""
        return self._per_row("b")

    @property
    def codes(self) -> Codes:
        """The position of each point's cluster in `clusters`."""
        return self._per_row("codes")

    @cached_property
    def neighbor(self) -> NDArray[Any]:
        """The label of each point's nearest other cluster."""
        return self._per_row("neighbor")()

    def _per_row(self, name: str) -> Any:
        self._rows.check_joinable(f"the silhouette's .{name}")
        return getattr(self._rows, name)

    @property
    def macro_score(self) -> float:
        """The mean of the clusters' means, in which a small cluster counts like a large one."""
        return float(self._rows.cluster_means().sum()) / self._k

    @cached_property
    def clusters(self) -> ClusterSilhouettes:
        """The summary of each cluster."""
        return ClusterSilhouettes(self._names, *self._rows.summary())

    def to_dict(self) -> dict[str, Any]:
        """The scores, the per-cluster summary and the notes, as strict JSON."""
        scores = {
            "score": self.score,
            "macro_score": self.macro_score,
            "coverage": self.coverage,
            "exact": self.exact,
            "error": self.error,
        }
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


class Precision:
    """The arguments `tol=`, `confidence=` and `rng=` of one call, checked."""

    def __init__(self, tol: float, confidence: float = 0.95, rng: Any = None) -> None:
        if not isinstance(tol, Real) or isinstance(tol, bool) or not float(tol) > 0:
            raise ValueError(f"tol must be a number above 0, not {tol!r}")
        if not isinstance(confidence, Real) or not 0 < float(confidence) < 1:
            raise ValueError(
                f"confidence must be between 0 and 1, such as 0.95, not {confidence!r}"
            )
        self.tol: float = float(tol)
        self.confidence: float = float(confidence)
        self._seed: int = int(generator_of(rng).integers(2**63))

    def generator(self, stream: int) -> np.random.Generator:
        """The same draws each time, so that equal labelings in one call get equal scores."""
        return np.random.default_rng([self._seed, stream])


def silhouette_of(statistics: Statistics, precision: Precision | None = None) -> Silhouette:
    """The silhouette of every point of a checked clustering: exact, or to a tolerance."""
    clustering, found = statistics.clustering, None
    if precision is not None:
        population = statistics.population(silhouette_widths)
        found = scores_within(population, clustering, precision.tol, precision.generator(0))
    rows, error = found or (statistics.score_rows(silhouette_widths), 0.0)
    notes = clustering.notes
    if found:
        notes += (
            f"the silhouettes are approximate; of {CHECKED_ROWS:,} rows that were also scored "
            f"exactly, all but one were within {error:.2g}",
        )
    if alone := int(clustering.counts[clustering.sizes == 1].sum()):
        notes += (f"points alone in their cluster have silhouette 0 ({alone:,} here)",)
    names, k = clustering.partition.names, clustering.k
    return Silhouette(rows.mean, not found, error, clustering.coverage, notes, rows, names, k)


def silhouette_in_report(statistics: Statistics) -> Score:
    """The mean, with the values of the points for the report to keep."""
    result = silhouette_of(statistics)
    return Score(result.score, parts={"silhouette": result})


@entry_point
def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: Metric = "euclidean",
    tol: float | None = None,
    rng: Any = None,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwds: Any,
) -> Silhouette:
    """The silhouette of every point, with a summary of each cluster.

    A point's silhouette is (b - a) / max(a, b), where a is its mean distance to the rest of its
    cluster and b its mean distance to the nearest other. It runs from -1 to 1; larger is better.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d)
        The points. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster, or the name of a column of an AnnData's `obs`.
    metric : str or callable
        A name such as "cosine", a function of two rows, or "precomputed" if X holds distances.
    tol : float, optional
        Take time in proportion to n, for values of which 99% are within this of the exact ones.
    rng : int or numpy.random.Generator, optional
        Seeds the choice of rows.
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
    Silhouette

    References
    ----------
    Rousseeuw (1987). Journal of Computational and Applied Mathematics 20, 53-65.

    Examples
    --------
    >>> import clusterval as cv
    >>> result = cv.silhouette([1, 2, 8, 9, 12], ["low", "low", "high", "high", "high"])
    >>> result.values.round(2).tolist()
    [0.88, 0.87, 0.62, 0.73, 0.67]
    >>> result.neighbor.tolist()
    ['high', 'high', 'low', 'low', 'low']
    """
    precision = None if tol is None else Precision(tol, rng=rng)
    with Runner(n_jobs, progress) as runner:
        rule = Noise(noise, noise_label)
        statistics = prepare("silhouette", X, labels, runner, rule, sample_weight, metric, kwds)
        return silhouette_of(statistics, precision)


@entry_point
def silhouette_samples(
    X: Any,
    labels: Any,
    *,
    metric: Metric = "euclidean",
    tol: float | None = None,
    rng: Any = None,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwds: Any,
) -> Floats:
    """The silhouette of each point.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d)
        The points. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster, or the name of a column of an AnnData's `obs`.
    metric : str or callable
        A name such as "cosine", a function of two rows, or "precomputed" if X holds distances.
    tol : float, optional
        Take time in proportion to n, for values of which 99% are within this of the exact ones.
    rng : int or numpy.random.Generator, optional
        Seeds the choice of rows.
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
    ndarray of shape (n,)
        From -1 to 1; 0 for a point alone in its cluster, and NaN for a row that was left out.

    See Also
    --------
    silhouette : These values, with each point's nearest cluster and a summary of each cluster.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.silhouette_samples([0, 1, 5], [0, 0, 1]).round(2).tolist()
    [0.8, 0.75, 0.0]
    """
    precision = None if tol is None else Precision(tol, rng=rng)
    with Runner(n_jobs, progress) as runner:
        rule = Noise(noise, noise_label)
        statistics = prepare("silhouette", X, labels, runner, rule, sample_weight, metric, kwds)
        return silhouette_of(statistics, precision).values


@entry_point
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
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **kwds: Any,
) -> float:
    """The mean silhouette: how much nearer points are to their own cluster than to the next.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d)
        The points. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster, or the name of a column of an AnnData's `obs`.
    metric : str or callable
        A name such as "cosine", a function of two rows, or "precomputed" if X holds distances.
    sample_size : int, optional
        Average over this many random rows. They are scored against all points, so with no bias.
    random_state : int, RandomState or Generator, optional
        Seeds the choice of those rows.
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
    float
        From -1 to 1. Larger is better.

    See Also
    --------
    silhouette : Each point's value, and the formula.
    estimate_silhouette : The mean to a stated precision, for when the exact one takes too long.

    References
    ----------
    Rousseeuw (1987). Journal of Computational and Applied Mathematics 20, 53-65.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.silhouette_score([[0, 0], [0, 1], [4, 0], [4, 1]], [0, 0, 1, 1]), 4)
    0.7538
    """
    if sample_size is not None and (not isinstance(sample_size, Integral) or sample_size < 1):
        raise ValueError(f"sample_size must be a whole number above 0, not {sample_size!r}")
    with Runner(n_jobs, progress) as runner:
        rule = Noise(noise, noise_label)
        statistics = prepare("silhouette", X, labels, runner, rule, sample_weight, metric, kwds)
        if sample_size is None or sample_size >= statistics.clustering.total:
            return statistics.mean_score(silhouette_widths)
        if random_state is None or isinstance(random_state, np.random.RandomState):
            # As in scikit-learn, None draws on the state that numpy.random.seed sets.
            random_state = (random_state or np.random).randint(2**31, size=4)
        n, rng = int(statistics.clustering.total), np.random.default_rng(random_state)
        return statistics.mean_score(silhouette_widths, rng.choice(n, sample_size, replace=False))
