"""What a careful analyst would point out. A note reads sizes, summaries or a few rows of X."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clusterval._backend import Data
from clusterval._indices.estimate import SilhouetteEstimate
from clusterval._indices.registry import Index
from clusterval._indices.silhouette import Silhouette
from clusterval._inputs.metrics import distance_of, metric_title
from clusterval._inputs.partition import Labeling, cluster_counts
from clusterval._runtime.messages import counted, first_few, percent
from clusterval.typing import Floats, Integers, Metric

# A cluster dominates if it holds over half of the rows and this many times as many as the next.
DOMINANCE = 3
MANY_NEGATIVE = 0.1
WEAK_SILHOUETTE = 0.25
# Kaufman and Rousseeuw's (1990) bands: what a mean silhouette above each value says.
SILHOUETTE_BANDS = {
    0.7: "are compact and far from each other",
    0.5: "are reasonably distinct",
    WEAK_SILHOUETTE: "are only weakly distinct, or are not round",
    -2.0: "overlap, or are not round",
}
# The widest feature's spread over that of the lower quartile of features.
UNEVEN_SCALES = 10
# The standard deviation of distances over their mean. Noise in 50 dimensions has about this.
CONCENTRATED = 0.1
HIGH_DIMENSION = 20
# Bounds on the sample of X. More would cost time and change no note.
SAMPLE_ROWS, SAMPLE_CELLS, FEWEST_SAMPLE_ROWS = 1000, 500_000, 30


def size_notes(names: NDArray[Any], sizes: Integers) -> Iterator[str]:
    """Clusters of one point."""
    if len(singletons := names[sizes == 1]):
        yield (
            f"{counted(len(singletons), 'singleton cluster')} ({first_few(singletons)}): a point "
            "alone in its cluster has no spread, and by convention a silhouette of 0."
        )


def dominance_notes(
    names: NDArray[Any], sizes: Integers, silhouette: Silhouette | None
) -> Iterator[str]:
    """One cluster so large that a mean over points is mostly about it."""
    if len(sizes) < 2:
        return
    second, first = np.partition(sizes, -2)[-2:]
    if first > sizes.sum() / 2 and first >= DOMINANCE * second:
        note = (
            f"Cluster {names[sizes.argmax()]} holds {percent(first / sizes.sum())} of the "
            "clustered rows, so it dominates every mean over points."
        )
        if silhouette is not None:
            note += f" Counting clusters equally, the silhouette is {silhouette.macro_score:.3f}."
        yield note


def silhouette_verdict(silhouette: Silhouette | None) -> str:
    """A sentence on the mean silhouette, for a reader who does not know its scale."""
    if silhouette is None:
        return ""
    reading = next(text for least, text in SILHOUETTE_BANDS.items() if silhouette.score > least)
    return f"By the silhouette, {silhouette.score:.2f} out of 1, the clusters {reading}."


def silhouette_notes(
    silhouette: Silhouette | None, estimate: SilhouetteEstimate | None
) -> Iterator[str]:
    """Approximate values, many points on the wrong side, or little separation overall."""
    if silhouette is not None:
        if not silhouette.exact:
            yield (
                f"The silhouettes are approximate: 99% are within {silhouette.error:.2g} of the "
                "exact ones. One that is that near to 0 may have the wrong sign."
            )
        clusters = silhouette.clusters
        share = float(np.average(clusters.share_negative, weights=clusters.sizes))
        if share >= MANY_NEGATIVE:
            worst = clusters.share_negative.argmax()
            yield (
                f"{percent(share)} of the points have a negative silhouette: on average they are "
                f"nearer to another cluster than to their own. In cluster {clusters.names[worst]} "
                f"it is {percent(clusters.share_negative[worst])}."
            )
    if (result := silhouette or estimate) and result.score < WEAK_SILHOUETTE:
        yield (
            f"The silhouette is under {WEAK_SILHOUETTE}: the clusters overlap, or are not round. "
            "Data with no clusters may score as well, so test for structure."
        )


def reference_notes(classes: Labeling, weights: Floats | None) -> Iterator[str]:
    """Rows whose class is missing."""
    n = len(classes.codes) if weights is None else weights.sum()
    if n_missing := int(n - cluster_counts(classes, weights).sum()):
        yield (
            f"The reference has no class for {counted(n_missing, 'row')}, which the external "
            "indices leave out."
        )


def metric_notes(
    metric: Metric, indices: Sequence[Index], own_metrics: Mapping[Index, str]
) -> Iterator[str]:
    """Indices that use another distance than the report's."""
    for index, own in own_metrics.items():
        yield f"{index.title} uses the {own} distance, as its authors do, since no metric is given."
    names = [index.name for index in indices if index.needs == "centroids"]
    if names and metric != "euclidean":
        yield (
            f"The {metric_title(metric)} distance does not apply to {first_few(names)}: indices "
            "that are defined by centroids are always Euclidean."
        )


def feature_notes(data: Data, columns: Sequence[Any] | None) -> Iterator[str]:
    """Uneven scales and concentrated distances, from a few rows that are always the same."""
    distance = distance_of(data.metric)
    if distance.measures not in ("length", "angle") or "w" in data.options:
        return
    count = min(data.n, SAMPLE_ROWS, max(SAMPLE_CELLS // data.d, FEWEST_SAMPLE_ROWS))
    positions = np.sort(np.random.default_rng(0).choice(data.n, count, replace=False))
    sample = data.take(positions).astype(np.float64)
    if (largest := abs(sample).max()) == 0:
        return
    # Squares must neither overflow nor vanish, and a subnormal divisor has no reciprocal.
    sample = sample / max(largest, np.finfo(float).tiny)
    if isinstance(sample, np.ndarray):
        yield from _scale_notes(sample, columns)
        if distance.centres_rows:
            sample = sample - sample.mean(axis=1, keepdims=True)
    if sample.shape[1] >= HIGH_DIMENSION and sample.shape[0] >= FEWEST_SAMPLE_ROWS:
        yield from _concentration_notes(sample, distance.measures == "angle")


def _scale_notes(sample: Floats, columns: Sequence[Any] | None) -> Iterator[str]:
    spreads = (sample - sample[0]).std(axis=0)  # Exactly 0 for a constant feature.
    if not spreads.any():
        return
    widest = int(spreads.argmax())
    narrow = np.quantile(spreads[spreads > 0], 0.25, method="lower")
    if spreads[widest] >= UNEVEN_SCALES * narrow:
        narrow_one = int(np.flatnonzero(spreads == narrow)[0])
        first, second = (j if columns is None else columns[j] for j in (widest, narrow_one))
        yield (
            f"The features are on very different scales: feature {first} spreads "
            f"{spreads[widest] / narrow:,.0f} times as widely as feature {second}, so the wide "
            "ones decide the distances. If their units are arbitrary, standardise them."
        )


def _concentration_notes(sample: Any, angular: bool) -> Iterator[str]:
    if angular:
        lengths = np.sqrt((sample * sample).sum(axis=1))
        sample = sample * (1 / np.where(lengths > 0, lengths, 1))[:, None]
        sample = sample if isinstance(sample, np.ndarray) else sample.tocsr()
    partners = np.random.default_rng(0).permutation(sample.shape[0])
    steps = sample[partners] - sample[np.roll(partners, 1)]
    distances = (steps * steps).sum(axis=1) ** (1 if angular else 0.5)
    if distances.std() < CONCENTRATED * distances.mean():
        yield (
            f"Distances are concentrated: in {sample.shape[1]:,} dimensions they vary by only "
            f"{percent(distances.std() / distances.mean())} of their mean, so even real clusters "
            "score low and the indices say little. Consider reducing the dimension first."
        )
