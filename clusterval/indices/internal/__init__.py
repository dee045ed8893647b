"""Indices that judge a clustering by its data alone."""

from clusterval.indices.internal.davies_bouldin import davies_bouldin_score
from clusterval.indices.internal.dbcv import DBCV, dbcv, dbcv_score
from clusterval.indices.internal.dispersion import Dispersion, calinski_harabasz_score, dispersion
from clusterval.indices.internal.dunn import dunn_score
from clusterval.indices.internal.silhouette import silhouette, silhouette_samples, silhouette_score
from clusterval.indices.internal.silhouette_result import ClusterSilhouettes, Silhouette

__all__ = [
    "DBCV",
    "ClusterSilhouettes",
    "Dispersion",
    "Silhouette",
    "calinski_harabasz_score",
    "davies_bouldin_score",
    "dbcv",
    "dbcv_score",
    "dispersion",
    "dunn_score",
    "silhouette",
    "silhouette_samples",
    "silhouette_score",
]
