"""Tells you whether a clustering is any good."""

from clusterval._display.result import Result
from clusterval._evaluate.compare import Comparison, compare
from clusterval._evaluate.evaluate import evaluate
from clusterval._evaluate.profiles import ClusterProfiles, cluster_profiles
from clusterval._evaluate.report import Report
from clusterval._indices.bcubed import bcubed_score
from clusterval._indices.calinski_harabasz import Dispersion, calinski_harabasz_score, dispersion
from clusterval._indices.contingency import Contingency, contingency, contingency_matrix
from clusterval._indices.davies_bouldin import davies_bouldin_score
from clusterval._indices.dbcv import DBCV, dbcv, dbcv_score
from clusterval._indices.dunn import dunn_score
from clusterval._indices.estimate import SilhouetteEstimate, estimate_silhouette
from clusterval._indices.information import (
    adjusted_mutual_info_score,
    expected_mutual_information,
    mutual_info_score,
    normalized_mutual_info_score,
    variation_of_information,
)
from clusterval._indices.matching import (
    BestClusters,
    Matching,
    matched_accuracy_score,
    purity_score,
)
from clusterval._indices.pair_counting import (
    adjusted_rand_score,
    fowlkes_mallows_score,
    pair_confusion_matrix,
    rand_score,
)
from clusterval._indices.separation import Separation, separation
from clusterval._indices.silhouette import (
    ClusterSilhouettes,
    Silhouette,
    silhouette,
    silhouette_samples,
    silhouette_score,
)
from clusterval._indices.v_measure import (
    completeness_score,
    homogeneity_completeness_v_measure,
    homogeneity_score,
    v_measure_score,
)
from clusterval._runtime.machine import show_config
from clusterval._selection.choose_k import choose_k
from clusterval._selection.gap import Gap, gap_statistic
from clusterval._selection.k_choice import KChoice
from clusterval._selection.prediction_strength import PredictionStrength, prediction_strength
from clusterval._selection.scorer import Scorer, scorer
from clusterval._selection.stability import Stability, stability
from clusterval._selection.structure import StructureTest, structure_test
from clusterval._selection.tune import Tuning, tune
from clusterval._stats.contingency import PairCounts
from clusterval.exceptions import (
    ConventionWarning,
    FitError,
    MissingExtraError,
    UndefinedScoreError,
)
from clusterval.typing import Average, BoxKind, Metric, NoisePolicy

__version__: str

__all__ = [
    "DBCV",
    "Average",
    "BestClusters",
    "BoxKind",
    "ClusterProfiles",
    "ClusterSilhouettes",
    "Comparison",
    "Contingency",
    "ConventionWarning",
    "Dispersion",
    "FitError",
    "Gap",
    "KChoice",
    "Matching",
    "Metric",
    "MissingExtraError",
    "NoisePolicy",
    "PairCounts",
    "PredictionStrength",
    "Report",
    "Result",
    "Scorer",
    "Separation",
    "Silhouette",
    "SilhouetteEstimate",
    "Stability",
    "StructureTest",
    "Tuning",
    "UndefinedScoreError",
    "__version__",
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "bcubed_score",
    "calinski_harabasz_score",
    "choose_k",
    "cluster_profiles",
    "compare",
    "completeness_score",
    "contingency",
    "contingency_matrix",
    "davies_bouldin_score",
    "dbcv",
    "dbcv_score",
    "dispersion",
    "dunn_score",
    "estimate_silhouette",
    "evaluate",
    "expected_mutual_information",
    "fowlkes_mallows_score",
    "gap_statistic",
    "homogeneity_completeness_v_measure",
    "homogeneity_score",
    "matched_accuracy_score",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "pair_confusion_matrix",
    "prediction_strength",
    "purity_score",
    "rand_score",
    "scorer",
    "separation",
    "show_config",
    "silhouette",
    "silhouette_samples",
    "silhouette_score",
    "stability",
    "structure_test",
    "tune",
    "v_measure_score",
    "variation_of_information",
]


def __getattr__(name: str) -> str:
    """The version is looked up on first use, which would otherwise double the time to import."""
    if name == "__version__":
        from clusterval._runtime.machine import version

        return version()
    raise AttributeError(f"module 'clusterval' has no attribute {name!r}")
