"""Which neighbouring clusters does a valley of density part, and which are one cloud cut in two?"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._backend import prepare
from clusterval._display.result import Columns, Result, Section, jsonable
from clusterval._indices.registry import Score
from clusterval._inputs.data import DistanceMatrix
from clusterval._inputs.entry import entry_point
from clusterval._inputs.noise import Noise
from clusterval._runtime.messages import counted, first_few, generator_of
from clusterval._runtime.threads import Runner
from clusterval._stats.clusters import ClusterStatistics
from clusterval._stats.coordinates import Coordinates
from clusterval._stats.distances.precomputed import read_matrix
from clusterval._stats.links import LEVEL, UNSETTLED, Links, adjusted_pvalues
from clusterval._stats.valleys import (
    FEWEST_ROWS,
    PROFILE_BINS,
    SECOND_LOOK,
    Valley,
    Valleys,
    ordered,
)
from clusterval.typing import Floats, Integers, Mask, Metric

# Clusters are neighbours if at least this share of their rows face each other.
FACING = 0.15
# Beyond this many clusters, the index is a mean over a sample of them.
MOST_SCORED = 200
# Every report tests so many of the closest pairs, found among so many of the largest clusters,
# and names those with so many rows a side. More would slow it.
GLANCED_PAIRS, GLANCED_CLUSTERS, FEWEST_NAMED_ROWS = 10, 100, 10
# Noise rows read by a full test and by that glance. With more noise, pairs are thinned to match.
MOST_NOISE, MOST_GLANCED_NOISE = 100_000, 5000
# Weights are carried out as repeated rows, and scaled down if they total more than this and n.
MOST_REPEATS = 1_000_000
# Nanoseconds to test a pair, roughly, for the progress bar.
PAIR_COST = 3e6
# How the note starts that names such clusters.
NOT_APART = "Not apart"


@dataclass(frozen=True, eq=False, repr=False)
class Separation(Result):
    """The valley between each pair of neighbouring clusters, and the groups that valleys part.

    Attributes
    ----------
    groups : list of list
        The sets of clusters that no valley parts, by label. Every cluster is in one.
    n_groups : int
        Their number: k if every cluster stands apart, and 1 if none does.
    pvalue : float
        Of there being more than one group.
    score : float
        The separation index, from 0 to 1: the share of pairs of rows that are in different
        clusters, each counted by the depth and certainty of its cluster's shallowest valley.
    names, sizes : ndarray of shape (k,)
        Each cluster's label and its number of rows. Noise is no cluster.
    pairs : ndarray of shape (m, 2)
        The labels of the m pairs of neighbours, the least clearly parted first.
    depth : ndarray of shape (m,)
        0 if rows are as dense at the border as in the thinner cluster, and 1 if it is empty.
        NaN if too few rows face each other.
    pvalues : ndarray of shape (m,)
        Of each valley, adjusted for the number of pairs as by Benjamini and Hochberg.
    apart : ndarray of shape (m,)
        Whether that is at most 0.05.
    profiles : ndarray of shape (m, 3, 30)
        Counts of each cluster's rows, then of noise, by distance across the border.
    notes : tuple of str
    """

    _title = "Which clusters stand apart?"

    groups: list[list[Any]]
    pvalue: float
    score: float
    names: NDArray[Any]
    sizes: Integers
    pairs: NDArray[Any]
    depth: Floats
    pvalues: Floats
    profiles: Integers
    notes: tuple[str, ...]
    _links: Links

    @property
    def n_groups(self) -> int:
        """The number of groups."""
        return len(self.groups)

    @property
    def apart(self) -> Mask:
        """Whether a valley parts each pair."""
        return self.pvalues <= LEVEL

    @property
    def joined(self) -> NDArray[Any]:
        """The rows of `pairs` that have enough rows to show that no clear valley parts them."""
        return self.pairs[~self.apart & (self.depth < UNSETTLED)]

    def to_dict(self) -> dict[str, Any]:
        """Everything but the profiles, as strict JSON values."""
        names = "n_groups groups pvalue score names sizes pairs depth pvalues apart notes"
        return jsonable({name: getattr(self, name) for name in names.split()})

    def plot(self, ax: Any = None) -> Any:
        """Draw the rows across the border, for up to 9 of the least parted pairs.

        Use new axes, or one of `ax` each. Return the figure.
        """
        from clusterval._display.score_plots import plot_separation

        return plot_separation(self, ax)

    def _plots(self) -> list[Callable[[], Any]]:
        return [self.plot] * bool(len(self.pairs))

    def _columns(self) -> Columns:
        pairs = {"cluster": self.pairs[:, 0], "neighbor": self.pairs[:, 1]}
        return pairs | {"depth": self.depth, "pvalue": self.pvalues, "apart": self.apart}

    def _sections(self) -> list[Section]:
        k = len(self.names)
        headline = f"Valleys part {counted(k, 'cluster')} into {self.n_groups:,} groups."
        if self.n_groups == 1:
            headline = f"No valley parts the {k:,} clusters: they form one group."
        elif self.n_groups == k:
            headline = f"Valleys part all {k:,} clusters."
        elif joined := [f"({first_few(group)})" for group in self.groups if len(group) > 1]:
            headline += f" Not apart: {first_few(joined)}."
        return [Section(headline, self._columns() if len(self.pairs) else None)]


@entry_point
def separation(
    X: Any,
    labels: Any,
    *,
    metric: Metric = "euclidean",
    noise_label: Any = None,
    rng: Any = None,
    use_rep: str | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_kwds: Any,
) -> Separation:
    """Test which neighbouring clusters are parted by a valley, where the rows thin out.

    Any labeling will do, whatever the shapes of its clusters, and nothing is refitted. Noise rows
    count towards the density between clusters.

    Parameters
    ----------
    X : array-like, sparse matrix or AnnData of shape (n, d)
        The points. A 1-D X is one feature.
    labels : array-like of shape (n,)
        Each row's cluster, or the name of a column of an AnnData's `obs`.
    metric : str or callable
        With "cosine" or "correlation", rows are taken at unit length; with "precomputed", X holds
        distances. Under any other, valleys are sought among the features.
    noise_label : optional
        The label of noise, if it is not -1.
    rng : int or numpy.random.Generator, optional
        Seeds the samples of rows. By default the seed is fixed.
    use_rep : str, optional
        For an AnnData: "X", "raw", or a key of `obsm` or `layers` (default: "X_pca", or else "X").
    n_jobs, progress : int and bool, optional
        Threads to use (default: all cores), and whether to show a bar (default: after two seconds).
    **metric_kwds
        Options of the distance, such as `p` for "minkowski".

    Returns
    -------
    Separation

    Notes
    -----
    Real groups can overlap without a dip between them, and then they are not apart.

    Examples
    --------
    >>> import numpy as np
    >>> from clusterval import separation
    >>> X = np.random.default_rng(0).normal(size=(400, 2)) + np.repeat([[0, 0], [9, 0]], 200, 0)
    >>> labels = np.where(X[:, 0] > 4.5, "far", np.where(X[:, 1] > 0, "top", "bottom"))
    >>> separation(X, labels).groups
    [['bottom', 'top'], ['far']]
    """
    seed = 0 if rng is None else int(generator_of(rng).integers(2**63))
    with Runner(n_jobs, progress) as runner:
        noise = Noise("exclude", noise_label)
        statistics = prepare("separation", X, labels, runner, noise, None, metric, metric_kwds)
        return find_separation(statistics, seed)


def find_separation(statistics: ClusterStatistics, seed: int = 0) -> Separation:
    """Test every pair of neighbours."""
    return _Survey(statistics, seed).result()


def separation_in_report(statistics: ClusterStatistics) -> Score:
    """The index, with the whole result unless the clusters are too many to test them all."""
    survey = _Survey(statistics)
    if len(survey.tested) > MOST_SCORED:
        return Score(survey.sampled_score())
    result = survey.result()
    return Score(result.score, parts={"separation": result})


def glance(statistics: ClusterStatistics) -> Iterator[str]:
    """A note for any report: which of the closest pairs are not apart."""
    survey = _Survey(statistics, most_noise=MOST_GLANCED_NOISE, checks_matrix=False)
    if (valleys := survey.valleys) is None:
        return
    closeness = {}
    for cluster in np.argsort(-valleys.sizes, kind="stable")[:GLANCED_CLUSTERS].tolist():
        distances = valleys.distances_from(cluster)
        other = int(distances.argmin())
        if min(valleys.sizes[[cluster, other]]) >= FEWEST_NAMED_ROWS:
            width = valleys.radii[cluster] + valleys.radii[other]
            closeness[ordered(cluster, other)] = distances[other] / (width or 1)
    joined = [
        pair
        for pair in sorted(closeness, key=closeness.__getitem__)[:GLANCED_PAIRS]
        if (valley := valleys.test(*pair)).pvalue > LEVEL
        and valley.depth < UNSETTLED
        and valley.n_rows >= FEWEST_NAMED_ROWS
    ]
    yield from joined_notes(survey.names[survey.tested[np.array(joined, int).reshape(-1, 2)]])


def joined_notes(pairs: NDArray[Any]) -> Iterator[str]:
    """Name pairs of clusters, of shape (m, 2), that are not apart."""
    if len(pairs):
        yield (
            f"{NOT_APART}: clusters {first_few([f'{a} and {b}' for a, b in pairs])}. The rows do "
            "not clearly thin out between them, so each pair may be one cloud cut in two. "
            "separation() shows every pair of neighbours."
        )


class _Survey:
    """The clusters of one labeling, and the valleys between those that are large enough to test."""

    def __init__(
        self,
        statistics: ClusterStatistics,
        seed: int = 0,
        *,
        most_noise: int = MOST_NOISE,
        checks_matrix: bool = True,
    ) -> None:
        data, clustering, runner = statistics.data, statistics.clustering, statistics.runner
        if checks_matrix and isinstance(data.rows, DistanceMatrix):
            read_matrix(data.rows, clustering, runner)  # Refuses what is no matrix of distances.
        partition, repeats = clustering.partition, None
        self.sizes = clustering.counts[partition.is_cluster].astype(np.int64)
        self.n = data.n if clustering.weights is None else float(clustering.weights.sum())
        if clustering.weights is not None:
            count = int(min(self.n, max(data.n, MOST_REPEATS)))
            marks = (np.arange(count) + 0.5) * (self.n / count)
            repeats = clustering.weights.cumsum().searchsorted(marks)
        self.names, self._progress = partition.names[partition.is_cluster], runner.progress
        partition = partition.without_noise()
        self._codes = partition.codes if repeats is None else partition.codes[repeats]
        counts = partition.sizes
        if repeats is not None:
            counts = np.bincount(self._codes + 1, minlength=len(counts) + 1)[1:]
        self.tested = np.flatnonzero(counts >= FEWEST_ROWS)
        self.valleys = None
        if len(self.tested) > 1:
            read = statistics.shared(
                "coordinates", partial(Coordinates, data, repeats), by_any=True
            )
            quiet = Runner(runner.n_jobs, progress=False)
            self._new_valleys = partial(
                Valleys, read, seed=seed, most_noise=most_noise, runner=quiet
            )
            self.valleys = self._valleys(np.arange(len(self.tested)))

    def _valleys(self, groups: Integers) -> Valleys:
        """Those between groups of clusters. `groups` numbers that of each tested cluster."""
        k = int(groups.max()) + 1
        numbers = np.full(len(self.names) + 1, k, np.int32)  # The last is for the code of noise.
        numbers[self.tested] = groups
        return self._new_valleys(numbers[self._codes], k)

    def _links(self, pairs: Integers, pvalues: Floats, depths: Floats) -> Links:
        """Links between these pairs of tested clusters, and from each stray to its nearest.

        Where two clusters have too few rows to tell, the clouds that they are part of may.
        """
        links = Links(len(self.tested), pairs, pvalues)
        firm = links.firm(depths, self.sizes[self.tested])
        clouds = Links(links.k, pairs[firm], pvalues[firm]).groups(LEVEL)
        ends = np.sort(clouds[pairs], axis=1)
        is_open = (pvalues > LEVEL) & (ends[:, 0] != ends[:, 1])
        if (is_open := is_open & (np.bincount(clouds)[ends] > 1).any(axis=1)).any():
            valleys = self._valleys(clouds)
            distinct, places = np.unique(ends[is_open], axis=0, return_inverse=True)
            again = np.array([valleys.test(*pair).pvalue for pair in distinct.tolist()])
            # Clouds end where chance left the deepest dips, out of k - 1 places.
            again *= SECOND_LOOK * (links.k - 1)
            pvalues = pvalues.copy()
            pvalues[is_open] = np.fmin(pvalues[is_open], again[places.ravel()])
        strays = self._strays()
        pairs = np.concatenate([self.tested[pairs], strays])
        return Links(len(self.names), pairs, np.append(pvalues, np.ones(len(strays))))

    def result(self) -> Separation:
        """Test every pair of neighbours, and join those that no valley parts."""
        pairs, found, is_closest = self._test(None)
        depth, own = (np.array([getattr(v, name) for v in found]) for name in ("depth", "pvalue"))
        pvalues, score = adjusted_pvalues(own), self._shares() @ self._credits(pairs, found)
        joins = is_closest | (is_plain := depth < UNSETTLED)
        links, pairs = self._links(pairs[joins], pvalues[joins], depth[joins]), self.tested[pairs]
        numbers = links.groups(LEVEL)
        members = np.split(numbers.argsort(kind="stable"), np.bincount(numbers).cumsum()[:-1])
        order = np.lexsort((np.nan_to_num(depth), -pvalues))
        profiles = np.array([v.profile for v in found], np.int64).reshape(-1, 3, PROFILE_BINS)
        unsettled = (pvalues > LEVEL) & ~is_plain
        return Separation(
            groups=[self.names[group].tolist() for group in members],
            pvalue=links.pvalue(),
            score=float(score),
            names=self.names,
            sizes=self.sizes,
            pairs=self.names[pairs[order]],
            depth=depth[order],
            pvalues=pvalues[order],
            profiles=profiles[order],
            notes=tuple(self._notes(self.names[pairs[unsettled]], len(members))),
            _links=links,
        )

    def sampled_score(self) -> float:
        """The index from `MOST_SCORED` clusters, drawn in proportion to their part in it."""
        totals = self._shares().cumsum()
        drawn = totals.searchsorted((np.arange(MOST_SCORED) + 0.5) / MOST_SCORED * totals[-1])
        pairs, found, _ = self._test(np.unique(drawn))
        return float(totals[-1] * self._credits(pairs, found)[drawn].mean())

    def _test(self, clusters: Integers | None) -> tuple[Integers, list[Valley], Mask]:
        """The pairs of neighbours, their valleys, and whether each is a closest link."""
        found, candidates = {}, self.valleys.neighbors(clusters) if self.valleys else {}
        self._progress.expect(max(self._progress.left, PAIR_COST * len(candidates)))
        for pair, is_closest in candidates.items():
            assert self.valleys is not None
            valley = self.valleys.test(*pair)
            if is_closest or (valley.facing >= FACING and not np.isnan(valley.depth)):
                found[pair] = valley
            self._progress.advance(PAIR_COST)
        closest = np.array([candidates[pair] for pair in found], bool)
        return np.array(list(found), np.int64).reshape(-1, 2), list(found.values()), closest

    def _shares(self) -> Floats:
        """For each tested cluster, the share of pairs of rows that go from it to another.

        That is among the pairs without noise, times the coverage, as other indices are charged.
        """
        shares = self.sizes / self.n
        return (shares * (1 - shares / shares.sum()))[self.tested]

    def _credits(self, pairs: Integers, found: list[Valley]) -> Floats:
        """For each tested cluster, the least of depth times (1 - p) over its valleys."""
        credits = np.full(len(self.tested), float(len(found) > 0))
        each = np.nan_to_num([valley.depth * (1 - valley.pvalue) for valley in found])
        np.minimum.at(credits, pairs, each[:, None])
        return credits

    def _strays(self) -> Integers:
        """Shape (m, 2): each cluster that is too small to test, and the nearest tested one."""
        strays = np.setdiff1d(np.arange(len(self.names)), self.tested)
        hosts = np.full(len(strays), self.sizes.argmax())
        if self.valleys is not None and len(strays):
            a_row = np.zeros(len(self.names) + 1, np.int64)
            a_row[self._codes] = np.arange(len(self._codes))
            hosts = self.tested[self.valleys.nearest_cluster(a_row[strays])]
        return np.column_stack([strays, hosts])

    def _notes(self, unsettled: NDArray[Any], n_groups: int) -> Iterator[str]:
        if len(strays := np.delete(self.names, self.tested)):
            yield (
                f"Too small to test, with under {FEWEST_ROWS} rows: cluster {first_few(strays)}. "
                "Each is in the group of the nearest larger one."
            )
        if len(unsettled):
            yield (
                "Too few rows face each other to tell whether a valley parts clusters "
                f"{first_few([f'{a} and {b}' for a, b in unsettled])}. Such a pair is one group "
                "only if nothing else is closer."
            )
        if n_groups < len(self.names):
            yield "Clusters that are not apart may still differ: groups can overlap without a dip."
