"""What makes each cluster: every feature in it, against the same feature in the other clusters."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._display.result import Columns, Result, Section, cell_text
from clusterval._inputs.annotated import Cells
from clusterval._inputs.columns import Feature, read_features
from clusterval._inputs.containers import refuse_dask
from clusterval._inputs.entry import entry_point
from clusterval._inputs.labels import encode_labels
from clusterval._inputs.noise import Noise
from clusterval._inputs.pairing import check_alignment, check_lengths
from clusterval._inputs.partition import Partition
from clusterval._inputs.points import canonical_rows, is_sparse
from clusterval._runtime.messages import counted, first_few, percent
from clusterval._runtime.threads import Runner
from clusterval._stats.contrasts import Contrast, contrast_categories, contrast_numbers
from clusterval.exceptions import UndefinedScoreError
from clusterval.typing import Floats, Integers, NoisePolicy

# What is printed: the strongest few features of each of the first clusters.
SHOWN_FEATURES, SHOWN_CLUSTERS = 3, 40


def effect_sizes(contrast: Contrast) -> Floats:
    """The correlation of a feature with being in the cluster, were the rest as large as it."""
    squares = contrast.differences**2 + 2 * contrast.variances
    return contrast.differences / np.sqrt(np.where(squares == 0, 1, squares))


@dataclass(frozen=True, eq=False, repr=False)
class ClusterProfiles(Result):
    """Each feature in each cluster, against the other clusters taken together.

    Attributes
    ----------
    names, sizes : ndarray of shape (k,)
        Each cluster's label and size, in label order.
    features : ndarray of shape (d,)
        Each feature's name, or else its position in X.
    effects : ndarray of shape (k, d)
        From -1, where the cluster has one value and the rest one higher value, to 1 for the
        reverse. It is 0 where their means are equal, and NaN where either has no values.
    means, rest_means : ndarray of shape (k, d)
        The mean in the cluster and in the rest. For categories, the share of `categories`.
    categories : ndarray of shape (k, d)
        The category with the strongest effect, which may be one that the cluster lacks. None for
        a feature of numbers.
    commonest : ndarray of shape (k, d)
        The cluster's commonest category. None for a feature of numbers.
    counts : ndarray of shape (k, d)
        How many of the cluster's values are not missing.
    coverage : float
        The share of the rows that are not left out as noise.
    notes : tuple of str
        What was left out.
    """

    _title = "What makes each cluster?"

    names: NDArray[Any]
    sizes: Integers
    features: NDArray[Any]
    effects: Floats
    means: Floats
    rest_means: Floats
    categories: NDArray[Any]
    commonest: NDArray[Any]
    counts: Integers
    coverage: float
    notes: tuple[str, ...]

    @cached_property
    def top_features(self) -> dict[Any, list[Any]]:
        """For each cluster's label, the names of the features, from the strongest effect down."""
        return {
            name: self.features[order[~np.isnan(effects[order])]].tolist()
            for name, order, effects in zip(
                self.names.tolist(), self._order, self.effects, strict=True
            )
        }

    def to_frame(self) -> Any:
        """A pandas DataFrame with a row for each cluster and feature, strongest first."""
        return super().to_frame().set_index("feature", append=True)

    def plot(self, ax: Any = None) -> Any:
        """Draw a heat map of the strongest features' effects, and return the figure."""
        from clusterval._display.profile_plot import plot_profiles

        return plot_profiles(self, ax)

    @cached_property
    def _order(self) -> NDArray[np.intp]:
        """Shape (k, d): each cluster's features, strongest first, and those with no effect last."""
        return np.argsort(-np.abs(self.effects), axis=1, kind="stable")

    def _verdict(self) -> list[str]:
        lines = []
        for cluster, name in enumerate(self.names[:SHOWN_CLUSTERS]):
            features = self._order[cluster, :SHOWN_FEATURES]
            if traits := [
                self._trait(cluster, j) for j in features if abs(self.effects[cluster, j]) > 0
            ]:
                lines.append(f"Cluster {name}: {'; '.join(traits)}.")
        return [f"What sets each of {len(self.names):,} clusters apart from the others", *lines]

    def _trait(self, cluster: int, feature: int) -> str:
        name, category = self.features[feature], self.categories[cluster, feature]
        is_above = self.effects[cluster, feature] > 0
        if category is None:
            return f"{name} is {'higher' if is_above else 'lower'}"
        return f"{name} is {'more' if is_above else 'less'} often {category}"

    def _columns(self) -> Columns:
        values = {
            "effect": self.effects,
            "mean": self.means,
            "rest_mean": self.rest_means,
            "category": self.categories,
            "commonest": self.commonest,
            "count": self.counts,
        }
        return {
            "cluster": self.names.repeat(len(self.features)),
            "feature": self.features[self._order].ravel().tolist(),
            **{name: np.take_along_axis(x, self._order, 1).ravel() for name, x in values.items()},
        }

    def _sections(self) -> list[Section]:
        k, d = self.effects.shape
        title = f"Profiles of {k:,} clusters: the strongest of {counted(d, 'feature')}"
        sections = [Section(title), *map(self._section, range(min(k, SHOWN_CLUSTERS)))]
        if k > SHOWN_CLUSTERS:
            sections.append(
                Section(f"{counted(k - SHOWN_CLUSTERS, 'more cluster')}: see to_frame()")
            )
        return sections

    def _section(self, cluster: int) -> Section:
        lines = []
        for j in self._order[cluster, :SHOWN_FEATURES]:
            name, category = self.features[j], self.categories[cluster, j]
            text = cell_text if category is None else percent
            means = text(self.means[cluster, j]), text(self.rest_means[cluster, j])
            name = name if category is None else f"{name} = {category}"
            lines.append((name, f"{self.effects[cluster, j]:+.2f}", *means))
        headings = "feature", "effect", "cluster", "rest"
        title = f"Cluster {self.names[cluster]} ({counted(int(self.sizes[cluster]), 'row')})"
        return Section(title, dict(zip(headings, zip(*lines, strict=True), strict=True)))


@entry_point
def cluster_profiles(
    X: Any,
    labels: Any,
    *,
    feature_names: Any = None,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    use_rep: str = "X",
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> ClusterProfiles:
    """What sets each cluster apart: its features against the rest, ranked by one effect size.

    The effect is the correlation between a feature and being in the cluster, with the cluster and
    the rest given equal weight. A category counts as a feature of 0s and 1s. There are no p-values,
    since clusters that were made from these features would differ in them even in pure noise.

    Parameters
    ----------
    X : data frame, array-like, sparse matrix or AnnData of shape (n, d)
        Numbers, booleans, categories or text. Missing values are skipped. These need not be the
        features that were clustered.
    labels : array-like of shape (n,)
        Each row's cluster, or the name of a column of an AnnData's `obs`.
    feature_names : sequence of d names, optional
        By default the names of X's columns, or else their positions.
    noise, noise_label : {"cluster", "exclude", "singletons"} and a label, optional
        What becomes of noise rows, which by default are left out, and their label if not -1.
    use_rep : str
        For an AnnData: "X", whose features are the genes, "raw", or a key of `obsm` or `layers`.
    n_jobs, progress : int and bool, optional
        Threads to use (default: all cores), and whether to show a bar (default: after two seconds).

    Returns
    -------
    ClusterProfiles

    Examples
    --------
    >>> import clusterval as cv
    >>> X = [[30, "gold"], [50, "gold"], [35, "free"], [55, "free"]]
    >>> profiles = cv.cluster_profiles(X, ["a", "a", "b", "b"], feature_names=["age", "plan"])
    >>> profiles.top_features
    {'a': ['plan', 'age'], 'b': ['plan', 'age']}
    >>> profiles.effects.round(2).tolist()
    [[-0.24, 1.0], [0.24, 1.0]]
    """
    check_alignment(X=X, labels=labels)
    if isinstance(X, Cells):
        X, feature_names = X.matrix, X.columns if feature_names is None else feature_names
    refuse_dask(X, "X")
    with Runner(n_jobs, progress) as runner:
        rule = Noise(noise, noise_label)
        marked = rule.marked(encode_labels(labels, "labels", runner))
        clusters = rule.for_internal(marked)
        matrix = canonical_rows(X) if is_sparse(X) else None
        features = list(read_features(X, runner)) if matrix is None else []
        n, d = (features[0].n, len(features)) if matrix is None else matrix.shape
        check_lengths(X=n, labels=len(clusters.codes))
        if len(clusters.sizes) < 2:
            raise UndefinedScoreError(
                f"labels has {counted(len(clusters.sizes), 'cluster')}; profiles compare each "
                "cluster with the others, so they need at least 2"
            )
        names = _names(feature_names, features, d)
        found, categories, commonest = _contrast(matrix, features, names, clusters, runner)
    if not found.counts.any():
        raise ValueError("every value of X is missing")
    coverage = float(clusters.sizes.sum() / n)
    return ClusterProfiles(
        clusters.names,
        clusters.sizes,
        names,
        effect_sizes(found),
        found.means,
        found.rest_means,
        categories,
        commonest,
        found.counts.astype(np.int64),
        coverage,
        (*rule.doubts(marked), *_notes(found, names, clusters, coverage)),
    )


def _names(given: Any, features: Sequence[Feature], d: int) -> NDArray[Any]:
    if not d:
        raise ValueError("X has no features")
    if given is None:
        given = [feature.name for feature in features] or range(d)
    if isinstance(given, str | bytes | set) or not hasattr(given, "__len__") or len(given) != d:
        raise ValueError(f"feature_names must list a name for each of the {d:,} features of X")
    return np.fromiter(given.tolist() if hasattr(given, "tolist") else given, object, d)


def _contrast(
    matrix: Any,
    features: Sequence[Feature],
    names: NDArray[Any],
    clusters: Partition,
    runner: Runner,
) -> tuple[Contrast, NDArray[Any], NDArray[Any]]:
    """For a sparse matrix or else the features: the contrast, its categories, and the commonest."""
    shape = len(clusters.sizes), len(names)
    categories, commonest = np.full(shape, None), np.full(shape, None)
    if matrix is not None:
        return contrast_numbers(matrix, names.tolist(), clusters, runner), categories, commonest
    found = np.full((len(Contrast._fields), *shape), np.nan)
    found[0] = 0
    if places := [j for j, each in enumerate(features) if isinstance(each.values, np.ndarray)]:
        columns = [features[j].values for j in places]
        found[:, :, places] = contrast_numbers(columns, names[places].tolist(), clusters, runner)
    for j, (_, values) in enumerate(features):
        if isinstance(values, Partition):
            with suppress(UndefinedScoreError):  # No clustered row has a value.
                owners, kinds, shares = contrast_categories(values, clusters, runner)
                effects = effect_sizes(shares)
                # Of two that are equally strong, the category that the cluster has more of.
                best = _first_by(owners, -np.abs(effects), -effects)
                found[:, owners[best], j] = [part[best] for part in shares]
                categories[owners[best], j] = kinds[best]
                commonest[owners[best], j] = kinds[_first_by(owners, -shares.means)]
    return Contrast(*found), categories, commonest


def _first_by(owners: Integers, *keys: Floats) -> NDArray[np.intp]:
    """For each run of equal owners, the position that sorts first by these keys."""
    return np.lexsort([*keys[::-1], owners])[np.flatnonzero(np.diff(owners, prepend=-1))]


def _notes(found: Contrast, names: NDArray[Any], clusters: Partition, coverage: float) -> list[str]:
    notes = []
    if coverage < 1:
        notes.append(f"Noise is left out, so this covers {percent(coverage)} of the rows.")
    missing = clusters.sizes.sum() - found.counts.sum(axis=0)
    if missing.any():
        skipped = counted(int(missing.sum()), "missing value")
        notes.append(f"Skipped {skipped}, in {first_few(names[missing > 0])}.")
    return notes
