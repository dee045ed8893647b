"""Both ways to run a job on several threads: OpenMP, where this build uses it, and plain ones."""

import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from types import SimpleNamespace

import plain
import pytest
from numpy.testing import assert_array_equal

import clusterval as cv
from clusterval._runtime import threads

needs_fork = pytest.mark.skipif(sys.platform == "win32", reason="needs fork")


@pytest.fixture(params=["plain", "openmp"] if threads.USES_OPENMP else ["plain"])
def each_way(request, monkeypatch, many_cores):
    """Runs a test on each kind of thread. Gives the lines that do so in a new interpreter."""
    monkeypatch.setattr(threads, "USES_OPENMP", request.param == "openmp")
    return f"""
import clusterval as cv, plain
from clusterval._runtime import machine, threads
machine.usable_cores = lambda: 8
threads.USES_OPENMP &= {threads.USES_OPENMP}
"""


def workers():
    return [thread for thread in threading.enumerate() if thread.name == "clusterval"]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("shape", [(6000, 9, 2), (6000, 20, 7), (3000, 3, 700), (2000, 99, 600)])
def test_thread_count_changes_no_bit(shape, dtype, each_way):
    X, labels = plain.gaussians(*shape)
    X = X.astype(dtype)
    for function in cv.silhouette_samples, cv.calinski_harabasz_score, cv.davies_bouldin_score:
        expected = function(X, labels, n_jobs=1)
        for n_jobs in 2, 7:
            assert_array_equal(function(X, labels, n_jobs=n_jobs), expected)


def meeting_job(size, error=None):
    """A job that ends only when `size` threads are in it at once. One may then raise `error`."""
    barrier = threading.Barrier(size, timeout=60)

    def execute(team_size):
        job.team_sizes.append(team_size)
        if barrier.wait() == 0 and error:
            raise error

    job = SimpleNamespace(n_tasks=100, cost=1e9, fraction_done=0.0, team_sizes=[], execute=execute)
    job.rewind = job.cancel = lambda: None
    return job


def test_a_job_gets_the_threads_that_were_asked_for(each_way):
    expected = [5] if threads.USES_OPENMP else [1] * 5
    assert threads.Runner(5).run(meeting_job(len(expected))).team_sizes == expected


def test_an_error_on_any_thread_reaches_the_caller(each_way):
    job = meeting_job(1 if threads.USES_OPENMP else 3, MemoryError("no scratch"))
    with pytest.raises(MemoryError, match="no scratch"):
        threads.Runner(3).run(job)


def test_several_python_threads_at_once(each_way):
    def scores(seed):
        X, labels = plain.gaussians(2000, 5, 4, seed)
        names = [f"c{label}" for label in labels]
        indices = ["silhouette", "calinski_harabasz", "davies_bouldin", "dunn", "dbcv", "ami"]
        return cv.evaluate(X, names, reference=X[:, 0] > 0, indices=indices, n_jobs=3).scores

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(scores, range(8)))
    assert together == [scores(seed) for seed in range(8)]


def test_idle_threads_end_by_themselves(each_way, monkeypatch):
    monkeypatch.setattr(threads, "LINGER", 0.001)
    threads._Worker.stop_idle()
    data = plain.gaussians(5000, 5, 4)
    assert len({cv.silhouette_score(*data, n_jobs=3) for _ in range(20)}) == 1
    for thread in workers():
        thread.join(60)
    assert workers() == []


FORKS = """
import os, signal
data = plain.gaussians(8000, 4, 3)
score = lambda: cv.silhouette_score(*data, n_jobs=3)
statuses = set()
for _ in range(5):
    before = score()
    if (child := os.fork()) == 0:
        signal.alarm(60)
        os._exit(score() != before)
    statuses.add(os.waitpid(child, 0)[1])
print(statuses)
"""


@needs_fork
def test_forked_child(each_way):
    assert plain.in_new_interpreter(each_way + FORKS) == "{0}"


def test_ctrl_c_abandons_the_work(each_way):
    source = """
import signal, threading
data = plain.gaussians(2_000_000, 8, 2)  # Many minutes of work.
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
threading.Timer(1, signal.raise_signal, [signal.SIGINT]).start()
try:
    cv.silhouette_score(*data, n_jobs=3)
except KeyboardInterrupt:
    threads._Worker.stop_idle()
    print([thread for thread in threading.enumerate() if thread.name == "clusterval"])
print(cv.silhouette_score([0, 0, 1, 1], [0, 0, 1, 1]))
"""
    assert plain.in_new_interpreter(each_way + source).split() == ["[]", "1.0"]


# Libraries that bring an OpenMP runtime of their own, and a parallel region in each.
NEIGHBOURS = {
    "sklearn": """
import numpy, sklearn.cluster
theirs = lambda: sklearn.cluster.KMeans(3, n_init=1).fit(numpy.arange(9000.0).reshape(-1, 3))
""",
    "torch": """
import torch
theirs = lambda: torch.ones(2**22).exp().sum()
""",
}


@pytest.mark.parametrize("is_ours_first", [True, False])
@pytest.mark.parametrize("library", [name for name in NEIGHBOURS if find_spec(name)])
def test_beside_another_openmp_runtime(library, is_ours_first, each_way):
    starts = [each_way + "\ncv.silhouette_score(*plain.gaussians(8000, 4, 3))\n"]
    starts.insert(is_ours_first, NEIGHBOURS[library] + "theirs()\n")
    source = """
from concurrent.futures import ThreadPoolExecutor
data = plain.gaussians(8000, 4, 3)
with ThreadPoolExecutor(1) as pool:
    meanwhile = [pool.submit(theirs) for _ in range(5)]
    print(len({cv.silhouette_score(*data, n_jobs=n_jobs) for n_jobs in [1, 2, 3] * 2}))
[call.result() for call in meanwhile]
"""
    expected = ["1"]
    if sys.platform != "win32":
        source, expected = source + FORKS, ["1", "{0}"]
    assert plain.in_new_interpreter("".join(starts) + source).split() == expected


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="Python has a GIL")
def test_no_kernel_turns_the_gil_on():
    source = """
import importlib, pkgutil, clusterval._kernels as kernels
from clusterval._runtime.machine import INSTRUCTION_SETS, SUPPORTED
for module in pkgutil.iter_modules(kernels.__path__, "clusterval._kernels."):
    if not module.name.endswith(INSTRUCTION_SETS[len(SUPPORTED) :]):
        importlib.import_module(module.name)
print(sys._is_gil_enabled())
"""
    assert plain.in_new_interpreter(source) == "False"
