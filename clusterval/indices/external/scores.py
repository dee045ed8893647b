"""The external indices as functions of two labelings, under scikit-learn's names."""

from typing import Any

from clusterval.indices.external.crosstab import tabulate
from clusterval.indices.external.information import Average
from clusterval.indices.parameters import documented
from clusterval.inputs.noise import Noise, NoisePolicy


@documented
def rand_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """The Rand index: the share of pairs of rows that both partitions treat alike.

    Parameters
    ----------
    {labels}
    {noise}
    {n_jobs}

    Returns
    -------
    float
        From 0 to 1. It is not corrected for chance, and nears 1 as the groups multiply.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.rand_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.8333
    """
    return tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs).rand()


@documented
def adjusted_rand_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """The adjusted Rand index: agreement on pairs of rows, corrected for chance.

    Parameters
    ----------
    {labels}
    {noise}
    {n_jobs}

    Returns
    -------
    float
        From -0.5 to 1: about 0 for unrelated partitions, and 1 for the same one.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.adjusted_rand_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.5714
    """
    return tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs).ari()


@documented
def fowlkes_mallows_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """The Fowlkes-Mallows index: the geometric mean of the precision and recall of pairs.

    Parameters
    ----------
    {labels}
    {noise}
    {n_jobs}

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.fowlkes_mallows_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.7071
    """
    return tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs).fowlkes_mallows()


@documented
def normalized_mutual_info_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    average_method: Average = "arithmetic",
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """Mutual information over an average of the two partitions' entropies.

    Parameters
    ----------
    {labels}
    {average}
    {noise}
    {n_jobs}

    Returns
    -------
    float
        From 0 to 1. It is not corrected for chance, so it favours many clusters.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.normalized_mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.8
    """
    return tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs).nmi(average_method)


@documented
def adjusted_mutual_info_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    average_method: Average = "arithmetic",
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> float:
    """Mutual information, corrected for chance by its exact expectation.

    Parameters
    ----------
    {labels}
    {average}
    {noise}
    {n_jobs}
    {progress}

    Returns
    -------
    float
        At most 1: about 0 for unrelated partitions, and 1 for the same one.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.adjusted_mutual_info_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.5714
    """
    return tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs).ami(
        average_method, progress=progress
    )


@documented
def homogeneity_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """How far each cluster holds rows of one class only.

    Parameters
    ----------
    {labels}
    {noise}
    {n_jobs}

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.homogeneity_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    1.0
    """
    return tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs).homogeneity()


@documented
def completeness_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """How far each class lies in one cluster only.

    Parameters
    ----------
    {labels}
    {noise}
    {n_jobs}

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.completeness_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.6667
    """
    return tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs).completeness()


@documented
def v_measure_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    beta: float = 1.0,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """The V-measure: the weighted harmonic mean of homogeneity and completeness.

    Parameters
    ----------
    {labels}
    {beta}
    {noise}
    {n_jobs}

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.v_measure_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.8
    """
    return tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs).v_measure(beta)


@documented
def homogeneity_completeness_v_measure(
    labels_true: Any,
    labels_pred: Any,
    *,
    beta: float = 1.0,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> tuple[float, float, float]:
    """Homogeneity, completeness and the V-measure, from one table.

    Parameters
    ----------
    {labels}
    {beta}
    {noise}
    {n_jobs}

    Returns
    -------
    tuple of three floats
        Each from 0 to 1.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.homogeneity_completeness_v_measure([0, 0, 1, 1], [0, 0, 0, 0])
    (0.0, 1.0, 0.0)
    """
    table = tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs)
    return table.homogeneity(), table.completeness(), table.v_measure(beta)


@documented
def variation_of_information(
    labels_true: Any,
    labels_pred: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """The variation of information: a true distance between partitions.

    Parameters
    ----------
    {labels}
    {noise}
    {n_jobs}

    Returns
    -------
    float
        In nats, from 0 for the same partition to log(n).

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.variation_of_information([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.3466
    """
    return tabulate(
        labels_true, labels_pred, Noise(noise, noise_label), n_jobs
    ).variation_of_information()


@documented
def matched_accuracy_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """Accuracy under the best one-to-one assignment of clusters to classes.

    Parameters
    ----------
    {labels}
    {noise}
    {n_jobs}

    Returns
    -------
    float
        From 0 to 1. Noise, and rows in a group left without a partner, count as errors.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.matched_accuracy_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    0.75
    """
    return tabulate(
        labels_true, labels_pred, Noise(noise, noise_label), n_jobs, named=True
    ).matched_accuracy()


@documented
def purity_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    noise: NoisePolicy | None = None,
    noise_label: Any = None,
    n_jobs: int | None = None,
) -> float:
    """The share of rows in their cluster's largest class. Clusters may share a class.

    Parameters
    ----------
    {labels}
    {noise}
    {n_jobs}

    Returns
    -------
    float
        From 0 to 1. Splitting a cluster never lowers it.

    Examples
    --------
    >>> import clusterval as cv
    >>> round(cv.purity_score([0, 0, 1, 1], [0, 0, 1, 2]), 4)
    1.0
    """
    return tabulate(labels_true, labels_pred, Noise(noise, noise_label), n_jobs).purity()
