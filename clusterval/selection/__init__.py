"""Reports, choosing k, gap and stability. They call the indices and hold no formula of theirs."""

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

__all__ = [
    "Comparison",
    "FitError",
    "Gap",
    "KChoice",
    "PredictionStrength",
    "Report",
    "Scorer",
    "Stability",
    "StructureTest",
    "choose_k",
    "compare",
    "evaluate",
    "gap_statistic",
    "prediction_strength",
    "scorer",
    "stability",
    "structure_test",
]
