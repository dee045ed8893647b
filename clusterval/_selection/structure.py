"""Would data with no clusters score this well?"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._backend import InMemory
from clusterval._display.result import Columns, Result, Section, cell_text
from clusterval._evaluate.evaluate import Evaluator
from clusterval._indices.registry import INDICES, find_index
from clusterval._inputs.data import check_data
from clusterval._runtime.messages import counted
from clusterval._runtime.threads import one_thread
from clusterval._selection.clusterer import Clusterer, draw_seed
from clusterval._selection.null_model import BOX_TITLES, Box, check_box
from clusterval._selection.parallel_fits import ParallelFits, check_count, child_seeds
from clusterval.typing import BoxKind, Floats


@dataclass(frozen=True, eq=False, repr=False)
class StructureTest(Result):
    """An index on the data, against its values on data with no clusters.

    Attributes
    ----------
    statistic : float
        The index on the data. In the silhouette, noise rows score 0.
    null : ndarray of shape (n_references,)
        The same on each reference; NaN where it is undefined.
    pvalue : float
        One more than the references that score at least as well, over one more than all of them.
    index, box : str
    notes : tuple of str
    """

    statistic: float
    null: Floats
    pvalue: float
    index: str
    box: str
    notes: tuple[str, ...]

    def plot(self, ax: Any = None) -> Any:
        """Draw the references' scores, with the data's marked. Return the figure."""
        from clusterval._display.score_plots import plot_structure

        return plot_structure(self, ax)

    def _columns(self) -> Columns:
        return {"reference": np.arange(1, len(self.null) + 1), self.index: self.null}

    def _sections(self) -> list[Section]:
        headline = (
            f"Test for structure: p = {self.pvalue:.3g}. The {self.index} is "
            f"{cell_text(self.statistic)} ({INDICES[self.index].direction} is better)"
        )
        if len(scored := self.null[~np.isnan(self.null)]):
            headline += (
                f", against {cell_text(scored.min())} to {cell_text(scored.max())} on "
                f"{counted(len(scored), 'uniform reference')} in {BOX_TITLES[self.box]}"
            )
        return [Section(f"{headline}.")]


def structure_test(
    X: Any,
    clusterer: Any,
    n_references: int = 99,
    *,
    box: BoxKind = "pca",
    index: str = "silhouette",
    metric: Any = "euclidean",
    rng: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_kwds: Any,
) -> StructureTest:
    """Test whether the clusterer scores better on X than on data with no clusters.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The points.
    clusterer : estimator or callable
        An estimator, a pipeline that ends in one, or a function ``f(X)`` that returns labels.
    n_references : int
        The number of data sets with no clusters to draw.
    box : {"pca", "axes"}
        Draw them uniformly from the box along X's principal axes, or along its features.
    index : str
        The internal index to compare.
    metric : str or callable
        A name such as "cosine", or a function of two rows.
    rng : int or numpy.random.Generator, optional
        Seeds every draw, and each `random_state` of the estimator that is None.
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
    >>> structure_test(X, KMeans(3), n_references=19, rng=0).pvalue
    0.05
    """
    check_box(box)
    n_references = check_count(n_references, "n_references")
    if find_index(index).kind != "internal":
        raise ValueError(f"index must be an internal one, such as 'silhouette', not {index!r}")
    clusterer, rng = Clusterer.of(clusterer, k_varies=False), np.random.default_rng(rng)
    clusterer.refuse_pairs("the test for structure", metric)
    frame = X[:0] if clusterer.is_pipeline and hasattr(X, "columns") else None
    trial = _Trial(clusterer, index, metric, metric_kwds, frame)
    with ParallelFits(n_jobs, progress) as parallel, parallel.runner() as runner:
        data = check_data(X, runner, metric, **metric_kwds)
        if data.distance.measures == "category":
            raise ValueError(
                f"the references are continuous, so the {data.metric} distance means nothing on "
                "them; use stability() to check clusters of categorical data"
            )
        points = data.points.values
        null = Box.around(points, box).in_proportion()
        parallel.progress.expect(1 + n_references)
        on_the_data = partial(trial.score, points, "the data", True)
        (statistic,) = parallel.map(on_the_data, [draw_seed(rng)])
        task = partial(trial.score_reference, null)
        scores = np.array(list(parallel.map(task, child_seeds(rng, n_references))))
    as_good = int((INDICES[index].merit(scores) >= INDICES[index].merit(statistic)).sum())
    pvalue = 1.0 if math.isnan(statistic) else (1 + as_good) / (1 + n_references)
    return StructureTest(statistic, scores, pvalue, index, box, tuple(_notes(scores, as_good)))


@dataclass(frozen=True, eq=False)
class _Trial:
    """The whole procedure, which the data and each reference go through alike."""

    clusterer: Clusterer
    index: str
    metric: Any
    metric_kwds: dict[str, Any]
    frame: Any
    """An empty frame like X, if a pipeline may look its columns up by name."""

    def score_reference(self, null: Box, repeat: tuple[int, int]) -> float:
        number, seed = repeat
        rng = np.random.default_rng(seed)
        return self.score(null.draw(rng), f"reference {number}", False, draw_seed(rng))

    def score(self, points: NDArray[Any], where: str, needs_a_score: bool, seed: int) -> float:
        X: Any = points
        if self.frame is not None:
            X = type(self.frame)(dict(zip(self.frame.columns, points.T, strict=True)))
        X, last = self.clusterer.preprocess(X, seed, where)
        last.refuse_pairs("the test for structure")
        partition = last.fit(X, None, seed, where).partition
        with one_thread() as runner:
            evaluator = Evaluator(
                InMemory(runner), X, None, [self.index], self.metric, self.metric_kwds
            )
            return evaluator.score(partition, needs_a_score=needs_a_score)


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
