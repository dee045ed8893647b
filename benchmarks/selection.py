"""Comparing labelings, the cost of our work beside the fits, plots, and how often k is right."""

import io
import time
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

import clusterval

from .cases import OURS, _Measured, function_of, libraries, sizes
from .data import gaussians, separated_blobs


class Reports(_Measured):
    """The three default indices: of one labeling, and of nine by k-means."""

    params = (sizes(300, 20_000), ["evaluate", "compare"], libraries("scikit-learn"))
    param_names = ("n", "function", "library")

    def setup(self, n: int, name: str, library: str) -> None:
        X, ks = gaussians(n, 16, 10)[0], range(2, 11) if name == "compare" else [10]
        labelings = {k: KMeans(k, random_state=0).fit_predict(X) for k in ks}
        if library == OURS:
            given = labelings if name == "compare" else labelings[10]
            options = {"by": "silhouette"} if name == "compare" else {}
            self.call = partial(function_of(OURS, name), X, given, **options)
        else:
            names = "silhouette_score", "calinski_harabasz_score", "davies_bouldin_score"
            scores = [function_of(library, name) for name in names]
            self.call = lambda: [score(X, labelings[k]) for k in ks for score in scores]


class Verdict(_Measured):
    """`compare` by its default, the separation, on the nine labelings of `Reports`."""

    params = sizes(300, 20_000)
    param_names = ("n",)

    def setup(self, n: int) -> None:
        X = gaussians(n, 16, 10)[0]
        labelings = {k: KMeans(k, random_state=0).fit_predict(X) for k in range(2, 11)}
        self.call = partial(clusterval.compare, X, labelings)


class Resampling(_Measured):
    """Whole calls, with the fits of a k-means that starts once."""

    options: ClassVar[dict[str, dict[str, Any]]] = {
        "choose_k": {"ks": range(1, 7), "n_references": 5},
        "gap_statistic": {"ks": range(1, 7), "n_references": 5},
        "prediction_strength": {"ks": range(1, 7), "n_splits": 5},
        "stability": {"n_resamples": 20},
        "structure_test": {"n_references": 9, "against": "uniform"},
        "tune": {"grid": {"n_clusters": range(2, 7)}},
    }
    params = (sizes(300, 20_000), list(options))
    param_names = ("n", "function")

    def setup(self, n: int, name: str) -> None:
        X, clusterer = gaussians(n, 16, 5)[0], KMeans(5, n_init=1)
        self.call = partial(function_of(OURS, name), X, clusterer, rng=0, **self.options[name])


class Separation(_Measured):
    """Every pair of neighbours, from an array and from a data frame."""

    params = (sizes(2000, 10**6), [10, 100], ["array", "frame"])
    param_names = ("n", "k", "container")

    def setup(self, n: int, k: int, container: str) -> None:
        X, labels = gaussians(n, 16, k, "float32")
        self.call = partial(
            clusterval.separation, pd.DataFrame(X) if container == "frame" else X, labels
        )


class ChooseK(_Measured):
    """The default call, beside one bare fit of k-means for each k that it tries."""

    params = (sizes(100, 10**6), libraries("scikit-learn"))
    param_names = ("n", "library")

    def setup(self, n: int, library: str) -> None:
        X = gaussians(n, 16, 8, "float32")[0]
        if library == OURS:
            self.call = partial(clusterval.choose_k, X, rng=0)
        else:
            self.call = lambda: [KMeans(k, n_init=1, random_state=0).fit(X) for k in range(2, 21)]


class Scorer(_Measured):
    params = sizes(300, 20_000)
    param_names = ("n",)

    def setup(self, n: int) -> None:
        X = gaussians(n, 16, 5)[0]
        self.call = partial(clusterval.scorer("silhouette"), KMeans(5, random_state=0).fit(X), X)


class TimedKMeans(KMeans):
    seconds = 0.0

    def fit_predict(self, X: np.ndarray) -> np.ndarray:
        start = time.perf_counter()
        labels = super().fit_predict(X)
        TimedKMeans.seconds += time.perf_counter() - start
        return labels


class OwnWork:
    """The time spent outside the clusterer, as a share of the time inside it."""

    params = (sizes(300, 2000, 20_000), [1, 10])
    param_names = ("n", "starts")
    unit = "percent"
    timeout = 300

    def setup(self, n: int, starts: int) -> None:
        self.X = gaussians(n, 16, 5)[0]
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
    """From the result to a finished PNG."""

    params = (sizes(1000, 10**6), [3, 100])
    param_names = ("n", "k")
    timeout = 300

    def setup(self, n: int, k: int) -> None:
        from matplotlib import pyplot

        pyplot.switch_backend("Agg")
        self.close = pyplot.close
        X, labels = gaussians(n, 16, k)
        self.report = clusterval.evaluate(X, labels, reference=labels, metric="sqeuclidean")

    def draw(self, result: Any) -> None:
        figure = result.plot()
        figure.savefig(io.BytesIO(), format="png")
        self.close(figure)

    def time_silhouette(self, *_: int) -> None:
        self.draw(self.report.silhouette)

    def time_contingency(self, *_: int) -> None:
        self.draw(self.report.contingency)


class FalseValleys:
    """How often `separation` parts k-means' cuts of one cloud, in percent. It should be under 5."""

    params = (sizes(200, 2000), [2, 5], [2, 12])
    param_names = ("n", "k", "d")
    unit = "percent"
    timeout = 300

    def track_share(self, n: int, k: int, d: int) -> float:
        rng, found = np.random.default_rng(0), []
        for draw in [rng.uniform, rng.normal, rng.lognormal, rng.exponential] * 25:
            X = draw(size=(n, d))
            labels = KMeans(k, n_init=1, random_state=0).fit_predict(X)
            found.append(clusterval.separation(X, labels).n_groups > 1)
        return 100 * float(np.mean(found))


class RightK:
    """How often `choose_k`, with its default clusterer and criteria, gives the true answer."""

    params = sizes(1, 20)
    param_names = ("sets",)
    unit = "sets"
    timeout = 900

    def track_blobs(self, n_sets: int) -> int:
        return sum(
            clusterval.choose_k(separated_blobs(k, seed), rng=seed).best_k == k
            for seed, k in enumerate(np.linspace(2, 15, n_sets).round().astype(int).tolist())
        )

    def track_noise(self, n_sets: int) -> int:
        right = 0
        for seed in range(n_sets):
            rng = np.random.default_rng(seed)
            draw = rng.random if seed % 2 else rng.standard_normal
            right += (
                clusterval.choose_k(draw((300, (1, 2, 3, 8, 20)[seed % 5])), rng=rng).best_k == 1
            )
        return right
