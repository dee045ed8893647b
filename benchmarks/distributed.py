"""Dask input: two one-thread workers against two threads, and data larger than their memory.

Run as a script for the figures in docs/dask.md: `python -m benchmarks.distributed scaling|large`.
"""

import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client

import clusterval as cv

from .cases import sizes
from .data import gaussians

SCALING_ROWS = sizes(3000, 300_000)[-1]
LARGE_ROWS = sizes(5000, 16_000_000)[-1]  # 4.1 GB of float32.
LARGE_FEATURES, LARGE_CHUNK = 64, 200_000
LARGE_CALLS: dict[str, Callable[[Any, Any], Any]] = {
    "calinski_harabasz": cv.calinski_harabasz_score,
    "ari": lambda X, labels: cv.adjusted_rand_score(X[:, :10].argmax(axis=1), labels),
    "cosine": partial(cv.silhouette_score, metric="cosine"),
    "estimate": partial(cv.estimate_silhouette, rng=0),
    "tolerance": partial(cv.silhouette, tol=1e-3, rng=0),
}


def two_workers(memory_limit: str = "auto") -> Client:
    """Two processes of one thread each, on loopback."""
    # They inherit the path, and must import this module, which asv loads without it.
    sys.path.append(str(Path(__file__).resolve().parent.parent))
    return Client(
        n_workers=2,
        threads_per_worker=1,
        memory_limit=memory_limit,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )


def points_around(labels: np.ndarray, d: int, dtype: str, block_id: Any = (0,)) -> np.ndarray:
    """Uniform cubes of unit variance about ten centres that are some 8 apart."""
    centres = np.random.default_rng(0).normal(scale=6 / d**0.5, size=(10, d)).astype(dtype)
    X = np.random.default_rng([1, *block_id]).random((len(labels), d), dtype)
    X -= 0.5
    X *= 12**0.5
    X += centres[labels]
    return X


def large_data() -> tuple[Any, Any]:
    """Points that are made again, a chunk at a time, on every pass."""
    labels = da.random.default_rng(0).integers(10, size=LARGE_ROWS, chunks=LARGE_CHUNK)
    X = labels.map_blocks(
        points_around,
        LARGE_FEATURES,
        "float32",
        new_axis=1,
        chunks=(labels.chunks[0], LARGE_FEATURES),
        meta=np.empty((0, 0), "float32"),
    )
    return X, labels


class Scaling:
    """The exact silhouette of 300,000 x 16 points in ten clusters."""

    params = (("two threads", "two workers"), ("float64", "float32"))
    param_names = ("on", "dtype")
    timeout = 300

    def setup(self, on: str, dtype: str) -> None:
        self.data = gaussians(SCALING_ROWS, 16, 10, dtype)
        self.client = two_workers() if on == "two workers" else None
        if self.client:
            self.data = tuple(da.from_array(part, 150_000).persist() for part in self.data)
        cv.silhouette_score(*(part[::10] for part in self.data))  # Workers import the library.

    def teardown(self, on: str, dtype: str) -> None:
        if self.client:
            self.client.close()

    def time_silhouette(self, on: str, dtype: str) -> None:
        cv.silhouette_score(*self.data, n_jobs=2)


class LargerThanMemory:
    """A 4 GB array on two workers that are limited to 1 GB each."""

    params = tuple(LARGE_CALLS)
    param_names = ("call",)
    number, repeat, warmup_time, timeout = 1, 1, 0, 600

    def setup(self, call: str) -> None:
        self.client, self.data = two_workers("1GB"), large_data()

    def teardown(self, call: str) -> None:
        self.client.close()

    def time_call(self, call: str) -> None:
        LARGE_CALLS[call](*self.data)

    def track_worker_megabytes(self, call: str) -> float:
        workers = self.client.run(_peak_megabytes).keys()
        LARGE_CALLS[call](*self.data)
        peaks = self.client.run(_peak_megabytes)
        if peaks.keys() != workers:
            raise MemoryError("a worker was restarted")
        return max(peaks.values())


def _peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def print_scaling() -> None:
    """The best of five runs of each case."""
    for dtype in Scaling.params[1]:
        times = []
        for on in Scaling.params[0]:
            (case := Scaling()).setup(on, dtype)
            times.append(min(_timed(case.time_silhouette, on, dtype)[0] for _ in range(5)))
            case.teardown(on, dtype)
        threads, workers = times
        print(f"{dtype}: threads {threads:.2f} s, workers {workers:.2f} s, {threads / workers:.0%}")


def print_large() -> None:
    """Every call on one cluster, with the workers' peak memory so far."""
    (case := LargerThanMemory()).setup("")
    for call in LARGE_CALLS:
        seconds, peak = _timed(case.track_worker_megabytes, call)
        print(f"{call}: {seconds:.1f} s, {peak:.0f} MB", flush=True)
    case.teardown("")


if __name__ == "__main__":
    {"scaling": print_scaling, "large": print_large}[sys.argv[1]]()
