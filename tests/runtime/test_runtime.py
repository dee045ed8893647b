import math
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from shutil import copytree, ignore_patterns

import plain
import pytest
from numpy.testing import assert_array_equal

import clusterval as cv
from clusterval._runtime import machine, progress, threads
from clusterval._runtime.machine import SUPPORTED

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals")


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("shape", [(6000, 9, 2), (6000, 20, 7), (3000, 3, 700), (2000, 99, 600)])
def test_thread_count_changes_no_bit(shape, dtype, many_cores):
    X, labels = plain.gaussians(*shape)
    X = X.astype(dtype)
    for function in cv.silhouette_samples, cv.calinski_harabasz_score, cv.davies_bouldin_score:
        for n_jobs in 2, 7:
            assert_array_equal(function(X, labels, n_jobs=n_jobs), function(X, labels, n_jobs=1))


def test_several_python_threads_at_once():
    inputs = [plain.gaussians(4000, 5, 4, seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda data: cv.silhouette_score(*data), inputs))
    assert together == [cv.silhouette_score(*data) for data in inputs]


def test_idle_threads_end_by_themselves(monkeypatch):
    monkeypatch.setattr(threads, "LINGER", 0.001)
    threads._Worker.stop_idle()
    data = plain.gaussians(5000, 5, 4)
    assert len({cv.silhouette_score(*data) for _ in range(20)}) == 1
    for thread in threading.enumerate():
        if thread.name == "clusterval":
            thread.join(60)
            assert not thread.is_alive()


@posix_only
def test_forked_child():
    source = """
import multiprocessing, clusterval as cv, plain
data = plain.gaussians(8000, 4, 3)
before = cv.silhouette_score(*data)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(cv.silhouette_score, data).get(120) == before)
"""
    assert plain.in_new_interpreter(source) == "True"


@posix_only
def test_ctrl_c_abandons_the_work():
    source = """
import os, signal, threading, clusterval as cv, plain
data = plain.gaussians(3_000_000, 2, 2)
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    cv.silhouette_score(*data, n_jobs=1)
except KeyboardInterrupt:
    print([t for t in threading.enumerate() if t.name == "clusterval"])
print(cv.silhouette_score([0, 0, 1, 1], [0, 0, 1, 1]))
"""
    assert plain.in_new_interpreter(source).split() == ["[]", "1.0"]


def test_n_jobs(monkeypatch):
    monkeypatch.setattr(machine, "usable_cores", lambda: 8)
    monkeypatch.setattr(machine, "openmp_thread_limit", lambda: 6)
    assert [machine.thread_count(n) for n in (None, -1, -2, -99, 1, 7, 99)] == [6, 6, 5, 1, 1, 7, 8]
    for bad in 0, 1.5, "2":
        with pytest.raises(ValueError, match="n_jobs"):
            cv.silhouette_score([0, 1, 5, 6], [0, 0, 1, 1], n_jobs=bad)


def test_omp_num_threads():
    source = "import clusterval; clusterval.show_config()"
    assert "threads: 1\n" in plain.in_new_interpreter(source, os.environ | {"OMP_NUM_THREADS": "1"})


def test_blas_threads_change_no_bit():
    source = """
import clusterval as cv, plain
print(cv.silhouette(*plain.gaussians(900, 300, 3), metric="mahalanobis").b.tolist())
"""
    one, two = (plain.in_new_interpreter(source, os.environ | {"OMP_NUM_THREADS": n}) for n in "12")
    assert one == two


def test_threadpoolctl():
    with pytest.importorskip("threadpoolctl").threadpool_limits(1):
        assert machine.thread_count(None) == 1


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("0::/elsewhere", {"cpu.max": "20000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, math.inf),
        ("2:pids:/\n1:cpu:/", {"cpu/cpu.cfs_quota_us": "400", "cpu/cpu.cfs_period_us": "100"}, 4),
    ],
)
def test_cpu_quota(groups, files, quota, tmp_path):
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{k}": v for k, v in files.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert machine.cpu_quota(str(tmp_path)) == quota


def test_quota_caps_the_threads(monkeypatch):
    monkeypatch.setattr(machine, "cpu_quota", lambda: 1)
    assert machine.thread_count(None) == machine.thread_count(4) == 1


def test_show_config_tells_the_instruction_set(isa, capsys):
    cv.show_config()
    assert f"instruction set: {isa}\n" in capsys.readouterr().out


def test_instruction_set_is_only_ever_capped(monkeypatch, capsys):
    monkeypatch.setenv("CLUSTERVAL_ISA", "AVX512")
    cv.show_config()
    assert f"instruction set: {SUPPORTED[-1]}\n" in capsys.readouterr().out
    monkeypatch.setenv("CLUSTERVAL_ISA", "mmx")
    with pytest.raises(ValueError, match="CLUSTERVAL_ISA"):
        cv.show_config()


@pytest.mark.parametrize(
    ("asked", "terminal", "patience", "shown"),
    [
        (True, False, math.inf, True),
        (False, True, -1, False),
        (None, True, -1, True),
        (None, True, math.inf, False),
        (None, False, -1, False),
    ],
)
def test_progress_bar(asked, terminal, patience, shown, monkeypatch, capsys):
    monkeypatch.setattr(progress, "PATIENCE", patience)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    cv.silhouette_score(*plain.gaussians(8000, 4, 3), progress=asked)
    out, err = capsys.readouterr()
    assert (out, " left" in err) == ("", shown)


def test_import_loads_nothing_heavy():
    source = "import clusterval; print(*{name.partition('.')[0] for name in sys.modules})"
    heavy = {"scipy", "tqdm", "sklearn", "pandas", "matplotlib", "dask", "pyarrow", "joblib"}
    assert not heavy & set(plain.in_new_interpreter(source).split())


def test_a_checkout_without_kernels_says_why(tmp_path):
    package = Path(cv.__file__).parent
    copytree(package, tmp_path / "clusterval", ignore=ignore_patterns("*.so", "*.pyd"))
    source = f"""
sys.meta_path[:] = [finder for finder in sys.meta_path if "Mesonpy" not in type(finder).__name__]
sys.path.insert(0, {str(tmp_path)!r})
try:
    import clusterval
except ImportError as error:
    print(error)
"""
    assert "hides the installed package" in plain.in_new_interpreter(source)
