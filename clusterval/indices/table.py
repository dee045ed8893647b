"""The one table of indices. Reports, scorers, plots and the invariance tests all read it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from clusterval.indices.external import information, matching, pair_counting
from clusterval.indices.internal.davies_bouldin import davies_bouldin_of
from clusterval.indices.internal.dbcv import dbcv_of
from clusterval.indices.internal.dispersion import calinski_harabasz_of
from clusterval.indices.internal.dunn import dunn_of
from clusterval.indices.internal.silhouette import mean_silhouette
from clusterval.indices.score import Score
from clusterval.statistics.geometry import Geometry

MOSTLY_NOISE = 0.5


@dataclass(frozen=True)
class Index:
    """What there is to know about an index, and how to get it from its statistic."""

    name: str
    title: str
    kind: Literal["internal", "external"]
    larger_is_better: bool
    low: float
    high: float
    symmetric: bool
    """Whether swapping the two partitions leaves the value as it is."""
    compute: Callable[[Any], Score]
    """Internal indices take a `Geometry`, and external ones a `Contingency`."""
    skips_noise: bool = False
    """Whether the value is of the clustered rows alone, so that noise costs it nothing."""

    def over_all_rows(self, score: float, coverage: float) -> float:
        """The score made worse in proportion to the noise that it leaves out."""
        if not self.skips_noise or not score > 0:
            return score
        return score * coverage if self.larger_is_better else score / coverage

    def standing(self, score: float, coverage: float, noise_share: float) -> tuple[bool, float]:
        """What competing labelings are sorted by: larger is better, and NaN has no place.

        A few tight specks can score without limit, so a labeling that is mostly noise comes after
        every one that is not.
        """
        sign = 1 if self.larger_is_better else -1
        return noise_share <= MOSTLY_NOISE, sign * self.over_all_rows(score, coverage)


def _internal(
    name: str,
    title: str,
    compute: Callable[[Geometry], Score],
    *,
    low: float = 0.0,
    high: float = math.inf,
    larger_is_better: bool = True,
    skips_noise: bool = True,
) -> Index:
    return Index(name, title, "internal", larger_is_better, low, high, False, compute, skips_noise)


def _external(
    name: str,
    title: str,
    compute: Callable[[Any], Score],
    *,
    low: float = 0.0,
    high: float = 1.0,
    larger_is_better: bool = True,
    symmetric: bool = True,
) -> Index:
    return Index(name, title, "external", larger_is_better, low, high, symmetric, compute)


_ROWS = [
    _internal("silhouette", "silhouette", lambda g: Score(mean_silhouette(g)), low=-1.0, high=1.0),
    _internal("calinski_harabasz", "Calinski-Harabasz", calinski_harabasz_of),
    _internal("davies_bouldin", "Davies-Bouldin", davies_bouldin_of, larger_is_better=False),
    _internal("dunn", "Dunn", dunn_of),
    _internal("dbcv", "DBCV", dbcv_of, low=-1.0, high=1.0, skips_noise=False),
    _external("ari", "adjusted Rand index", pair_counting.adjusted_rand, low=-0.5),
    _external("ami", "adjusted mutual information", information.adjusted_mutual_info, low=-1.0),
    _external("nmi", "normalized mutual information", information.normalized_mutual_info),
    _external("rand", "Rand index", pair_counting.rand),
    _external("fowlkes_mallows", "Fowlkes-Mallows index", pair_counting.fowlkes_mallows),
    _external("mutual_info", "mutual information", information.mutual_info, high=math.inf),
    _external("homogeneity", "homogeneity", information.homogeneity, symmetric=False),
    _external("completeness", "completeness", information.completeness, symmetric=False),
    _external("v_measure", "V-measure", information.v_measure),
    _external(
        "variation_of_information",
        "variation of information",
        information.information_distance,
        high=math.inf,
        larger_is_better=False,
    ),
    _external("matched_accuracy", "matched accuracy", matching.matched_accuracy),
    _external("purity", "purity", matching.purity, symmetric=False),
]

INDICES: dict[str, Index] = {index.name: index for index in _ROWS}
