"""Prints the tables of docs/performance.md: `python -m benchmarks.figures [TABLE...]`.

Each row is a case of the asv suite, timed in this one process for us and for every peer.
"""

import os
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

from . import density, distances, external, internal, selection
from .cases import OURS

# Seconds for which a call is repeated. Its best time counts.
REPEAT_FOR = float(os.environ.get("BENCHMARK_SECONDS", 1))
# Seconds for the threads of a peer's BLAS to stop spinning.
REST = 0.2

Row = tuple[str, type, tuple[Any, ...]]


def silhouettes() -> Iterator[Row]:
    for size, dtype in [
        ((300, 4, 3), "float64"),
        ((20_000, 2, 10), "float64"),
        ((20_000, 16, 10), "float64"),
        ((20_000, 16, 10), "float32"),
        ((20_000, 16, 2), "float64"),
        ((20_000, 16, 10_000), "float64"),
        ((20_000, 50, 10), "float32"),
        ((20_000, 768, 20), "float32"),
        ((2000, 4096, 7), "float64"),
        ((10**6, 16, 10), "float32"),
        ((10**6, 16, 100), "float32"),
    ]:
        yield (
            "{:,} x {} {dtype}, k={:,}".format(*size, dtype=dtype),
            internal.Silhouette,
            (size, dtype),
        )


def fewer_pairs() -> Iterator[Row]:
    for n, d, bits in (10**6, 2, 32), (10**6, 2, 64), (10**6, 3, 32), (10**7, 2, 64):
        yield f"{n:,} x {d} float{bits}, k=10", internal.Silhouette, ((n, d, 10), f"float{bits}")
    yield "1,000,000 x 6 float32, of which 50,000 are distinct", internal.Repeats, (10**6,)
    for way in "compare", "loop":
        yield f"19 labelings of 200,000 x 30 float32, {way}", internal.Sweep, (200_000, way)


def estimates() -> Iterator[Row]:
    for n, d in (10**6, 16), (10**6, 50), (10**6, 384), (10**7, 16):
        yield f"each point to 1e-3, {n:,} x {d}", internal.Tolerance, ((n, d, 10),)
    for n in 10**6, 10**7:
        yield f"the mean to 1e-4, {n:,} x 16", internal.Estimate, ((n, 16, 10), 1e-4)


def other_distances() -> Iterator[Row]:
    for metric in "sqeuclidean", "cosine", "manhattan", "chebyshev", "mahalanobis", "jaccard":
        yield f"{metric}, 5,000 x 32 float32, k=10", distances.Dense, ((5000, 10), metric)
    yield "precomputed, 8,000 rows, k=10", distances.Precomputed, ((8000, 10),)
    yield "cosine, 1,000,000 x 384 float32, k=100", distances.Embeddings, (10**6,)
    for metric in "cosine", "euclidean":
        yield f"{metric}, TF-IDF, 100,000 x 50,000, k=20", distances.Documents, (10**5, metric)


def other_internal() -> Iterator[Row]:
    for title in "Calinski-Harabasz", "Davies-Bouldin":
        name = title.lower().replace("-", "_") + "_score"
        yield f"{title}, 1,000,000 x 16", internal.Centroids, ((10**6, 16, 10), name)
    yield "Dunn, 20,000 x 16", density.Dunn, ((20_000, 16, 10),)
    for n in 20_000, 100_000:
        yield f"DBCV, {n:,} x 16", density.DBCV, ((n, 16, 10),)
    yield "`compare` by silhouette, nine of 20,000 x 16", selection.Reports, (20_000, "compare")


def labelings() -> Iterator[Row]:
    for size in (1000, 10), (10**6, 10), (10**6, 10**5):
        yield "ARI, {:,} labels, k={:,}".format(*size), external.AdjustedRand, (size,)
    for size in (10**6, 10), (10**6, 100), (10**7, 10**6):
        yield "AMI, {:,} labels, k={:,}".format(*size), external.AdjustedMutualInformation, (size,)
    for form in "object", "fixed width", "pandas category":
        yield f"ARI, 1,000,000 strings ({form}), k=30", external.LabelForms, (10**6, form)


TABLES = {
    table.__name__: table
    for table in (silhouettes, fewer_pairs, estimates, other_distances, other_internal, labelings)
}


def best_time(call: Callable[[], Any]) -> float:
    time.sleep(REST)
    times: list[float] = []
    end = time.perf_counter() + REPEAT_FOR
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes(call: Callable[[], Any]) -> float:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def duration(seconds: float) -> str:
    unit, name = (1, "s") if seconds >= 1 else (1e-3, "ms") if seconds >= 1e-3 else (1e-6, "µs")
    return f"{seconds / unit:.3g} {name}"


def print_row(title: str, benchmark: Any, parameters: tuple[Any, ...]) -> None:
    has_peers, times, peak = benchmark.param_names[-1] == "library", {}, 0.0
    for library in benchmark.params[-1] if has_peers else [OURS]:
        case = benchmark()
        try:
            case.setup(*parameters, *[library] * has_peers)
        except NotImplementedError:
            continue
        times[library] = best_time(case.call)
        peak = peak_megabytes(case.call) if library == OURS else peak
    ours, beside = times.pop(OURS), "not run | "
    if times:
        peer = min(times, key=times.__getitem__)
        ratio = times[peer] / ours
        beside = f"{peer}, {duration(times[peer])} | {ratio:,.{int(ratio < 10)}f}x"
    print(f"| {title} | {duration(ours)} | {peak:,.{int(peak < 10)}f} MB | {beside} |", flush=True)


if __name__ == "__main__":
    for table in sys.argv[1:] or TABLES:
        print(
            f"\n{table}\n\n| Case | Time | Memory | Fastest peer | Ratio |\n|---|---|---|---|---|"
        )
        for row in TABLES[table]():
            print_row(*row)
