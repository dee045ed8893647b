"""The statistics of one clustering, each computed once however many indices read it."""

import numpy as np
from numpy.typing import NDArray

from clusterval.inputs.clustering import Clustering
from clusterval.inputs.points import Points
from clusterval.runtime.runner import Runner
from clusterval.statistics.distances.centroids import nearest_centroids
from clusterval.statistics.groups import Groups, group_rows
from clusterval.statistics.moments import Moments, cluster_moments, radius_sums

# Scaled mean squared distances under this have lost digits to underflow.
LEAST_SQUARE = 2.0**-900


class Geometry:
    """A clustering, and the runner that computes its statistics on first use."""

    def __init__(self, clustering: Clustering, runner: Runner) -> None:
        self.clustering = clustering
        self.runner = runner
        self._members: Groups | None = None
        self._moments: Moments | None = None
        data = clustering.space.data
        if isinstance(data, Points) and data.may_underflow:
            self._refuse_underflow()

    @property
    def points(self) -> Points:
        """The rows of X."""
        return self.clustering.space.points

    @property
    def members(self) -> Groups:
        """The rows of each cluster."""
        if self._members is None:
            self._members = group_rows(self.clustering.partition, self.runner)
        return self._members

    @property
    def scored_rows(self) -> NDArray[np.int64]:
        """The rows that are not left out, in order."""
        return np.flatnonzero(self.clustering.partition.codes >= 0)

    def moments(self, *, skews: bool = False) -> Moments:
        """The Euclidean moments of each cluster."""
        if self._moments is None or (skews and self._moments.skews is None):
            partition, weights = self.clustering.partition, self.clustering.weights
            self._moments = cluster_moments(
                self.points, partition, self.runner, weights, skews=skews
            )
        return self._moments

    def scatters(self, q: float) -> NDArray[np.float64]:
        """Each cluster's power mean, of order q, of the distances to its centroid."""
        moments, clustering = self.moments(), self.clustering
        if q in (1, 2):
            return moments.radius if q == 1 else np.sqrt(moments.spread)
        codes, scored = clustering.partition.codes, clustering.scored
        radii = np.empty(len(codes))
        radius_sums(self.points, codes, moments.parts, self.runner, radii=radii)
        codes, radii = codes[scored], radii[scored]
        # Powers are taken of shares of the largest radius, so that none overflows.
        largest = np.zeros(len(moments.counts))
        np.maximum.at(largest, codes, radii)
        with np.errstate(under="ignore"):
            powers = (radii / np.where(largest > 0, largest, 1)[codes]) ** q
        if clustering.weights is not None:
            powers *= clustering.weights[scored]
        return largest * (np.bincount(codes, powers) / moments.counts) ** (1 / q)

    def _refuse_underflow(self) -> None:
        moments, rows, codes = self.moments(), self.scored_rows, self.clustering.partition.codes
        found = nearest_centroids(self.points, codes, rows, moments, moments.spread, self.runner)
        if (lost := found.nearest < LEAST_SQUARE).any():
            raise ValueError(
                f"the distances around row {lost.argmax()} of X are over 1e190 times smaller than "
                "its largest value, so float64 cannot hold the squares of both; look for a "
                "placeholder such as 1e308"
            )
