"""Do the clusters come back when the data is resampled? After Hennig (2007)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from clusterval._display.result import Columns, Result, Section
from clusterval._indices.contingency import Contingency
from clusterval._indices.pair_counting import adjusted_rand
from clusterval._inputs.data import check_data
from clusterval._inputs.entry import entry_point
from clusterval._inputs.labels import encode_labels
from clusterval._inputs.metrics import reads_tables
from clusterval._inputs.noise import Noise
from clusterval._inputs.pairing import check_alignment, check_lengths
from clusterval._inputs.partition import Partition
from clusterval._runtime.messages import counted, first_few, generator_of, percent
from clusterval._runtime.threads import one_thread
from clusterval._selection.clusterer import Clusterer, draw_seed
from clusterval._selection.ks import n_clusters
from clusterval._selection.parallel_fits import ParallelFits, check_count, child_seeds
from clusterval._selection.space import Rows
from clusterval.exceptions import UndefinedScoreError
from clusterval.typing import Floats, Integers

# Hennig's marks: at or under the first a cluster has dissolved, over the second it is recovered.
DISSOLVED, RECOVERED = 0.5, 0.75
# The share of rows kept for a clusterer that may go by density. With far fewer, its settings no
# longer suit the data, and clear clusters turn to noise; with more, nothing would be put to a test.
GENTLE_FRACTION = 0.9


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Result):
    """How well the clusters of all rows are found again in resamples.

    Attributes
    ----------
    names, sizes : ndarray of shape (k,)
        Each cluster's label and its number of rows. Noise is no cluster.
    jaccard : ndarray of shape (k,)
        For each cluster, the mean over resamples of its highest Jaccard index with a new cluster.
    jaccard_by_resample : ndarray of shape (n_resamples, k)
        The values behind that mean. A cluster with no row in a resample scores 0 there.
    ari : ndarray of shape (n_resamples,)
        The ARI between the old and the new labels of each resample's rows.
    coassignment : ndarray of shape (n,)
        For each row, the share of its cluster's other rows that are clustered with it again,
        averaged over resamples. NaN for noise, and for a row never drawn along with one of them.
    labels : ndarray of shape (n,)
        The clustering of all rows.
    method : {"bootstrap", "subsample"}
    fraction : float
        The share of the rows that a resample has, on average.
    notes : tuple of str
    """

    _title = "Are the clusters stable?"

    names: NDArray[Any]
    sizes: Integers
    jaccard: Floats
    jaccard_by_resample: Floats
    ari: Floats
    coassignment: Floats
    labels: NDArray[Any]
    method: str
    fraction: float
    notes: tuple[str, ...]

    def plot(self, ax: Any = None) -> Any:
        """Draw each cluster's mean Jaccard index and its spread. Return the figure."""
        from clusterval._display.cluster_plots import plot_stability

        return plot_stability(self, ax)

    def _columns(self) -> Columns:
        return {
            "cluster": self.names,
            "size": self.sizes,
            "jaccard": self.jaccard,
            "share_dissolved": (self.jaccard_by_resample <= DISSOLVED).mean(axis=0),
            "share_recovered": (self.jaccard_by_resample > RECOVERED).mean(axis=0),
        }

    def _verdict(self) -> list[str]:
        recovered, dissolved = (self.jaccard > RECOVERED).sum(), (self.jaccard <= DISSOLVED).sum()
        counts = f"Resampling recovers {recovered:,} of the {len(self.jaccard):,} clusters"
        return [
            counts + f", and dissolves {dissolved:,}" * bool(dissolved) + ".",
            *super()._verdict(),
        ]

    def _sections(self) -> list[Section]:
        headline = (
            f"Stability over {counted(len(self.ari), 'resample')} ({self.method}, "
            f"{self.fraction:.0%} of the rows): "
            f"mean ARI {self.ari.mean():.3f}, lowest {self.ari.min():.3f}"
        )
        return [Section(headline, self._columns())]


@entry_point
def stability(
    X: Any,
    clusterer: Any,
    n_resamples: int = 100,
    *,
    labels: Any = None,
    noise_label: Any = None,
    method: Literal["bootstrap", "subsample"] | None = None,
    fraction: float | None = None,
    precomputed: bool = False,
    metric: Literal["gower"] | None = None,
    w: Any = None,
    rng: Any = None,
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Stability:
    """Cluster X, then resamples of it, and see which clusters and points hold together.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d)
        The points, or whatever a pipeline takes.
    clusterer : estimator or callable
        An estimator, a pipeline that ends in one, or a function ``f(X)`` that returns labels.
    n_resamples : int
        The number of resamples.
    labels : array-like of shape (n,), optional
        The clusters to test, under their own names. By default, the clusterer's on all of X.
    noise_label : optional
        The label of noise, if it is not -1, in labels that you pass or that a function returns.
    method : {"bootstrap", "subsample"}, optional
        Draw n rows with replacement and keep each once, which leaves 63% of them, or draw
        `fraction` of them without. By default, an estimator that is told the number of clusters
        gets the bootstrap. Any other clusterer may go by density, and gets 90% of the rows.
    fraction : float, optional
        The share of rows in a subsample; a half if `method` asks for one.
    precomputed : bool
        X is an n x n matrix, so columns are resampled too. An estimator whose `metric` or
        `affinity` is "precomputed" implies it.
    metric, w : "gower" and a weight for each column, optional
        X is a mixed table. An estimator gets it as points or, if it takes them, as distances.
    rng : int or numpy.random.Generator, optional
        Seeds every draw, and each `random_state` of the estimator that is None.
    use_rep : str, optional
        For an AnnData: "X", "raw", or a key of `obsm` or `layers` (default: "X_pca", or else "X").
    n_jobs, progress : int and bool, optional
        Parallel fits (default: one a core), and whether to show a bar (default: after two seconds).

    Returns
    -------
    Stability

    See Also
    --------
    structure_test : Whether there are clusters at all. Stable ones can be cut from noise.

    References
    ----------
    Hennig (2007). Computational Statistics & Data Analysis 52, 258-271.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.cluster import AgglomerativeClustering
    >>> from clusterval import stability
    >>> X = np.random.default_rng(0).normal(size=(90, 3)) + 12 * np.eye(3).repeat(30, axis=0)
    >>> stability(X, AgglomerativeClustering(3), n_resamples=20, rng=0).jaccard
    array([1., 1., 1.])
    """
    n_resamples = check_count(n_resamples, "n_resamples")
    noise, rng = Noise(label=noise_label), generator_of(rng)
    clusterer = Clusterer.of(clusterer, k_varies=False, noise=noise)
    fraction = choose_fraction(clusterer, method, fraction)
    if (metric is not None or w is not None) and (precomputed or not reads_tables(metric)):
        raise ValueError(
            "metric and w are only for a mixed table, with metric='gower'; set any other distance "
            "on the clusterer, and for a matrix pass precomputed=True alone"
        )
    with ParallelFits(n_jobs, progress) as parallel:
        if metric is None:
            rows = Rows.of(X, clusterer, precomputed)
        else:
            with parallel.runner() as runner:
                rows = Rows.of_table(X, check_data(X, runner, metric, w=w), clusterer)
        parallel.progress.expect(1 + n_resamples)
        if labels is None:
            (partition,) = parallel.map(
                partial(_whole_partition, rows, clusterer), [draw_seed(rng)]
            )
        else:
            check_alignment(X=X, labels=labels)
            with parallel.runner() as runner:
                partition = noise.marked(encode_labels(labels, "labels", runner))
            check_lengths(X=rows.n, labels=len(partition.codes))
        if n_clusters(partition) == 0:
            raise UndefinedScoreError("the clustering calls every row noise: no cluster to test")
        resampler = Resampler(rows, clusterer, None, partition, fraction)
        jaccard, ari = np.zeros((n_resamples, len(partition.sizes))), np.zeros(n_resamples)
        kept, chances = np.zeros((2, rows.n))
        trials = parallel.map(resampler.trial, child_seeds(rng, n_resamples))
        for number, trial in enumerate(trials):
            jaccard[number], ari[number] = trial.jaccard, trial.ari
            np.add.at(kept, trial.rows, trial.coassignment)
            np.add.at(chances, trial.rows, 1.0)
    is_cluster = partition.is_cluster
    names, jaccard = partition.names[is_cluster], jaccard[:, is_cluster]
    return Stability(
        names=names,
        sizes=partition.sizes[is_cluster],
        jaccard=jaccard.mean(axis=0),
        jaccard_by_resample=jaccard,
        ari=ari,
        coassignment=np.divide(kept, chances, out=np.full(rows.n, np.nan), where=chances > 0),
        labels=partition.names[partition.codes],
        method="bootstrap" if fraction is None else "subsample",
        fraction=fraction or 1 - (1 - 1 / rows.n) ** rows.n,
        notes=tuple(_notes(partition, names, jaccard.mean(axis=0))),
    )


@dataclass(frozen=True, eq=False)
class Trial:
    """What one resample shows."""

    ari: float
    jaccard: Floats
    rows: NDArray[np.intp]
    """The rows drawn along with another of their cluster."""
    coassignment: Floats


@dataclass(frozen=True, eq=False)
class Resampler:
    """Reclusters resamples, and compares each with the partition of all rows."""

    rows: Rows
    clusterer: Clusterer
    k: int | None
    partition: Partition
    fraction: float | None = None
    """The share of rows in a subsample; None for the bootstrap."""

    def aris(self, seeds: list[tuple[int, int]], parallel: ParallelFits) -> Floats:
        """The ARI of each resample; NaN with under two clusters, which are always stable."""
        if n_clusters(self.partition) < 2:
            parallel.progress.advance(len(seeds))
            return np.full(len(seeds), np.nan)
        return np.array(list(parallel.map(self._ari, seeds)))

    def trial(self, repeat: tuple[int, int]) -> Trial:
        """The ARI, the Jaccard indices and the co-assignment of one resample."""
        drawn, old, new, table = self._recluster(repeat)
        unions = table.class_sizes[table.rows] + table.cluster_sizes[table.columns] - table.counts
        # Noise recovers no cluster, not even one of which a single row was drawn.
        counts = (table.class_names[table.rows] >= 0) & new.is_cluster[table.columns]
        jaccard = np.zeros(len(self.partition.sizes))
        np.maximum.at(
            jaccard, table.class_names[table.rows][counts], (table.counts / unions)[counts]
        )
        mates = table.class_sizes[table.rows] - 1
        shares = np.divide(
            table.counts - 1, mates, out=np.full(len(mates), np.nan), where=mates > 0
        )
        shares = _value_of_each_row(shares, table, old, new)
        if (mates == 0).any():
            has_mates = ~np.isnan(shares)
            drawn, shares = drawn[has_mates], shares[has_mates]
        return Trial(adjusted_rand(table).value, jaccard, drawn, shares)

    def _ari(self, repeat: tuple[int, int]) -> float:
        return adjusted_rand(self._recluster(repeat)[-1]).value

    def _recluster(
        self, repeat: tuple[int, int]
    ) -> tuple[NDArray[np.intp], Partition, Partition, Contingency]:
        number, seed = repeat
        rng = np.random.default_rng(seed)
        drawn = self._draw(rng)
        fit = self.clusterer.fit(
            self.rows.take(drawn), self.k, draw_seed(rng), f"resample {number}", spare=True
        )
        old = self._classes.with_codes(self._classes.codes.take(drawn))
        new = fit.partition.with_noise_as_singletons()
        with one_thread() as runner:
            return drawn, old, new, Contingency.from_partitions(old, new, runner)

    def _draw(self, rng: np.random.Generator) -> NDArray[np.intp]:
        n = self.rows.n
        is_drawn = np.zeros(n, bool)
        if self.fraction is None:
            is_drawn[rng.integers(n, size=n)] = True
        else:
            is_drawn[rng.choice(n, max(round(self.fraction * n), 1), replace=False)] = True
        return np.flatnonzero(is_drawn)

    @cached_property
    def _classes(self) -> Partition:
        """The old clusters, noise as singletons, named by their old codes."""
        names = np.where(self.partition.is_cluster, np.arange(len(self.partition.sizes)), -1)
        return replace(self.partition, names=names).with_noise_as_singletons()


def _value_of_each_row(
    values: Floats, table: Contingency, old: Partition, new: Partition
) -> Floats:
    """Hand each row the value of its cell."""
    height, width = table.shape
    cells = table.rows.astype(np.int64) * width + table.columns
    wanted = old.codes.astype(np.int64) * width + new.codes
    if height * width > len(wanted):
        return values.take(cells.searchsorted(wanted))
    dense = np.empty(height * width)
    dense[cells] = values
    return dense.take(wanted)


def _whole_partition(rows: Rows, clusterer: Clusterer, seed: int) -> Partition:
    return clusterer.fit(rows.values, None, seed, "the data").partition


def choose_fraction(
    clusterer: Clusterer, method: str | None = None, fraction: Any = None
) -> float | None:
    """The share of rows in a subsample, or None for the bootstrap."""
    if method not in (None, "bootstrap", "subsample"):
        raise ValueError(f"method must be 'bootstrap' or 'subsample', not {method!r}")
    if fraction is None:
        usual = None if clusterer.is_told_k else GENTLE_FRACTION
        return {None: usual, "bootstrap": None, "subsample": 0.5}[method]
    if method == "bootstrap":
        raise ValueError("fraction applies only to method='subsample'")
    if not 0 < fraction < 1:
        raise ValueError(f"fraction must lie between 0 and 1, not {fraction!r}")
    return float(fraction)


def _notes(partition: Partition, names: NDArray[Any], jaccard: Floats) -> Iterator[str]:
    if len(gone := names[jaccard <= DISSOLVED]):
        yield f"Dissolved (mean Jaccard at most {DISSOLVED}): cluster {first_few(gone)}."
    if len(shaky := names[(jaccard > DISSOLVED) & (jaccard <= RECOVERED)]):
        yield f"Doubtful (mean Jaccard at most {RECOVERED}): cluster {first_few(shaky)}."
    if share := partition.noise_share:
        yield f"{percent(share)} of the rows are noise; each counts as a singleton in the ARI."
    if len(names) == 1:
        yield "There is only one cluster, and keeping everything together is always stable."
    elif (jaccard > RECOVERED).any():
        yield "A rigid method can also cut data with no clusters stably, so test for structure too."
