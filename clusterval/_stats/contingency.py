"""The sparse table of two partitions, and the sums over it that the external indices share."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.label_codes import LabelCodes, given_codes, measured
from clusterval._inputs.noise import Noise
from clusterval._inputs.pairing import check_lengths
from clusterval._inputs.partition import LEFT_OUT, Labeling, Partition
from clusterval._kernels.arguments import GROUP_SIZE, Structs, structs
from clusterval._kernels.counting import OccupiedCells, Pack, Tally, sum_of_squares
from clusterval._kernels.hypergeometric import ExpectedInformation
from clusterval._runtime.machine import check_n_jobs
from clusterval._runtime.threads import Runner
from clusterval.exceptions import UndefinedScoreError
from clusterval.typing import Codes, Floats, Mask

# Up to this many rows, a sum of squared sizes fits in 64 bits.
MAX_NATIVE_ROWS = 3_000_000_000


class PairCounts(NamedTuple):
    """The n(n - 1)/2 unordered pairs of rows, in four kinds.

    Attributes
    ----------
    together : int
        In the same class and the same cluster.
    split : int
        In the same class, but in different clusters.
    merged : int
        In different classes, but in the same cluster.
    apart : int
        In different classes and different clusters.
    """

    together: int
    split: int
    merged: int
    apart: int

    def to_dict(self) -> dict[str, int]:
        """The four counts by name."""
        return self._asdict()


def pairs_within(sizes: NDArray[Any], n: int) -> int:
    """How many pairs share a group, for groups of `n` rows in all."""
    if n <= MAX_NATIVE_ROWS:
        return (sum_of_squares(sizes) - n) // 2
    return sum(size * (size - 1) for size in sizes.tolist()) // 2


class Entropies(NamedTuple):
    """Each partition's entropy, what is left of it given the other, and what they share."""

    classes: float
    clusters: float
    classes_given_clusters: float
    clusters_given_classes: float
    mutual: float


def entropy(parts: NDArray[Any], wholes: Any, n: int) -> float:
    """The sum of part / n * log(whole / part).

    Subtracting in integers keeps a part that is nearly the whole accurate. The terms are added
    in sorted order, so that the names and the order of the groups change no bit.
    """
    terms = np.asarray(wholes - parts, dtype=float)
    weights = parts.astype(float)
    terms /= weights
    np.log1p(terms, out=terms)
    terms *= weights
    terms.sort()
    return float(terms.sum()) / n


def expected_entropies(
    observed: Entropies,
    class_sizes: NDArray[Any],
    cluster_sizes: NDArray[Any],
    n: int,
    runner: Runner,
) -> Entropies:
    """The means over all pairs of partitions with these group sizes."""
    if len(class_sizes) == 1 or len(cluster_sizes) == 1:
        return observed
    classes, clusters = _distinct(class_sizes, n), _distinct(cluster_sizes, n)
    # A fixed order makes the result symmetric to the last bit; the longer side makes the tasks.
    swap = (len(classes), classes.tobytes()) < (len(clusters), clusters.tobytes())
    more, fewer = (clusters, classes) if swap else (classes, clusters)
    totals = runner.run(ExpectedInformation(more, fewer, n=n)).totals()
    left = totals["class_given_cluster"] / n, totals["cluster_given_class"] / n
    mutual = totals["mutual"] / n
    return Entropies(observed.classes, observed.clusters, left[swap], left[not swap], mutual)


def _distinct(sizes: NDArray[Any], n: int) -> Structs:
    """A `GROUP_SIZE` for each distinct size of group, among n rows."""
    distinct, repeats = np.unique(sizes, return_counts=True)
    size, rest = distinct.astype(float), (n - distinct).astype(float)
    logs = {"log_size": np.log(size), "surprise": np.log1p(rest / size)}
    return structs(GROUP_SIZE, size=size, rest=rest, repeats=repeats, **logs)


# Up to this many cells a row of input, scanning a dense table is faster than sorting the rows.
DENSE_CELLS_PER_ROW = 3
# A dense table this small is faster whatever the number of rows.
DENSE_CELLS = 2048

ALL_NOISE = "every row is left out, as noise or for want of a class: there is nothing to compare"


@dataclass(frozen=True, eq=False, repr=False)
class CountTable:
    """Classes by clusters. Only occupied cells are kept, row by row, and no group is empty.

    Counts and sizes are int64, or Python integers if their total does not fit in that.
    """

    rows: Codes
    """Each cell's class, as a position in `class_names`."""
    columns: Codes
    """Each cell's cluster, as a position in `cluster_names`."""
    counts: NDArray[Any]
    class_sizes: NDArray[Any]
    cluster_sizes: NDArray[Any]
    class_names: NDArray[Any]
    cluster_names: NDArray[Any]
    n: int
    """The number of rows counted."""
    n_jobs: int | None = None
    """The threads for any later work on the table."""
    is_noise: Mask | None = None
    """Which of the clusters are noise, and so cannot be matched with a class; None if none is."""

    @classmethod
    def from_partitions(cls, reference: Partition, clustering: Partition, runner: Runner) -> Self:
        """Count the rows that neither partition leaves out."""
        first, second = reference.codes, clustering.codes
        check_lengths(reference=len(first), labels=len(second))
        if min(reference.sizes.sum(), clustering.sizes.sum()) < len(first):
            kept = (first != LEFT_OUT) & (second != LEFT_OUT)
            first, second = first[kept], second[kept]
        if not len(first):
            raise UndefinedScoreError(ALL_NOISE)
        classes, clusters = (
            given_codes(codes, k, partial(np.arange, k), in_order=True)
            for codes, k in ((first, len(reference.sizes)), (second, len(clustering.sizes)))
        )
        return cls.from_codes(classes, clusters, runner, named=True).named(reference, clustering)

    def named(self, reference: Labeling, clustering: Labeling) -> Self:
        """Given a table whose names are the codes of two partitions, use their labels instead."""
        is_noise = None if clustering.is_noise is None else clustering.is_noise[self.cluster_names]
        return replace(
            self,
            class_names=reference.names[self.class_names],
            cluster_names=clustering.names[self.cluster_names],
            is_noise=is_noise,
        )

    @classmethod
    def from_codes(
        cls, first: LabelCodes, second: LabelCodes, runner: Runner, *, named: bool
    ) -> Self:
        """Count two equally long labelings. Unless `named`, groups are numbered in any order."""
        if named:
            first, second = first.in_label_order(runner), second.in_label_order(runner)
        one, other, n = first.column, second.column, first.column.n
        is_dense = one.span * other.span <= DENSE_CELLS + DENSE_CELLS_PER_ROW * n
        source = Tally(one, other) if is_dense else Pack(one, other)
        if runner.run(source).escaped:
            first, second = measured(first, second)
            return cls.from_codes(first, second, runner, named=named)
        if isinstance(source, Pack):
            source.keys.sort()
        cells = runner.run(OccupiedCells(source))
        rows, columns, counts, heights, widths, classes, clusters = cells.arrays()
        if named:
            classes, clusters = first.names().take(classes), second.names().take(clusters)
        # A frozen dataclass's own __init__ would take a tenth of the time of a small call.
        table = object.__new__(cls)
        vars(table).update(
            rows=rows,
            columns=columns,
            counts=counts,
            class_sizes=heights,
            cluster_sizes=widths,
            class_names=classes,
            cluster_names=clusters,
            n=n,
            n_jobs=runner.n_jobs,
        )
        return table

    @classmethod
    def from_cells(
        cls,
        rows: NDArray[Any],
        columns: NDArray[Any],
        counts: NDArray[Any],
        class_names: NDArray[Any],
        cluster_names: NDArray[Any],
        n_jobs: int | None = None,
    ) -> Self:
        """Gather positive counts, given in any order. Counts for the same cell are added."""
        check_n_jobs(n_jobs)
        if counts.dtype.kind != "f":
            counts = counts.astype(np.int64 if counts.sum(dtype=float) < 2.0**62 else object)
        classes, rows = np.unique(rows, return_inverse=True)
        clusters, columns = np.unique(columns, return_inverse=True)
        keys, cell = np.unique(rows.astype(np.int64) * len(clusters) + columns, return_inverse=True)
        counts = _sums(cell, counts, len(keys))
        rows, columns = (part.astype(np.int32) for part in np.divmod(keys, len(clusters)))
        sizes = _sums(rows, counts, len(classes)), _sums(columns, counts, len(clusters))
        names = class_names[classes], cluster_names[clusters]
        return cls(rows, columns, counts, *sizes, *names, counts.sum(keepdims=True).item(), n_jobs)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of classes and the number of clusters."""
        return len(self.class_sizes), len(self.cluster_sizes)

    @property
    def same_partition(self) -> bool:
        """Whether the two sides group the rows alike, whatever they call the groups."""
        return len(self.counts) == len(self.class_sizes) == len(self.cluster_sizes)

    @property
    def pairs(self) -> PairCounts:
        """Pairs of rows kept together, split, merged and kept apart, as exact integers."""
        n = self.n
        together = pairs_within(self.counts, n)
        split = pairs_within(self.class_sizes, n) - together
        merged = pairs_within(self.cluster_sizes, n) - together
        return PairCounts(together, split, merged, n * (n - 1) // 2 - together - split - merged)

    @cached_property
    def entropies(self) -> Entropies:
        """The entropies, the conditional entropies and the mutual information, in nats."""
        n = self.n
        classes, clusters = entropy(self.class_sizes, n, n), entropy(self.cluster_sizes, n, n)
        classes_left = entropy(self.counts, self.cluster_sizes.take(self.columns), n)
        clusters_left = entropy(self.counts, self.class_sizes.take(self.rows), n)
        # Either difference is the mutual information; the smaller entropy loses fewer digits.
        whole, left = min((classes, classes_left), (clusters, clusters_left))
        mutual = 0.0 if self._is_independent() else max(whole - left, 0.0)
        return Entropies(classes, clusters, classes_left, clusters_left, mutual)

    def entropies_by_chance(self, *, progress: bool | None = None) -> Entropies:
        """The mean of `entropies` over all shuffles of the rows of one partition."""
        if "_by_chance" not in vars(self):
            with Runner(self.n_jobs, progress) as runner:
                sizes = self.class_sizes, self.cluster_sizes
                vars(self)["_by_chance"] = expected_entropies(
                    self.entropies, *sizes, self.n, runner
                )
        return vars(self)["_by_chance"]

    def expected_mutual_info(self, *, progress: bool | None = None) -> float:
        """The mean mutual information, in nats, over all shuffles of the rows of one partition."""
        return self.entropies_by_chance(progress=progress).mutual

    def _is_independent(self) -> bool:
        """Whether every cell is exactly its row's share of its column."""
        if len(self.counts) < len(self.class_sizes) * len(self.cluster_sizes):
            return False
        if self.counts.item(0) * self.n != self.class_sizes.item(0) * self.cluster_sizes.item(0):
            return False
        expected = np.outer(self.class_sizes.astype(object), self.cluster_sizes.astype(object))
        return np.array_equal(self.counts.astype(object) * self.n, expected.ravel())


def _sums(groups: NDArray[Any], counts: NDArray[Any], n_groups: int) -> NDArray[Any]:
    sums = np.zeros(n_groups, counts.dtype)
    np.add.at(sums, groups, counts)
    return sums


# Each repeat of a noise row is a group of its own in the table, at some 100 bytes.
MAX_NOISE_WEIGHT = 20_000_000


def count_rows(
    first: Partition, second: Partition, noise: Noise, weights: Floats | None, runner: Runner
) -> CountTable:
    """Cross-tabulate two labelings whose noise is marked, with each row as often as its weight."""
    if weights is None:
        first, second = map(noise.for_external, (first, second))
        return CountTable.from_partitions(first, second, runner)
    is_spread = ~(first.is_cluster[first.codes] & second.is_cluster[second.codes])
    is_spread &= noise.policy == "singletons"
    if weights[is_spread].sum() > max(MAX_NOISE_WEIGHT, len(weights)):
        raise UndefinedScoreError(
            f"the noise rows weigh over {MAX_NOISE_WEIGHT:,}, too many to count as singletons; "
            "pass noise='exclude'"
        )
    repeats = np.where(is_spread, weights, weights > 0).astype(np.int64)
    counts = np.where(is_spread, 1, weights).astype(np.int64).repeat(repeats)
    first, second = (
        noise.for_external(side.with_codes(side.codes.repeat(repeats))) for side in (first, second)
    )
    kept = (first.codes != LEFT_OUT) & (second.codes != LEFT_OUT)
    if not kept.any():
        raise UndefinedScoreError("no row of any weight is in a cluster on both sides")
    codes = np.arange(max(len(first.sizes), len(second.sizes)))
    cells = first.codes[kept], second.codes[kept], counts[kept]
    return CountTable.from_cells(*cells, codes, codes, runner.n_jobs).named(first, second)
