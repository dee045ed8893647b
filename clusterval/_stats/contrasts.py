"""Each feature in each cluster, and in the other clusters taken together."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clusterval._inputs.columns import infinite_feature
from clusterval._inputs.partition import Partition
from clusterval._kernels.arguments import FEATURE_SUMS, Structs
from clusterval._kernels.feature_sums import SumColumns, SumSparse
from clusterval._kernels.jobs import Job
from clusterval._runtime.threads import Runner
from clusterval._stats.contingency import CountTable
from clusterval.typing import Floats, Integers

# A feature whose magnitude is beyond 2 ** ± this is summed again at another scale, for its squares.
SAFE_EXPONENT = 400


class Contrast(NamedTuple):
    """Clusters against the rest. The first axis is the cluster, and NaN means no values."""

    counts: Floats
    """How many of the cluster's values are present."""
    means: Floats
    rest_means: Floats
    differences: Floats
    """The cluster's mean less that of the rest, in a unit of the feature's own."""
    variances: Floats
    """The cluster's variance plus that of the rest, in the square of that unit."""


def contrast_numbers(
    values: Any, names: Sequence[Any], clusters: Partition, runner: Runner
) -> Contrast:
    """Shape (k, d), for a list of d columns or a CSR matrix. Errors use the features' `names`."""
    job = partial(SumColumns if isinstance(values, list) else SumSparse, values)
    sums, units = _scaled_sums(job, names, clusters, runner)
    counts, pivots, totals, squares = (sums[f] for f in ("count", "pivot", "total", "squares"))
    with np.errstate(divide="ignore", invalid="ignore", under="ignore"):
        offsets = totals / np.maximum(counts, 1)
        scatters = squares - totals * offsets
        # What a sparse X does not store is 0.
        zeros = clusters.sizes[:, None] - counts - sums["missing"]
        share = counts / np.maximum(counts + zeros, 1)
        scatters += (pivots + offsets) ** 2 * zeros * share
        counts, pivots, offsets = counts + zeros, pivots * share, offsets * share
        # About a value of the feature's own, a constant one is exactly 0.
        origin = np.take_along_axis(pivots, counts.argmax(axis=0)[None], axis=0)
        centred, rest_counts = (pivots - origin) + offsets, _of_others(counts)
        rest_centred = _of_others(counts * centred) / rest_counts
        rest_variances = _of_others(scatters + counts * centred**2) / rest_counts - rest_centred**2
        return Contrast(
            counts,
            np.where(counts > 0, pivots + offsets, np.nan) / units,
            _of_others(counts * (pivots + offsets)) / rest_counts / units,
            centred - rest_centred,
            np.maximum(scatters / counts, 0) + np.maximum(rest_variances, 0),
        )


def _scaled_sums(
    job: Callable[..., Job], names: Sequence[Any], clusters: Partition, runner: Runner
) -> tuple[Structs, Floats]:
    """Shape (k, d): the sums of each feature times its unit. Shape (d,): those units."""
    units = np.ones(len(names))
    sums = np.zeros((len(clusters.sizes), len(names)), FEATURE_SUMS)
    runner.run(job(codes=clusters.codes, units=units, out=sums))
    largest = sums["largest"].max(axis=0)
    if np.isinf(largest).any():
        raise infinite_feature(names[largest.argmax()])
    if np.abs(exponents := np.frexp(largest)[1]).max() > SAFE_EXPONENT:
        units, sums = np.ldexp(units, np.clip(-exponents, -1022, 1023)), np.zeros_like(sums)
        runner.run(job(codes=clusters.codes, units=units, out=sums))
    return sums, units


def _of_others(parts: Floats) -> Floats:
    """For each cluster, the sum over the other clusters. Subtracting from a total could cancel."""
    others = np.zeros(parts.shape)
    others[1:] = parts[:-1].cumsum(axis=0)
    others[:-1] += parts[:0:-1].cumsum(axis=0)[::-1]
    return others


class CategoryContrast(NamedTuple):
    """A feature of categories, as one feature of 0s and 1s for each pair that may matter."""

    clusters: Integers
    categories: NDArray[Any]
    """Each pair's cluster, by its code, and its category. Pairs are in the order of both."""
    shares: Contrast


def contrast_categories(
    feature: Partition, clusters: Partition, runner: Runner
) -> CategoryContrast:
    """Pair each cluster with every category that it has, and the largest one that it lacks."""
    from scipy.sparse import csr_array

    numbered = replace(clusters, names=np.arange(len(clusters.sizes)))
    table = CountTable.from_partitions(numbered, feature, runner)
    cells = csr_array((table.counts.astype(float), (table.rows, table.columns)))
    k, n_categories = cells.shape
    # A cluster that has m categories lacks one of the largest m + 1.
    tried = np.minimum(np.diff(cells.indptr) + 1, n_categories)
    ranks = np.arange(tried.sum()) - (tried.cumsum() - tried).repeat(tried)
    largest = np.argsort(-table.cluster_sizes, kind="stable")[ranks]
    marks = csr_array(
        (np.full(len(ranks), 0.5), (np.arange(k).repeat(tried), largest)), cells.shape
    )
    pairs = (cells + marks).tocoo()  # The half keeps a count of 0 stored.
    inside, counts = np.floor(pairs.data), table.class_sizes[pairs.row].astype(float)
    outside, rest = table.cluster_sizes[pairs.col] - inside, table.n - counts
    with np.errstate(divide="ignore", invalid="ignore"):
        # In whole numbers, so that the two categories of a yes or no tie exactly.
        differences = (inside * rest - outside * counts) / (counts * rest)
        variances = inside * (counts - inside) / counts**2 + outside * (rest - outside) / rest**2
        shares = Contrast(counts, inside / counts, outside / rest, differences, variances)
    return CategoryContrast(table.class_names[pairs.row], table.cluster_names[pairs.col], shares)
