"""Is there more than one group? Or, on request: would uniform data score this well?"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from clusterval._display.result import Columns, Result, Section, cell_text
from clusterval._indices.registry import INDICES, default_indices, find_index
from clusterval._indices.separation import Separation, find_separation
from clusterval._inputs.data import check_data
from clusterval._inputs.entry import entry_point
from clusterval._inputs.noise import Noise
from clusterval._runtime.messages import counted, generator_of
from clusterval._runtime.threads import Runner, one_thread
from clusterval._selection.clusterer import Clusterer, draw_seed
from clusterval._selection.ks import n_clusters
from clusterval._selection.parallel_fits import ParallelFits, check_count, child_seeds
from clusterval._selection.space import BOX_TITLES, Box, Rows, Space, check_box
from clusterval.typing import BoxKind, Floats, Metric


@dataclass(frozen=True, eq=False, repr=False)
class StructureTest(Result):
    """The evidence that a clusterer has found more than one group, or more than uniform noise.

    Attributes
    ----------
    pvalue : float
        Against one group, that of `separation`. Against uniform noise, (m + 1) / (B + 1) if m of
        the B references score at least as well as the data.
    against : {"one group", "uniform"}
    statistic : float
        The index on the data, charged for any noise.
    null : ndarray of shape (B,)
        The same on each uniform reference; NaN where it is undefined. Empty against one group.
    index : str
    box : str or None
    separation : Separation or None
        Against one group, the valleys between the clusters, if there are several.
    notes : tuple of str
    """

    _title = "Are there clusters?"

    pvalue: float
    against: str
    statistic: float
    null: Floats
    index: str
    box: str | None
    separation: Separation | None
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """The attributes as strict JSON values."""
        separation = self.separation and self.separation.to_dict()
        return Result.to_dict(replace(self, separation=None)) | {"separation": separation}

    def plot(self, ax: Any = None) -> Any:
        """Draw the clearest valley, or the references' scores and the data's. Return the figure."""
        from clusterval._display.score_plots import plot_structure

        return plot_structure(self, ax)

    def _plots(self) -> list[Callable[[], Any]]:
        has_valley = self.separation is not None and len(self.separation.pairs) > 0
        return [self.plot] * (self.box is not None or has_valley)

    def _verdict(self) -> list[str]:
        return [section.title for section in self._sections()]

    def _columns(self) -> Columns:
        if self.separation is not None:
            return self.separation._columns()
        return {"reference": np.arange(1, len(self.null) + 1), self.index: self.null}

    def _sections(self) -> list[Section]:
        if self.box is None:
            headline = Section(f"Test for more than one group: p = {self.pvalue:.3g}.")
            return [headline, *(self.separation._sections() if self.separation else [])]
        text = (
            f"Test for structure: p = {self.pvalue:.3g}. The {self.index} is "
            f"{cell_text(self.statistic)} ({INDICES[self.index].direction} is better)"
        )
        if len(scored := self.null[~np.isnan(self.null)]):
            text += (
                f", against {cell_text(scored.min())} to {cell_text(scored.max())} on "
                f"{counted(len(scored), 'uniform reference')} in {BOX_TITLES[self.box]}"
            )
        return [Section(f"{text}.")]


@entry_point
def structure_test(
    X: Any,
    clusterer: Any,
    n_references: int = 99,
    *,
    against: Literal["one group", "uniform"] | None = None,
    box: BoxKind | None = None,
    index: str | None = None,
    metric: Metric | None = None,
    noise_label: Any = None,
    rng: Any = None,
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_kwds: Any,
) -> StructureTest:
    """Test whether the clusterer finds more than one group in X.

    It is fitted once, and the p-value is that of valleys of density parting its clusters into two
    groups or more. A single cloud does not pass for that, however skewed or stretched.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d)
        The points, or whatever a pipeline takes.
    clusterer : estimator or callable
        An estimator, a pipeline that ends in one, or a function ``f(X)`` that returns labels.
    n_references : int
        Against uniform noise, the number of such data sets to draw and cluster.
    against : {"one group", "uniform"}, optional
        "uniform" asks instead whether the clusters score better than those of uniform noise, as
        those of a skewed cloud do too. It is the default if `box` or `index` is given.
    box : {"pca", "axes"}, optional
        Draw the noise from the box along X's principal axes (the default), or along its features.
    index : str, optional
        The internal index to compare with that of the noise; by default, the silhouette.
    metric : str or callable, optional
        A name such as "cosine", "gower" for a mixed table, a function of two rows, or "precomputed"
        if X holds distances. By default the Euclidean distance, which DBCV squares.
    noise_label : optional
        The label of noise, if it is not -1, in labels that you pass or that a function returns.
    rng : int or numpy.random.Generator, optional
        Seeds every draw, and each `random_state` of the estimator that is None.
    use_rep : str, optional
        For an AnnData: "X", "raw", or a key of `obsm` or `layers` (default: "X_pca", or else "X").
    n_jobs, progress : int and bool, optional
        Parallel fits (default: one a core), and whether to show a bar (default: after two seconds).
    **metric_kwds
        Options of the distance, such as `p` for "minkowski".

    Returns
    -------
    StructureTest

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.cluster import KMeans
    >>> from clusterval import structure_test
    >>> X = np.random.default_rng(0).normal(size=(90, 3)) + 12 * np.eye(3).repeat(30, axis=0)
    >>> structure_test(X, KMeans(3), rng=0).pvalue < 0.001
    True
    >>> structure_test(X[:30], KMeans(3), rng=0).pvalue > 0.05
    True
    """
    n_references, rng = check_count(n_references, "n_references"), generator_of(rng)
    if against not in (None, "one group", "uniform"):
        raise ValueError(f"against must be 'one group' or 'uniform', not {against!r}")
    is_uniform = against == "uniform" or box is not None or index is not None
    if is_uniform and against == "one group":
        raise ValueError("box and index apply only to against='uniform'")
    check_box(box := "pca" if box is None else box)
    compared = default_indices("internal")[0] if index is None else find_index(index)
    if compared.kind != "internal":
        raise ValueError(f"index must be an internal one, such as 'silhouette', not {index!r}")
    clusterer = Clusterer.of(clusterer, k_varies=False, noise=Noise(label=noise_label))
    trial = _Trial(clusterer, compared.name, metric, metric_kwds)
    with ParallelFits(n_jobs, progress) as parallel, parallel.runner() as runner:
        if not is_uniform:
            return trial.against_one_group(X, draw_seed(rng), runner)
        trial, rows, points = trial.for_references(X, draw_seed(rng), runner)
        null = Box.around(points, box).in_proportion()
        parallel.progress.expect(1 + n_references)
        (statistic,) = parallel.map(partial(trial.score, rows.values, None), [draw_seed(rng)])
        task = partial(trial.score_reference, null, rows.form())
        scores = np.array(list(parallel.map(task, child_seeds(rng, n_references))))
    as_good = int((compared.merit(scores) >= compared.merit(statistic)).sum())
    pvalue = 1.0 if math.isnan(statistic) else (1 + as_good) / (1 + n_references)
    notes = tuple(_notes(scores, as_good))
    return StructureTest(pvalue, "uniform", statistic, scores, compared.name, box, None, notes)


@dataclass(frozen=True, eq=False)
class _Trial:
    """The whole procedure, which the data and each reference go through alike."""

    clusterer: Clusterer
    index: str
    metric: Metric | None
    metric_kwds: dict[str, Any]

    def against_one_group(self, X: Any, seed: int, runner: Runner) -> StructureTest:
        space, found = self._space(X, seed, runner), None
        partition = space.clusterer.fit(space.rows.values, None, seed, "the data").partition
        notes = [f"The clusterer found {counted(n_clusters(partition), 'cluster')}."]
        if n_clusters(partition) > 1:
            found = find_separation(space.evaluator.statistics(partition))
            notes = [*found.notes, "p is too small if the settings were tuned on this data."]
        if space.is_preprocessed and not space.is_table:
            notes.append(
                "Valleys were sought in the output of the pipeline's earlier steps. An embedding "
                "such as UMAP or t-SNE can open valleys that X does not have."
            )
        pvalue, score = (found.pvalue, found.score) if found else (1.0, math.nan)
        return StructureTest(
            pvalue, "one group", score, np.empty(0), "separation", None, found, tuple(notes)
        )

    def for_references(self, X: Any, seed: int, runner: Runner) -> tuple["_Trial", Rows, Any]:
        """The procedure that references can go through, its input, and the points of that.

        It is the whole pipeline if X is numbers, and otherwise the last step.
        """
        space = self._space(X, seed, runner)
        if space.is_table or space.data.distance.measures == "category":
            raise ValueError(
                f"uniform references are continuous, so the {space.data.metric} distance means "
                "nothing on them; test categorical data against='one group'"
            )
        if space.is_preprocessed:
            with suppress(ValueError):
                return self, Rows(X), check_data(X, runner).points.values
        return replace(self, clusterer=space.clusterer), space.rows, space.features.points.values

    def score_reference(self, null: Box, form: Rows, repeat: tuple[int, int]) -> float:
        number, seed = repeat
        rng = np.random.default_rng(seed)
        return self.score(form.like(null.draw(rng)), number, draw_seed(rng))

    def score(self, X: Any, reference: int | None, seed: int) -> float:
        where = "the data" if reference is None else f"reference {reference}"
        with one_thread() as runner:
            space = self._space(X, seed, runner, where)
            partition = space.clusterer.fit(space.rows.values, None, seed, where).partition
            return space.evaluator.score(partition, needs_a_score=reference is None)

    def _space(self, X: Any, seed: int, runner: Runner, where: str = "the data") -> Space:
        distance = self.metric, self.metric_kwds
        return Space(X, self.clusterer, seed, runner, [self.index], *distance, where=where)


def _notes(scores: Floats, as_good: int) -> Iterator[str]:
    if as_good == 0:
        yield "No reference scored as well, so p is the least that this many references allow."
    if undefined := int(np.isnan(scores).sum()):
        yield (
            f"The index is undefined on {counted(undefined, 'reference')}, as when fewer than two "
            "clusters are found. They count as scoring worse than the data."
        )
    yield (
        "A small p says that the data is unlike uniform noise, not that these are its clusters; "
        "it is too small if the clusterer's settings were tuned on this data."
    )
