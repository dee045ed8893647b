"""Comparing labelings, the cost of our work beside the fits, plots, and how often k is right."""

import io
import time
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist
from sklearn import metrics
from sklearn.cluster import KMeans

import clusterval


def overlapping_blobs(n: int, d: int, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Unit Gaussians whose centres are some 8 apart, and their labels."""
    rng = np.random.default_rng(0)
    labels = rng.integers(k, size=n)
    return rng.normal(scale=6 / d**0.5, size=(k, d))[labels] + rng.normal(size=(n, d)), labels


def separated_blobs(k: int, seed: int) -> np.ndarray:
    """Unit Gaussians of 20 to 60 points, in 2, 3 or 8 dimensions, with centres at least 8 apart."""
    rng, d = np.random.default_rng(seed), (2, 3, 8)[seed % 3]
    centres = np.empty((0, d))
    while len(centres) < k:
        more = np.vstack([centres, 20 * k ** (1 / d) * rng.random(d)])
        if pdist(more).min(initial=np.inf) >= 8:
            centres = more
    points = centres.repeat(rng.integers(20, 61, size=k), axis=0)
    return points + rng.normal(size=points.shape)


class Compare:
    """Nine k-means labelings of 20,000 x 16 points, by the three default indices."""

    params = ("clusterval", "scikit-learn")
    param_names = ("library",)
    timeout = 300

    def setup(self, library: str) -> None:
        self.X = overlapping_blobs(20_000, 16, 10)[0]
        self.labelings = {k: KMeans(k, random_state=0).fit_predict(self.X) for k in range(2, 11)}

    def time_nine_labelings(self, library: str) -> None:
        if library == "clusterval":
            clusterval.compare(self.X, self.labelings)
            return
        for labels in self.labelings.values():
            metrics.silhouette_score(self.X, labels)
            metrics.calinski_harabasz_score(self.X, labels)
            metrics.davies_bouldin_score(self.X, labels)

    def peakmem_nine_labelings(self, library: str) -> None:
        self.time_nine_labelings(library)


class TimedKMeans(KMeans):
    seconds = 0.0

    def fit_predict(self, X: np.ndarray) -> np.ndarray:
        start = time.perf_counter()
        labels = super().fit_predict(X)
        TimedKMeans.seconds += time.perf_counter() - start
        return labels


class OwnWork:
    """The time spent outside the clusterer, as a share of the time inside it."""

    params = ([2000, 20_000], [1, 10])
    param_names = ("n", "starts")
    unit = "percent"
    timeout = 300

    def setup(self, n: int, starts: int) -> None:
        self.X = overlapping_blobs(n, 16, 5)[0]
        self.clusterer = TimedKMeans(5, n_init=starts)
        clusterval.stability(self.X, self.clusterer, 1, n_jobs=1)

    def share(self, function: Any, **options: Any) -> float:
        TimedKMeans.seconds, start = 0.0, time.perf_counter()
        function(self.X, self.clusterer, rng=0, n_jobs=1, **options)
        return 100 * ((time.perf_counter() - start) / TimedKMeans.seconds - 1)

    def track_gap(self, *_: int) -> float:
        return self.share(clusterval.gap_statistic, n_references=5)

    def track_stability(self, *_: int) -> float:
        return self.share(clusterval.stability, n_resamples=50)


class Plots:
    """A million points, from the result to a finished PNG."""

    params = (3, 100)
    param_names = ("k",)
    timeout = 300

    def setup(self, k: int) -> None:
        from matplotlib import pyplot

        pyplot.switch_backend("Agg")
        self.close = pyplot.close
        X, labels = overlapping_blobs(10**6, 16, k)
        self.report = clusterval.evaluate(X, labels, reference=labels, metric="sqeuclidean")

    def draw(self, result: Any) -> None:
        figure = result.plot()
        figure.savefig(io.BytesIO(), format="png")
        self.close(figure)

    def time_silhouette(self, k: int) -> None:
        self.draw(self.report.silhouette)

    def time_contingency(self, k: int) -> None:
        self.draw(self.report.contingency)


class RightK:
    """How often `choose_k`, with its default clusterer and criteria, gives the true answer."""

    unit = "sets of 20"
    timeout = 900

    def track_blobs(self) -> int:
        return sum(
            clusterval.choose_k(separated_blobs(k, seed), ks=range(1, 19), rng=seed).best_k == k
            for seed, k in enumerate(np.linspace(2, 15, 20).round().astype(int))
        )

    def track_noise(self) -> int:
        right = 0
        for seed in range(20):
            rng = np.random.default_rng(seed)
            draw = rng.random if seed % 2 else rng.standard_normal
            right += (
                clusterval.choose_k(draw((300, (1, 2, 3, 8, 20)[seed % 5])), rng=rng).best_k == 1
            )
        return right
