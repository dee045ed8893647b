"""Is this clustering any good? One call, one report."""

from typing import Any

from clusterval.inputs.alignment import check_alignment, row_index
from clusterval.inputs.lazy import is_dask
from clusterval.inputs.noise import Noise, NoisePolicy
from clusterval.runtime.runner import Runner
from clusterval.selection.evaluator import Evaluator
from clusterval.selection.parameters import documented
from clusterval.selection.report import Report


@documented
def evaluate(
    X: Any,
    labels: Any,
    reference: Any = None,
    indices: Any = None,
    *,
    metric: Any = "euclidean",
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    sample_weight: Any = None,
    tol: float | None = None,
    confidence: float = 0.95,
    rng: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **metric_kwds: Any,
) -> Report:
    """Score a clustering by several indices, with notes on how far to trust them.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d), or None
        The points. With None, the labels are only compared with `reference`.
    labels : array-like of shape (n,)
        Each row's cluster; -1 is noise.
    {scoring}
    {running}

    Returns
    -------
    Report
        A score that is undefined is NaN, and a note says why.

    Raises
    ------
    ValueError
        If there is no score to report at all, as for a single cluster and no reference.

    Examples
    --------
    >>> from clusterval import evaluate
    >>> report = evaluate([0, 1, 2, 10, 11, 13], list("aaabbb"), reference=[0, 0, 0, 1, 1, 1])
    >>> report.k, list(report.scores)
    (2, ['ari', 'ami', 'silhouette', 'calinski_harabasz', 'davies_bouldin'])
    >>> round(report.scores["silhouette"], 4)
    0.8383
    """
    if X is None and reference is None:
        raise ValueError("X and reference are both None, so there is nothing to score labels by")
    check_alignment(X=X, labels=labels, reference=reference, sample_weight=sample_weight)
    kind = Evaluator
    if any(map(is_dask, (X, labels, reference))):
        from clusterval.distributed.evaluator import ChunkedEvaluator
        from clusterval.distributed.pairing import pair_rows

        X, labels, reference = pair_rows(n_jobs, X=X, labels=labels, reference=reference)
        kind = ChunkedEvaluator
    with Runner(n_jobs, progress) as runner:
        evaluator = kind.of(
            X,
            reference,
            indices,
            runner,
            metric=metric,
            metric_kwds=metric_kwds,
            noise=Noise(noise, noise_label),
            index=row_index(X, labels, reference),
            sample_weight=sample_weight,
            tol=tol,
            confidence=confidence,
            rng=rng,
        )
        return evaluator.report(evaluator.encode(labels, "labels"), needs_a_score=True)
