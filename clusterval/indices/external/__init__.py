"""Indices that compare two partitions, all read from one contingency table."""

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
from clusterval.statistics.pairs import PairCounts

__all__ = [
    "BestClusters",
    "Contingency",
    "Matching",
    "PairCounts",
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "completeness_score",
    "contingency",
    "contingency_matrix",
    "expected_mutual_information",
    "fowlkes_mallows_score",
    "homogeneity_completeness_v_measure",
    "homogeneity_score",
    "matched_accuracy_score",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "pair_confusion_matrix",
    "purity_score",
    "rand_score",
    "v_measure_score",
    "variation_of_information",
]
