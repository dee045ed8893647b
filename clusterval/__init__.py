"""Tells you whether a clustering is any good: exactly, and in seconds."""

from clusterval.indices.external.crosstab import Contingency, contingency
from clusterval.indices.external.matching import BestClusters, Matching
from clusterval.indices.external.matrices import (
    contingency_matrix,
    expected_mutual_information,
    mutual_info_score,
    pair_confusion_matrix,
)
from clusterval.indices.external.scores import (
    adjusted_mutual_info_score,
    adjusted_rand_score,
    completeness_score,
    fowlkes_mallows_score,
    homogeneity_completeness_v_measure,
    homogeneity_score,
    matched_accuracy_score,
    normalized_mutual_info_score,
    purity_score,
    rand_score,
    v_measure_score,
    variation_of_information,
)
from clusterval.indices.internal.davies_bouldin import davies_bouldin_score
from clusterval.indices.internal.dbcv import DBCV, dbcv, dbcv_score
from clusterval.indices.internal.dispersion import Dispersion, calinski_harabasz_score, dispersion
from clusterval.indices.internal.dunn import dunn_score
from clusterval.indices.internal.estimate import SilhouetteEstimate, estimate_silhouette
from clusterval.indices.internal.silhouette import silhouette, silhouette_samples, silhouette_score
from clusterval.indices.internal.silhouette_result import ClusterSilhouettes, Silhouette
from clusterval.runtime.config import show_config
from clusterval.runtime.extras import MissingExtraError
from clusterval.runtime.notices import ConventionWarning, UndefinedScoreError
from clusterval.selection.choice import KChoice
from clusterval.selection.choosing import choose_k
from clusterval.selection.clusterers import FitError
from clusterval.selection.comparison import Comparison, compare
from clusterval.selection.evaluation import evaluate
from clusterval.selection.gap import Gap, gap_statistic
from clusterval.selection.report import Report
from clusterval.selection.resampling import Stability, stability
from clusterval.selection.scoring import Scorer, scorer
from clusterval.selection.strength import PredictionStrength, prediction_strength
from clusterval.selection.structure import StructureTest, structure_test
from clusterval.statistics.pairs import PairCounts

__all__ = [
    "DBCV",
    "BestClusters",
    "ClusterSilhouettes",
    "Comparison",
    "Contingency",
    "ConventionWarning",
    "Dispersion",
    "FitError",
    "Gap",
    "KChoice",
    "Matching",
    "MissingExtraError",
    "PairCounts",
    "PredictionStrength",
    "Report",
    "Scorer",
    "Silhouette",
    "SilhouetteEstimate",
    "Stability",
    "StructureTest",
    "UndefinedScoreError",
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "calinski_harabasz_score",
    "choose_k",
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
    "show_config",
    "silhouette",
    "silhouette_samples",
    "silhouette_score",
    "stability",
    "structure_test",
    "v_measure_score",
    "variation_of_information",
]
