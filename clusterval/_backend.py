"""Where the rows are: the one protocol that indices see, and the one place that picks a back end.

A `Backend` reads the user's arguments, and gives the statistics that indices are formulas over.
`InMemory` is here, and the one for Dask is in `_dask/backend.py`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

from clusterval._indices.registry import INDICES, Index
from clusterval._inputs.containers import is_dask
from clusterval._inputs.data import MetricData, check_data
from clusterval._inputs.labels import encode_labels, encode_reference, read_labels
from clusterval._inputs.noise import Noise
from clusterval._inputs.pairing import check_alignment, check_lengths, row_index
from clusterval._inputs.partition import AnyLabeling, Clustering, Partition, check_weights
from clusterval._runtime.threads import Runner
from clusterval._stats.clusters import ClusterStatistics
from clusterval._stats.contingency import CountTable, count_rows
from clusterval._stats.distances.by_pairs import measure_together
from clusterval._stats.distances.means import Formula
from clusterval._stats.moments import Moments
from clusterval._stats.row_scores import RowScores
from clusterval._stats.sampling import Population
from clusterval.typing import Floats, Integers, Metric


class Data(Protocol):
    """X, checked, with its distance."""

    @property
    def metric(self) -> Metric:
        """A key of `DISTANCES`, or the user's function."""

    @property
    def options(self) -> Mapping[str, Any]:
        """The distance's options, such as `p`."""

    @property
    def n(self) -> int:
        """The number of rows."""

    @property
    def d(self) -> int:
        """The number of features."""

    def take(self, positions: Integers) -> Any:
        """A few rows, at rising positions, in memory."""

    def shared(self) -> Self:
        """The same data, set to keep what several labelings can share."""


class Statistics(Protocol):
    """What internal indices read of one clustering. Each statistic is computed once."""

    clustering: Clustering[Any]
    runner: Runner

    def moments(self, *, skews: bool = False, squares_only: bool = False) -> Moments:
        """Each cluster's centroid and its spread about that, in Euclidean terms.

        `squares_only` is quicker for a caller that needs no other power, now or later.
        """

    def scatters(self, q: float) -> Floats:
        """Shape (k,): the power mean, of order q, of each cluster's distances to its centroid."""

    def score_rows(self, formula: Formula) -> RowScores:
        """Apply a formula to every row's mean distances."""

    def mean_score(self, formula: Formula, ranks: Integers | None = None) -> float:
        """The mean of those scores: over all rows, or over the scored rows with these numbers."""

    def population(self, formula: Formula) -> Population:
        """Prepare to estimate that mean from a sample."""


AnyData = TypeVar("AnyData", bound=Data)


class Backend(Protocol[AnyData, AnyLabeling]):
    """Reads the inputs of one call, whose rows `backend_for` has found to be paired."""

    runner: Runner

    def check_supports(self, index: Index) -> None:
        """Refuse an index that has no form here."""

    def read_data(self, X: Any, metric: Metric, options: Mapping[str, Any]) -> AnyData:
        """Check X, the metric and its options."""

    def read_labels(self, labels: Any, argument: str, *, may_miss: bool = False) -> AnyLabeling:
        """Encode labels, which errors call `argument`. If `may_miss`, missing ones are left out."""

    def read_weights(self, sample_weight: Any, n: int) -> Floats:
        """Check a weight for each of n rows."""

    def statistics(
        self, data: AnyData, labeling: AnyLabeling, weights: Floats | None
    ) -> Statistics:
        """The statistics of a labeling whose noise has been dealt with."""

    def measure_together(self, statistics: Sequence[Any]) -> None:
        """Find at once the mean distances of several labelings of one X, where that is quicker."""

    def count(
        self, first: AnyLabeling, second: AnyLabeling, noise: Noise, weights: Floats | None
    ) -> CountTable:
        """The contingency table of two encoded labelings, whose noise is marked."""

    def count_labels(self, inputs: Mapping[str, Any], noise: Noise, *, named: bool) -> CountTable:
        """The same from a reference and a labeling as the user passed them, by argument.

        Unless `named`, the groups may come in any order and under any names.
        """


def backend_for(runner: Runner, inputs: Mapping[str, Any]) -> Backend[Any, Any]:
    """The back end for inputs that are of the same rows, by argument. It checks that they pair."""
    if any(map(is_dask, inputs.values())):
        from clusterval._dask.backend import OnDask

        return OnDask(runner, inputs)
    check_alignment(**inputs)
    return InMemory(runner, row_index(*inputs.values()))


def prepare(
    name: str,
    X: Any,
    labels: Any,
    runner: Runner,
    noise: Noise,
    sample_weight: Any = None,
    metric: Metric = "euclidean",
    options: Mapping[str, Any] | None = None,
) -> Any:
    """Check the arguments of the function for one internal index, and return its `Statistics`."""
    backend = backend_for(runner, {"X": X, "labels": labels, "sample_weight": sample_weight})
    backend.check_supports(INDICES[name])
    data = backend.read_data(X, metric, options or {})
    INDICES[name].check_takes(data.metric, data.options, sample_weight)
    labeling, weights = noise.marked(backend.read_labels(labels, "labels")), None
    check_lengths(X=data.n, labels=len(labeling.codes))
    if sample_weight is not None:
        weights = backend.read_weights(sample_weight, data.n)
        labeling = labeling.without_rows(weights == 0)
    return backend.statistics(data, noise.for_single_index(labeling), weights)


def tabulate(
    reference: Any,
    labels: Any,
    noise: Noise,
    n_jobs: int | None,
    arguments: tuple[str, str] = ("labels_true", "labels_pred"),
    *,
    named: bool = False,
) -> CountTable:
    """Check the arguments of the function for one external index, and return its table."""
    inputs = {arguments[0]: reference, arguments[1]: labels}
    with Runner(n_jobs) as runner:
        return backend_for(runner, inputs).count_labels(inputs, noise, named=named)


@dataclass
class InMemory:
    """The `Backend` for arrays, lists and data frames."""

    runner: Runner
    index: Any = None
    """The pandas index that per-row results carry."""

    def check_supports(self, index: Index) -> None:
        """Every index runs in memory."""

    def read_data(self, X: Any, metric: Metric, options: Mapping[str, Any]) -> MetricData:
        """See `Backend`."""
        return check_data(X, self.runner, metric, **options)

    def read_labels(self, labels: Any, argument: str, *, may_miss: bool = False) -> Partition:
        """See `Backend`."""
        return (encode_reference if may_miss else encode_labels)(labels, argument, self.runner)

    def read_weights(self, sample_weight: Any, n: int) -> Floats:
        """See `Backend`."""
        return check_weights(sample_weight, n)

    def statistics(
        self, data: MetricData, labeling: Partition, weights: Floats | None
    ) -> ClusterStatistics:
        """See `Backend`."""
        scored = labeling if weights is None else labeling.without_rows(weights == 0)
        return ClusterStatistics(data, Clustering(scored, weights, self.index), self.runner)

    def measure_together(self, statistics: Sequence[ClusterStatistics]) -> None:
        """See `Backend`. Not for transformed rows, which may differ with each labeling's noise."""
        data = statistics[0].data
        if (
            data.distance.measures == "length"
            and "w" not in data.options
            and not statistics[0].is_sparse
        ):
            measure_together([each.method.by_pairs for each in statistics if each.method.by_pairs])

    def count(
        self, first: Partition, second: Partition, noise: Noise, weights: Floats | None
    ) -> CountTable:
        """See `Backend`."""
        return count_rows(first, second, noise, weights, self.runner)

    def count_labels(self, inputs: Mapping[str, Any], noise: Noise, *, named: bool) -> CountTable:
        """See `Backend`. Integers and categoricals are counted where they lie."""
        runner, ((name, reference), (other_name, labels)) = self.runner, inputs.items()
        first, second = (
            read_labels(reference, name, runner),
            read_labels(labels, other_name, runner),
        )
        if first.column.n != second.column.n:
            check_lengths(**{name: first.column.n, other_name: second.column.n})
        if noise.changes_tables:
            return self.count(
                first.partition(runner), noise.marked(second.partition(runner)), noise, None
            )
        table = CountTable.from_codes(first, second, runner, named=named)
        return replace(table, is_noise=noise.among(table.cluster_names)) if named else table
