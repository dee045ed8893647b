"""The gap statistic of Tibshirani, Walther and Hastie (2001)."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._display.result import Columns, Result, Section
from clusterval._inputs.entry import entry_point
from clusterval._inputs.partition import Partition
from clusterval._inputs.points import check_points
from clusterval._runtime.messages import generator_of
from clusterval._runtime.threads import one_thread
from clusterval._selection.clusterer import Clusterer, draw_seed, sample_size
from clusterval._selection.ks import (
    RULES,
    check_ks,
    edge_notes,
    fit_each_k,
    fit_notes,
    partition_at,
)
from clusterval._selection.parallel_fits import ParallelFits, check_count, child_seeds
from clusterval._selection.space import BOX_TITLES, Box, Rows, Space, check_box
from clusterval._stats.moments import cluster_moments
from clusterval.typing import BoxKind, Floats, Integers


@dataclass(frozen=True, eq=False, repr=False)
class Gap(Result):
    """How much tighter the clusters are, at each k, than those of data with no clusters.

    Attributes
    ----------
    ks, gap, se : ndarray of shape (len(ks),)
        Each k, its gap, and the gap's standard error.
    log_within : ndarray of shape (len(ks),)
        The logarithm of the within-cluster sum of squares at each k.
    reference_log_within : ndarray of shape (n_references, len(ks))
        The same for each reference.
    best_k : int
        The pick of `rule`.
    picks : dict
        The pick of each of the five rules.
    rule, box : str
    notes : tuple of str
    """

    _title = "Gap statistic"

    ks: Integers
    gap: Floats
    se: Floats
    log_within: Floats
    reference_log_within: Floats
    best_k: int
    picks: dict[str, int]
    rule: str
    box: str
    notes: tuple[str, ...]

    def plot(self, ax: Any = None) -> Any:
        """Draw the gap against k, with error bars. Return the figure."""
        from clusterval._display.score_plots import plot_gap

        return plot_gap(self, ax)

    def _columns(self) -> Columns:
        expected = self.reference_log_within.mean(axis=0)
        logs = {"log_within": self.log_within, "expected_log_within": expected}
        return {"k": self.ks, "gap": self.gap, "se": self.se, **logs}

    def _sections(self) -> list[Section]:
        headline = (
            f"Gap statistic: k = {self.best_k} by {self.rule}; "
            f"{len(self.reference_log_within):,} references in {BOX_TITLES[self.box]}"
        )
        picks: Columns = {"rule": list(self.picks), "k": list(self.picks.values())}
        return [Section(headline, self._columns()), Section("", picks)]


@entry_point
def gap_statistic(
    X: Any,
    clusterer: Any = None,
    ks: Any = None,
    *,
    n_references: int = 50,
    box: BoxKind = "pca",
    rule: str = "Tibs2001SEmax",
    rng: Any = None,
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Gap:
    """Compare the within-cluster sum of squares at each k with that of uniform data.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d)
        The points, or whatever a pipeline takes.
    clusterer : estimator or callable, optional
        An estimator with `n_clusters` or `n_components`, a pipeline that ends in one, or a
        function ``f(X, k)`` that returns labels. By default, k-means with 10 starts.
    ks : iterable of int, optional
        The numbers of clusters to try. By default 1 to 10.
    n_references : int
        The number of data sets with no clusters to draw.
    box : {"pca", "axes"}
        Draw them uniformly from the box along X's principal axes, or along its features.
    rule : {"Tibs2001SEmax", "firstSEmax", "globalSEmax", "firstmax", "globalmax"}
        How `best_k` is picked. By default, the smallest k whose gap is no more than one
        standard error below that of the next.
    rng : int or numpy.random.Generator, optional
        Seeds every draw, and each `random_state` of the estimator that is None.
    use_rep : str, optional
        For an AnnData: "X", "raw", or a key of `obsm` or `layers` (default: "X_pca", or else "X").
    n_jobs, progress : int and bool, optional
        Parallel fits (default: one a core), and whether to show a bar (default: after two seconds).

    Returns
    -------
    Gap

    References
    ----------
    Tibshirani, Walther and Hastie (2001). Journal of the Royal Statistical Society B 63, 411-423.

    Examples
    --------
    >>> import numpy as np
    >>> from clusterval import gap_statistic
    >>> X = np.random.default_rng(0).normal(size=(90, 3)) + 12 * np.eye(3).repeat(30, axis=0)
    >>> gap_statistic(X, ks=range(1, 6), n_references=10, rng=0).best_k
    3
    """
    check_box(box)
    n_references = check_count(n_references, "n_references", least=2)
    if rule not in RULES:
        raise ValueError(f"rule must be one of {', '.join(RULES)}, not {rule!r}")
    whole, rng = Clusterer.of(clusterer, k_varies=True), generator_of(rng)
    with ParallelFits(n_jobs, progress) as parallel, parallel.runner() as runner:
        space = Space(X, whole, draw_seed(rng), runner)
        ks, null = check_ks(ks, space.data.n), Box.around(space.features.points.values, box)
        parallel.progress.expect((1 + n_references) * len(ks))
        partitions = fit_each_k(space.rows.values, space.clusterer, ks, rng, parallel)
        null = replace(null, n=min(null.n, sample_size(ks[-1])))
        gap = find_gap(space, partitions, null, box, rule, n_references, rng, parallel)
    return replace(gap, notes=(*space.notes, *fit_notes(partitions), *gap.notes))


def find_gap(
    space: Space,
    partitions: dict[int, Partition],
    null: Box,
    box: BoxKind,
    rule: str,
    n_references: int,
    rng: np.random.Generator,
    parallel: ParallelFits,
) -> Gap:
    """The gap of these partitions, its standard error and each rule's pick."""
    ks, points = list(partitions), space.features.points.values
    task = partial(_reference_curve, null, space.rows.form(), space.clusterer, ks)
    references = np.array(list(parallel.map(task, child_seeds(rng, n_references), len(ks))))
    # W grows in proportion to the rows, of which a reference may have fewer.
    references += np.log(len(points) / null.n)
    observed = _log_within(points, partitions.values())
    gap = references.mean(axis=0) - observed
    se = references.std(axis=0, ddof=1) * np.sqrt(1 + 1 / n_references)
    picks = {name: ks[pick(gap, se)] for name, pick in RULES.items()}
    notes = edge_notes({rule: picks[rule]}, ks)
    if picks[rule] < picks["globalSEmax"]:
        notes.append(
            f"{rule} stops at k={picks[rule]}, but the gap is clearly higher at "
            f"k={picks['globalSEmax']}. An early dip is common with many or nested clusters."
        )
    return Gap(
        np.array(ks), gap, se, observed, references, picks[rule], picks, rule, box, tuple(notes)
    )


def _reference_curve(
    null: Box, form: Rows, clusterer: Clusterer, ks: list[int], repeat: tuple[int, int]
) -> Floats:
    """log W of one reference, which serves every k."""
    number, seed = repeat
    rng, where = np.random.default_rng(seed), f"reference {number}"
    X = form.like(points := null.draw(rng))
    # All fits come first: measuring after each one would find the processor's caches cold.
    partitions = [partition_at(X, clusterer, where, (k, draw_seed(rng))) for k in ks]
    return _log_within(points, partitions)


def _log_within(points: NDArray[Any], partitions: Iterable[Partition]) -> Floats:
    with one_thread() as runner:
        checked = check_points(points, runner)
        within = [cluster_moments(checked, each, runner).scaled_within for each in partitions]
    with np.errstate(divide="ignore"):  # With a cluster for each distinct point, W is 0.
        return np.log(within) - 2 * np.log(checked.scale)
