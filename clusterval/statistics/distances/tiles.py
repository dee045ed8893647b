"""Measures blocks with the vectorised tile kernel."""

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.clustering import Clustering
from clusterval.inputs.points import Points
from clusterval.runtime.dispatch import kernels
from clusterval.runtime.runner import Runner
from clusterval.statistics.distances.nearness import Nearness
from clusterval.statistics.groups import Groups


class TileMeasurer:
    """A `Measurer` for the distances named in src/geometry/tile.pxi."""

    row_cost = 48

    def __init__(
        self, points: Points, clustering: Clustering, runner: Runner, form: str, p: float = 0
    ) -> None:
        self._points = points
        self._clustering = clustering
        self._runner = runner
        self._form = form, p
        self._pairs = kernels(f"pairs_{points.precision}")
        self.precision = points.precision
        self.scales: tuple[float, ...] = (points.scale,)
        self.pair_cost: float = self._pairs.nanoseconds_per_pair(form, points.values.shape[1])

    def add_sums(
        self, listed: NDArray[np.int64], blocks: NDArray[np.int64], sums: NDArray[np.float64]
    ) -> None:
        """See `Measurer`."""
        weights = self._clustering.weights
        job = self._pairs.BlockSums(self._points, weights, *self._form, listed, blocks, sums)
        while job.next_wave():
            self._runner.run(job)

    def sweep(
        self, rows: NDArray[np.int64], members: Groups, clusters: range, found: Nearness
    ) -> None:
        """See `Measurer`."""
        clustering, first, stop = self._clustering, clusters.start, clusters.stop
        job = self._pairs.Nearest(
            self._points, rows, clustering.partition.codes,
            self._points, members.of(clusters), clustering.weights, *self._form,
            first, members.starts[first + 1 : stop + 1] - members.starts[first],
            clustering.counts[first:stop], None, found,
        )  # fmt: skip
        self._runner.run(job)
