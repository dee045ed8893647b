"""The limits in docs/limits.md: sizes that work, sizes that are refused, and a full memory."""

import os
import sys
import threading

import numpy as np
import plain
import pytest

import clusterval as cv
from clusterval._runtime import threads

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")

PRELUDE = """
import resource
from pathlib import Path
import numpy as np, plain, clusterval as cv
from scipy import optimize, sparse, special, stats
from clusterval._runtime import machine, threads

def with_room(megabytes, call):
    "What the call returns or raises, if the process may grow by only so much."
    threads._Worker.stop_idle()
    size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (size + int(megabytes * 2**20), limits[1]))
    try:
        return call()
    except (MemoryError, ValueError) as error:
        return error.with_traceback(None)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
"""
# Freed memory and stacks go straight back to the system, so that the room is what it says.
NO_RESERVES = "glibc.malloc.mmap_threshold=65536:glibc.malloc.arena_max=1"
NO_RESERVES += ":glibc.pthread.stack_cache_size=0"


def capped(source):
    return plain.in_new_interpreter(PRELUDE + source, os.environ | {"GLIBC_TUNABLES": NO_RESERVES})


PAST_THE_LIMITS = {
    "cv.contingency_matrix(many, many)": "pass sparse=True",
    "cv.contingency(many, many).to_numpy()": "over half of the memory",
    "cv.Contingency.from_counts([[2**63 + 1]])": "0 to 2**63",
    "cv.silhouette(X, labels, sample_weight=[2**52] * 6)": "total from 1 to 2**53",
    "cv.silhouette(X, labels, metric='minkowski', p=1e-9)": "overflow",
    "cv.dunn_score(wide, labels)": "never made dense",
    "cv.silhouette(graph, many // 2, metric='precomputed')": "needs them all",
    "cv.evaluate(None, [-1, 0], [0, 0], sample_weight=[10**12, 1], "
    "noise='singletons').notes": "20,000,000",
    "cv.silhouette(np.broadcast_to(1.0, (2**40, 4)), labels)": "MemoryError",
    "cv.rand_score(*[np.broadcast_to(1, 2**40)] * 2)": "MemoryError",
    "cv.rand_score(range(2**40), range(2**40))": "MemoryError",
}


@linux_only
@pytest.mark.capped
def test_input_past_a_limit_is_refused_before_it_takes_memory():
    source = f"""
X, labels = plain.gaussians(6, 2, 2)
many = np.arange(10**6)
wide = sparse.csr_array((X[:, 0], (np.arange(6), np.arange(6))), shape=(6, 2**30))
graph = sparse.identity(10**6, format="csr")
for call in {list(PAST_THE_LIMITS)}:
    outcome = with_room(200, lambda: eval(call))
    print("MemoryError" * isinstance(outcome, MemoryError), outcome)
"""
    outcomes = capped(source).splitlines()
    for (call, message), outcome in zip(PAST_THE_LIMITS.items(), outcomes, strict=True):
        assert message in outcome, call


@linux_only
@pytest.mark.capped
@pytest.mark.parametrize(
    "calls",
    [
        ["silhouette_score(X, labels", "silhouette_score(X, labels, metric='cosine'"],
        [
            "dunn_score(X, labels",
            "dbcv_score(X, labels",
            "davies_bouldin_score(X, ids[:4000] % 2000",
        ],
        ["adjusted_mutual_info_score(ids, ids // 3", "matched_accuracy_score(ids % 999, ids % 998"],
    ],
    ids=["silhouette", "internal", "external"],
)
def test_a_full_memory_gives_a_memory_error_or_the_right_value(calls):
    source = f"""
machine.usable_cores = lambda: 3
X, labels = plain.gaussians(4000, 40, 20)
ids = np.random.default_rng(0).integers(2**60, size=100_000)
for text in {calls}:
    call = eval(f"lambda: cv.{{text}}, n_jobs=3)")
    expected, outcomes = call(), set()
    for megabytes in [*np.arange(0.5, 48, 1.25), 500]:
        outcome = with_room(megabytes, call)
        outcomes.add("refused" if isinstance(outcome, MemoryError) else str(outcome == expected))
    print(*sorted(outcomes))
"""
    assert capped(source).splitlines() == ["True refused"] * len(calls)


def test_a_thread_that_cannot_start_is_a_memory_error(many_cores, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    threads._Worker.stop_idle()
    monkeypatch.setattr(threading.Thread, "start", refuse)
    with pytest.raises(MemoryError, match="thread"):
        cv.silhouette_score(*plain.gaussians(50, 2, 2))


@pytest.mark.huge
def test_more_than_2_to_the_31_values():
    n, d = 2**13 + 200, 2**18
    small, labels = plain.gaussians(n, 3, 40, gap=9)
    small = small.astype(np.float32)
    X = np.zeros((n, d), np.float32)
    X[:, -3:] = small
    assert X.size > 2**31
    for score in (cv.calinski_harabasz_score, cv.davies_bouldin_score, cv.dunn_score):
        assert score(X, labels) == pytest.approx(score(small, labels), rel=1e-5)
    for metric in ("euclidean", "sqeuclidean", "cosine"):
        found = cv.silhouette_samples(X, labels, metric=metric)
        assert found == pytest.approx(plain.silhouettes(small, labels, metric), abs=1e-5)


@pytest.mark.huge
def test_more_than_2_to_the_31_distances():
    n = 46_500
    labels = np.arange(n) % 3
    distances = np.zeros((n, n), np.uint8)
    X = np.zeros(n)
    X[-90:] = np.arange(90)
    distances[-90:] = np.abs(X[-90:, None] - X)
    distances[:, -90:] = distances[-90:].T
    assert distances.size > 2**31
    found = cv.silhouette_samples(distances, labels, metric="precomputed")
    assert found == pytest.approx(cv.silhouette_samples(X, labels), abs=1e-10)


@pytest.mark.huge
@pytest.mark.parametrize("n", [2**31 + 1000, 2**32 + 1000])
def test_more_than_2_to_the_31_labels(n):
    reference, labels = np.zeros(n, np.int8), np.zeros(n, np.int8)
    reference[-500:], labels[-200:] = 1, 1
    counts = [[n - 500, 0], [300, 200]]
    assert cv.contingency_matrix(reference, labels).tolist() == counts
    assert cv.adjusted_rand_score(reference, labels) == cv.Contingency.from_counts(counts).ari()
