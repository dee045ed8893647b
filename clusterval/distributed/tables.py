"""Contingency tables add."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval.distributed.chunks import cut_like
from clusterval.distributed.labels import ChunkedPartition
from clusterval.distributed.pairing import pair_rows
from clusterval.distributed.tasks import Scheduler, merged, one_thread, shared, task
from clusterval.indices.external.crosstab import Contingency
from clusterval.inputs.alignment import check_lengths
from clusterval.inputs.noise import Noise
from clusterval.inputs.partition import Partition
from clusterval.inputs.slots import coded_slots
from clusterval.runtime.notices import UndefinedScoreError
from clusterval.runtime.runner import Runner
from clusterval.statistics.contingency import ALL_NOISE, CountTable

Cells = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]
"""The occupied cells' classes and clusters, as codes, and their counts."""


def tabulate_chunks(
    reference: Any,
    labels: Any,
    noise: Noise,
    runner: Runner,
    arguments: tuple[str, str],
) -> Contingency:
    """See `tabulate`."""
    reference, labels = pair_rows(runner.n_jobs, **{arguments[0]: reference, arguments[1]: labels})
    classes = ChunkedPartition.of(reference, arguments[0], runner)
    clusters = ChunkedPartition.of(labels, arguments[1], runner)
    check_lengths(**{arguments[0]: len(classes.codes), arguments[1]: len(clusters.codes)})
    return chunked_table(classes, noise.for_external(noise.marked(clusters)), runner)


def chunked_table(classes: Partition, clusters: Partition, runner: Runner) -> Contingency:
    """Count the rows that neither of two chunked partitions leaves out."""
    sides: list[Any] = [classes.codes, clusters.codes]
    lengths = max((codes.chunks[0] for codes in sides), key=len)
    shape = shared((len(classes.sizes), len(clusters.sizes)))
    pairs = zip(*(cut_like(codes, lengths) for codes in sides), strict=True)
    total = merged(_add_cells, [task(_count_cells, *pair, shape) for pair in pairs])
    cells: Cells = Scheduler(runner.n_jobs).compute(total)
    if not len(cells[0]):
        raise UndefinedScoreError(ALL_NOISE)
    codes = np.arange(max(len(classes.sizes), len(clusters.sizes)))
    return Contingency.from_cells(*cells, codes, codes, runner.n_jobs).named(classes, clusters)


def _count_cells(
    classes: NDArray[np.int32], clusters: NDArray[np.int32], shape: tuple[int, int]
) -> Cells:
    # Rows left out have the code -1, so every code goes up by one.
    first, second = (
        coded_slots(codes + 1, k + 1, lambda k=k: np.arange(-1, k), in_order=True)  # type: ignore[misc]
        for codes, k in zip((classes, clusters), shape, strict=True)
    )
    rows, columns, counts = _cells(CountTable.from_slots(first, second, one_thread(), named=True))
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
