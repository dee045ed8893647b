"""The `Backend` for Dask collections. Contingency tables add up over chunks."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._dask.chunks import cut_like
from clusterval._dask.labels import ChunkedPartition
from clusterval._dask.pairing import pair_rows
from clusterval._dask.statistics import ChunkedData, ChunkedStatistics
from clusterval._dask.tasks import Scheduler, merged, shared, task
from clusterval._indices.registry import INDICES, Index
from clusterval._inputs.containers import unsupported
from clusterval._inputs.label_codes import given_codes
from clusterval._inputs.labels import encode_labels, encode_reference
from clusterval._inputs.noise import Noise
from clusterval._inputs.pairing import check_lengths, row_index
from clusterval._inputs.partition import Clustering
from clusterval._runtime.threads import Runner, one_thread
from clusterval._stats.contingency import ALL_NOISE, CountTable
from clusterval.exceptions import UndefinedScoreError
from clusterval.typing import Codes, Floats, Metric

Cells = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]
"""The occupied cells' classes and clusters, as codes, and their counts."""


class OnDask:
    """See `Backend`. Inputs that are in memory are cut into chunks too."""

    def __init__(self, runner: Runner, inputs: Mapping[str, Any]) -> None:
        if inputs.get("sample_weight") is not None:
            self.read_weights(inputs["sample_weight"], 0)
        self.runner, self._index, self._inputs = runner, row_index(*inputs.values()), inputs

    @cached_property
    def _paired(self) -> dict[str, Any]:
        """The inputs in a form whose rows pair. This can take a pass, so refusals come first."""
        return dict(zip(self._inputs, pair_rows(self.runner.n_jobs, **self._inputs), strict=True))

    def check_supports(self, index: Index) -> None:
        """See `Backend`."""
        if not index.on_dask:
            usable = [
                each.name for each in INDICES.values() if each.on_dask and each.kind == index.kind
            ]
            advice = f"use one of {', '.join(usable)} or, if the data fits in memory, .compute() it"
            raise unsupported(f"the index {index.name!r}", advice)

    def read_data(self, X: Any, metric: Metric, options: Mapping[str, Any]) -> ChunkedData:
        """See `Backend`."""
        return ChunkedData.of(self._paired["X"], self.runner, metric, **options)

    def read_labels(
        self, labels: Any, argument: str, *, may_miss: bool = False
    ) -> ChunkedPartition:
        """See `Backend`."""
        encode = encode_reference if may_miss else encode_labels
        return ChunkedPartition.of(self._paired[argument], argument, self.runner, encode)

    def read_weights(self, sample_weight: Any, n: int) -> Floats:
        """Weights have no chunked form."""
        raise unsupported("sample_weight", "repeat the rows, or pass data that is in memory")

    def statistics(
        self, data: ChunkedData, labeling: ChunkedPartition, weights: Floats | None
    ) -> ChunkedStatistics:
        """See `Backend`."""
        return ChunkedStatistics(data, Clustering(labeling, index=self._index), self.runner)

    def measure_together(self, statistics: Sequence[ChunkedStatistics]) -> None:
        """Each labeling has blocks of its own, so there is nothing to share."""

    def count(
        self,
        first: ChunkedPartition,
        second: ChunkedPartition,
        noise: Noise,
        weights: Floats | None,
    ) -> CountTable:
        """See `Backend`."""
        sides = classes, clusters = noise.for_external(first), noise.for_external(second)
        lengths = max((side.codes.chunks[0] for side in sides), key=len)
        shape = len(classes.sizes), len(clusters.sizes)
        pairs = zip(*(cut_like(side.codes, lengths) for side in sides), strict=True)
        sizes = shared(shape)
        total = merged(_add_cells, [task(_count_cells, *pair, sizes) for pair in pairs])
        cells: Cells = Scheduler(self.runner.n_jobs).compute(total)
        if not len(cells[0]):
            raise UndefinedScoreError(ALL_NOISE)
        codes = np.arange(max(shape))
        return CountTable.from_cells(*cells, codes, codes, self.runner.n_jobs).named(*sides)

    def count_labels(self, inputs: Mapping[str, Any], noise: Noise, *, named: bool) -> CountTable:
        """See `Backend`."""
        labelings = {name: self.read_labels(labels, name) for name, labels in inputs.items()}
        check_lengths(**{name: len(each.codes) for name, each in labelings.items()})
        classes, clusters = labelings.values()
        return self.count(classes, noise.marked(clusters), noise, None)


def _count_cells(classes: Codes, clusters: Codes, shape: tuple[int, int]) -> Cells:
    # Rows left out have the code -1, so every code goes up by one.
    first, second = (
        given_codes(codes + 1, k + 1, lambda k=k: np.arange(-1, k), in_order=True)  # type: ignore[misc]
        for codes, k in zip((classes, clusters), shape, strict=True)
    )
    rows, columns, counts = _cells(CountTable.from_codes(first, second, one_thread(), named=True))
    kept = (rows >= 0) & (columns >= 0)
    return rows[kept], columns[kept], counts[kept]


def _add_cells(tables: list[Cells]) -> Cells:
    rows, columns, counts = map(np.concatenate, zip(*tables, strict=True))
    if not len(counts):
        return rows, columns, counts
    codes = np.arange(max(rows.max(), columns.max()) + 1)
    return _cells(CountTable.from_cells(rows, columns, counts, codes, codes))


def _cells(table: CountTable) -> Cells:
    return table.class_names[table.rows], table.cluster_names[table.columns], table.counts
