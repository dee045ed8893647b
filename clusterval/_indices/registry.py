"""The table of indices, which reports, scorers, plots and the command all read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

import numpy as np

from clusterval._inputs.metrics import DISTANCES
from clusterval._runtime.messages import warn
from clusterval._stats.contingency import CountTable
from clusterval.exceptions import ConventionWarning, UndefinedScoreError
from clusterval.typing import Floats, Metric

# A labeling with more than this share of noise ranks below any with less.
MOSTLY_NOISE = 0.5


class Score(NamedTuple):
    """What a formula returns. Functions turn `convention` into a warning, reports into a note."""

    value: float
    convention: str | None = None
    parts: Mapping[str, Any] = MappingProxyType({})
    """Fuller results that a report keeps, under the names of its attributes."""

    def announced(self) -> float:
        """The value, after a `ConventionWarning` if one is due."""
        if self.convention:
            warn(self.convention, ConventionWarning)
        return self.value


@dataclass(frozen=True)
class Index:
    """All there is to know of an index."""

    name: str
    title: str
    formula: str
    """The function that turns its statistic into a `Score`, as "file.function" in this folder."""
    needs: Literal["mean distances", "centroids", "extremes", "valleys", "table"]
    """The statistic that it reads. Centroids are always Euclidean; a table needs a reference."""
    low: float = 0.0
    high: float = math.inf
    larger_is_better: bool = True
    is_default: bool = False
    symmetric: bool = False
    """Whether swapping the two partitions leaves the value as it is."""
    scores_rows: bool = False
    """Whether it gives a report a value for each row, to plot or to write out."""
    skips_noise: bool = False
    """Whether noise rows that are left out cost it nothing."""
    metrics: tuple[str, ...] | None = None
    """The distances that it takes, without feature weights; None for any."""
    default_metric: str | None = None
    """The distance that it uses in a report that names none, if that is not the Euclidean."""
    needs_dimension: bool = False
    """Whether it reads the number of features, which a precomputed matrix does not tell."""
    takes_weights: bool = True
    on_dask: bool = True
    is_exact: bool = True
    """If not, it reads a sample of rows, so their order changes its value a little."""
    estimate: str | None = None
    """The function that takes the place of `formula` when a report has `tol=`."""

    @property
    def kind(self) -> Literal["internal", "external"]:
        """Internal indices judge by the data, and external ones by a reference."""
        return "external" if self.needs == "table" else "internal"

    @property
    def direction(self) -> str:
        """Which way is better, in a word."""
        return "higher" if self.larger_is_better else "lower"

    def compute(self, statistic: Any, precision: Any = None) -> Score:
        """Apply the formula to a `Statistics` or a `CountTable`, or estimate it to a precision."""
        is_estimated = self.estimate is not None and precision is not None
        file, function = str(self.estimate if is_estimated else self.formula).split(".")
        formula = getattr(import_module(f"{__package__}.{file}"), function)
        return formula(statistic, precision) if is_estimated else formula(statistic)

    def check_takes(self, metric: Metric, options: Mapping[str, Any], weights: Any) -> None:
        """Refuse a distance or weights under which the index has no value."""
        if weights is not None and not self.takes_weights:
            raise UndefinedScoreError(
                f"{self.title} takes no sample_weight; repeat the rows instead"
            )
        if self.metrics is not None and metric not in self.metrics:
            raise UndefinedScoreError(
                f"{self.title} does not take {'a function' if callable(metric) else metric} as its "
                f"metric; use one of {', '.join(self.metrics)}"
            )
        if self.metrics is not None and "w" in options:
            raise UndefinedScoreError(
                f"{self.title} takes no feature weights w; scale the columns of X"
            )
        if self.needs_dimension and metric == "precomputed" and "dimension" not in options:
            raise UndefinedScoreError(
                f"{self.title} depends on the number of features, which distances do not tell; "
                "pass it as dimension"
            )

    def merit(self, values: Any) -> Floats:
        """Values of the index, negated if need be so that larger is better."""
        return np.asarray(values, dtype=float) * (1 if self.larger_is_better else -1)

    def over_all_rows(self, score: float, coverage: float) -> float:
        """The score made worse in proportion to the noise that it leaves out."""
        if not self.skips_noise or not score > 0:
            return score
        return score * coverage if self.larger_is_better else score / coverage

    def standing(self, score: float, coverage: float, noise_share: float) -> tuple[bool, float]:
        """A key by which the best of several labelings sorts last. The score must not be NaN.

        A few tiny, tight clusters can score without limit, so a labeling that is mostly noise is
        worse than every one that is not.
        """
        return noise_share <= MOSTLY_NOISE, float(self.merit(self.over_all_rows(score, coverage)))


def _distances(*extremes: str) -> tuple[str, ...]:
    return tuple(name for name, distance in DISTANCES.items() if distance.extremes in extremes)


_Usual = partial(Index, is_default=True, skips_noise=True)
_Extreme = partial(Index, needs="extremes", on_dask=False)
_External = partial(Index, needs="table", high=1.0, symmetric=True, skips_noise=True)

# fmt: off
INDICES = {index.name: index for index in [
    _Usual("silhouette", "silhouette", "silhouette.silhouette_in_report", "mean distances",
           low=-1.0, high=1.0, scores_rows=True, estimate="estimate.estimate_in_report"),
    _Usual("calinski_harabasz", "Calinski-Harabasz", "calinski_harabasz.calinski_harabasz",
           "centroids"),
    _Usual("davies_bouldin", "Davies-Bouldin", "davies_bouldin.davies_bouldin", "centroids",
           larger_is_better=False),
    _Extreme("dunn", "Dunn", "dunn.dunn", skips_noise=True,
             metrics=_distances("squared", "rooted", "direct")),
    _Extreme("dbcv", "DBCV", "dbcv.dbcv_in_report", low=-1.0, high=1.0, takes_weights=False,
             metrics=(*_distances("squared", "rooted"), "manhattan", "precomputed"),
             default_metric="sqeuclidean", needs_dimension=True),
    Index("separation", "separation", "separation.separation_in_report", "valleys", high=1.0,
          on_dask=False, is_exact=False),
    _External("ari", "adjusted Rand index", "pair_counting.adjusted_rand", low=-0.5,
              is_default=True),
    _External("ami", "adjusted mutual information", "information.adjusted_mutual_info", low=-1.0,
              is_default=True),
    _External("nmi", "normalized mutual information", "information.normalized_mutual_info"),
    _External("rand", "Rand index", "pair_counting.rand"),
    _External("fowlkes_mallows", "Fowlkes-Mallows index", "pair_counting.fowlkes_mallows"),
    _External("mutual_info", "mutual information", "information.mutual_info", high=math.inf),
    _External("homogeneity", "homogeneity", "v_measure.homogeneity", symmetric=False),
    _External("completeness", "completeness", "v_measure.completeness", symmetric=False),
    _External("v_measure", "V-measure", "v_measure.v_measure"),
    _External("bcubed", "B-cubed F", "bcubed.f_measure"),
    _External("bcubed_precision", "B-cubed precision", "bcubed.precision", symmetric=False),
    _External("bcubed_recall", "B-cubed recall", "bcubed.recall", symmetric=False),
    _External("variation_of_information", "variation of information",
              "information.information_distance", high=math.inf, larger_is_better=False),
    _External("matched_accuracy", "matched accuracy", "matching.matched_accuracy"),
    _External("purity", "purity", "matching.purity", symmetric=False),
]}
# fmt: on


def find_index(name: Any) -> Index:
    """The row of the table of indices with this name."""
    if not isinstance(name, str) or name not in INDICES:
        raise ValueError(f"there is no index {name!r}; the names are {', '.join(INDICES)}")
    return INDICES[name]


def direction_of(name: str) -> str:
    """Which way is better, for an index or for a criterion such as stability that is none."""
    return INDICES[name].direction if name in INDICES else "higher"


def default_indices(kind: str) -> list[Index]:
    """The internal or the external indices that a report has, unless others are named."""
    return [index for index in INDICES.values() if index.is_default and index.kind == kind]


def identical(index: str, table: CountTable) -> Score:
    """1, for an external index that is 0/0 because both partitions are the same trivial one."""
    shape = _trivial_shape(len(table.class_sizes))
    return Score(1.0, f"{index} is 0/0, as both partitions have {shape}; they agree, so it is 1")


def undefined(index: str, table: CountTable) -> Score:
    """0, for an external index that is 0/0 because one of two different partitions is trivial."""
    causes = " and ".join(
        f"{side} has {_trivial_shape(k)}"
        for side, k in zip(("the reference", "the clustering"), table.shape, strict=True)
        if k in (1, table.n)
    )
    return Score(0.0, f"{index} is 0/0, as {causes}; it is 0 by convention")


def _trivial_shape(n_groups: int) -> str:
    return "only singletons" if n_groups > 1 else "a single cluster"
