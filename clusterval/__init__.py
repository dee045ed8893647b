"""Tells you whether a clustering is any good: exactly, and in seconds."""

from clusterval.indices.external import *  # noqa: F403
from clusterval.indices.internal import *  # noqa: F403
from clusterval.indices.internal.estimate import SilhouetteEstimate as SilhouetteEstimate
from clusterval.indices.internal.estimate import estimate_silhouette as estimate_silhouette
from clusterval.runtime.config import show_config as show_config
from clusterval.runtime.notices import ConventionWarning as ConventionWarning
from clusterval.runtime.notices import NoiseLabelWarning as NoiseLabelWarning
from clusterval.selection import *  # noqa: F403
