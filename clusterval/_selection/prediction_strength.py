"""The prediction strength of Tibshirani and Walther (2005)."""

import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._display.result import Columns, Result, Section
from clusterval._indices.contingency import Contingency
from clusterval._inputs.entry import entry_point
from clusterval._inputs.labels import encode_labels
from clusterval._inputs.noise import Noise
from clusterval._inputs.partition import Partition
from clusterval._inputs.points import check_points
from clusterval._runtime.messages import counted, generator_of
from clusterval._runtime.threads import Runner, one_thread
from clusterval._selection.clusterer import Clusterer, blamed_on, draw_seed, sample_size
from clusterval._selection.ks import DEFAULT_LARGEST_K, check_ks, edge_notes, n_clusters
from clusterval._selection.parallel_fits import ParallelFits, check_count, child_seeds
from clusterval._selection.space import Rows, Space
from clusterval._stats.moments import cluster_moments
from clusterval.typing import Floats, Integers


@dataclass(frozen=True, eq=False, repr=False)
class PredictionStrength(Result):
    """How well the clusters of half of the rows predict those of the other half, at each k.

    Attributes
    ----------
    ks, strength : ndarray of shape (len(ks),)
        Each k, and its mean prediction strength. That of k = 1 is 1.
    sd : ndarray of shape (len(ks),)
        The standard deviation over splits.
    best_k : int
        The largest k whose strength reaches `cutoff`, or 1 if none does.
    cutoff : float
    n_splits : int
    notes : tuple of str
    """

    _title = "Prediction strength"

    ks: Integers
    strength: Floats
    sd: Floats
    best_k: int
    cutoff: float
    n_splits: int
    notes: tuple[str, ...]

    def plot(self, ax: Any = None) -> Any:
        """Draw the strength against k, with the cutoff. Return the figure."""
        from clusterval._display.score_plots import plot_strength

        return plot_strength(self, ax)

    def _columns(self) -> Columns:
        return {"k": self.ks, "strength": self.strength, "sd": self.sd}

    def _sections(self) -> list[Section]:
        headline = (
            f"Prediction strength: k = {self.best_k} at a cutoff of {self.cutoff:g}; "
            f"{counted(self.n_splits, 'split')}"
        )
        return [Section(headline, self._columns())]


@entry_point
def prediction_strength(
    X: Any,
    clusterer: Any = None,
    ks: Any = None,
    *,
    n_splits: int = 50,
    cutoff: float = 0.8,
    rng: Any = None,
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> PredictionStrength:
    """Find the largest k at which one half of the data predicts the clusters of the other.

    Both halves are clustered, and each is also assigned to the other's clusters: by `predict`
    if the clusterer has it, or else to the nearest centroid. The strength is the share of a
    cluster's pairs that this keeps together, in the worst cluster.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d)
        The points, or whatever a pipeline takes.
    clusterer : estimator or callable, optional
        An estimator with `n_clusters` or `n_components`, a pipeline that ends in one, or a
        function ``f(X, k)`` that returns labels. By default, k-means with 10 starts.
    ks : iterable of int, optional
        The numbers of clusters to try. By default 1 to 10.
    n_splits : int
        The number of random splits into halves, shared by all k.
    cutoff : float
        The strength that `best_k` must reach.
    rng : int or numpy.random.Generator, optional
        Seeds every draw, and each `random_state` of the estimator that is None.
    use_rep : str, optional
        For an AnnData: "X", "raw", or a key of `obsm` or `layers` (default: "X_pca", or else "X").
    n_jobs, progress : int and bool, optional
        Parallel fits (default: one a core), and whether to show a bar (default: after two seconds).

    Returns
    -------
    PredictionStrength

    References
    ----------
    Tibshirani and Walther (2005). Journal of Computational and Graphical Statistics 14, 511-528.

    Examples
    --------
    >>> import numpy as np
    >>> from clusterval import prediction_strength
    >>> X = np.random.default_rng(0).normal(size=(90, 3)) + 12 * np.eye(3).repeat(30, axis=0)
    >>> prediction_strength(X, ks=range(1, 6), n_splits=5, rng=0).best_k
    3
    """
    n_splits = check_count(n_splits, "n_splits")
    if not 0 < cutoff <= 1:
        raise ValueError(f"cutoff must be above 0 and at most 1, not {cutoff!r}")
    clusterer, rng = Clusterer.of(clusterer, k_varies=True), generator_of(rng)
    with ParallelFits(n_jobs, progress) as parallel, parallel.runner() as runner:
        rows = Rows.of(X, clusterer)
        # With under two rows a cluster, few pairs are left to split, and noise scores well.
        ks = check_ks(ks, rows.n // 2, "rows in half of X", min(DEFAULT_LARGEST_K, rows.n // 4))
        parallel.progress.expect(n_splits)
        features = None
        if rows.is_pairs or not hasattr(clusterer.template, "predict"):
            features = Space(X, clusterer, draw_seed(rng), runner).features.points.values
        task = partial(_split_strengths, rows, features, clusterer, ks)
        by_split = np.array(list(parallel.map(task, child_seeds(rng, n_splits))))
    strength = by_split.mean(axis=0)
    best_k = max((k for k, mean in zip(ks, strength, strict=True) if mean >= cutoff), default=1)
    notes = edge_notes({"prediction strength": best_k}, ks)
    if best_k == 1:
        untried = f", but none below {ks[0]} was tried" * (ks[0] > 2)
        notes.append(f"No k above 1 reaches the cutoff{untried}.")
    return PredictionStrength(
        np.array(ks), strength, by_split.std(axis=0), best_k, cutoff, n_splits, tuple(notes)
    )


def _split_strengths(
    rows: Rows,
    features: NDArray[Any] | None,
    clusterer: Clusterer,
    ks: list[int],
    repeat: tuple[int, int],
) -> list[float]:
    """The strength at each k in one split. With `features`, rows go to the nearest centroid."""
    number, seed = repeat
    rng, where = np.random.default_rng(seed), f"split {number}"
    drawn = rng.choice(rows.n, min(rows.n, 2 * sample_size(ks[-1])), replace=False)
    positions = [np.sort(half) for half in np.array_split(drawn, 2)]
    halves = [rows.take(half) for half in positions]
    strengths = [1.0] * (ks[0] == 1)
    with one_thread() as runner:
        for k in ks[len(strengths) :]:
            fits = [clusterer.fit(half, k, draw_seed(rng), where) for half in halves]
            if min(n_clusters(fit.partition) for fit in fits) < k:
                strengths.append(0.0)  # Fewer clusters may predict well, but they are not k.
                continue
            total = 0.0
            for train, test in ((0, 1), (1, 0)):
                if features is None:
                    with blamed_on(k, where):
                        labels = fits[train].model.predict(copy.deepcopy(halves[test]))
                else:
                    known, new = (features[positions[half]] for half in (train, test))
                    labels = _nearest_centroids(fits[train].partition, known, new, runner)
                predicted = Noise().marked(encode_labels(labels, "its prediction", runner))
                total += _weakest_cluster(fits[test].partition, predicted, runner)
            strengths.append(total / 2)
    return strengths


def _nearest_centroids(
    partition: Partition, known: NDArray[Any], new: NDArray[Any], runner: Runner
) -> Integers:
    train, test = check_points(known, runner), check_points(new, runner)
    moments = cluster_moments(train, partition.without_noise(), runner)
    scale = min(train.scale, test.scale)  # Keeps the squares in range.
    centroids, rows = moments.centroids * scale, test.values.astype(float) * scale
    # Measured from the centroids' own middle, the products below do not cancel.
    middle = centroids.mean(axis=0)
    offsets = centroids - middle
    along = rows @ offsets.T - middle @ offsets.T
    return ((offsets**2).sum(axis=1) - 2 * along).argmin(axis=1)


def _weakest_cluster(found: Partition, predicted: Partition, runner: Runner) -> float:
    """The least share of a cluster's pairs that are predicted to be together; 1 for no pairs."""
    table = Contingency.from_partitions(
        found.without_noise(), predicted.with_noise_as_singletons(), runner
    )
    kept = np.bincount(table.rows, table.counts * (table.counts - 1.0))
    pairs = table.class_sizes * (table.class_sizes - 1.0)
    return float((kept[pairs > 0] / pairs[pairs > 0]).min(initial=1))
