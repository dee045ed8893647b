"""The descriptions of the parameters that the selection functions share."""

from clusterval.indices import parameters
from clusterval.indices.parameters import Function

_METRIC = """\
metric : str or callable
    The distance, as for `silhouette`. Further keywords are passed to it."""

_PARAMETERS = {
    "metric": _METRIC,
    "scoring": f"""\
reference : array-like of shape (n,), optional
    Known classes to compare with. Rows whose class is missing leave the external indices.
indices : str, list of str or "all", optional
    The indices to compute. By default the silhouette, Calinski-Harabasz and Davies-Bouldin.
    A reference adds ARI and AMI, unless external indices are named.
{_METRIC}
noise : {{"cluster", "exclude", "singletons"}}, optional
    What becomes of noise rows. By default they are left out of the internal indices, and are
    one group in the external ones.
{parameters.PARAMETERS["noise_label"]}
sample_weight : array-like of shape (n,), optional
    Whole counts, equal to repeating rows.
tol : float, optional
    Estimate the silhouette, to a confidence interval of at most this half-width.
confidence : float
    The level of that interval.
rng : int or numpy.random.Generator, optional
    Seeds that estimate.""",
    "running": "{n_jobs}\n{progress}".format_map(parameters.PARAMETERS),
    "clusterer_of_k": """\
clusterer : estimator or callable, optional
    An estimator with `n_clusters` or `n_components`, a pipeline that ends in one, or a
    function ``f(X, k)`` that returns labels. By default, scikit-learn's KMeans with 10 starts.
ks : iterable of int, optional
    The numbers of clusters to try. By default 1 to 10.""",
    "clusterer": """\
clusterer : estimator or callable
    An estimator, a pipeline that ends in one, or a function ``f(X)`` that returns labels.""",
    "references": """\
n_references : int
    The number of data sets with no clusters to draw.
box : {"pca", "axes"}
    They are uniform in the box of X's principal axes, or in that of its features.""",
    "repeating": """\
rng : int or numpy.random.Generator, optional
    Seeds every draw, and each `random_state` of the estimator that is None.
n_jobs : int, optional
    Fits to run at once, which changes no result. By default, one for each core.
progress : bool, optional
    Whether to show a bar. By default, on a terminal or in a notebook, after two seconds.""",
}


def documented(function: Function) -> Function:
    """Fill a docstring's placeholders with these descriptions."""
    return parameters.documented(function, _PARAMETERS)
