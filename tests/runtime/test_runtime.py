import math
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from shutil import copytree, ignore_patterns

import plain
import pytest

import clusterval as cv
from clusterval._runtime import machine, progress
from clusterval._runtime.machine import SUPPORTED
from clusterval._runtime.thread_limit import count_in


def test_n_jobs(monkeypatch):
    monkeypatch.setattr(machine, "usable_cores", lambda: 8)
    monkeypatch.setattr(machine, "thread_limit", lambda: 6)
    assert [machine.thread_count(n) for n in (None, -1, -2, -99, 1, 7, 99)] == [6, 6, 5, 1, 1, 7, 8]
    for bad in 0, 1.5, "2":
        with pytest.raises(ValueError, match="n_jobs"):
            cv.silhouette_score([0, 1, 5, 6], [0, 0, 1, 1], n_jobs=bad)


@pytest.mark.parametrize("count", [1, 3])
def test_omp_num_threads(count):
    source = """
from clusterval._runtime import machine
machine.usable_cores = lambda: 8
machine.show_config()
"""
    shown = plain.in_new_interpreter(source, os.environ | {"OMP_NUM_THREADS": str(count)})
    assert f"threads: {count}\n" in shown


def test_omp_num_threads_is_read_as_openmp_reads_it():
    assert [count_in(text) for text in ("4", " 12 ", "3,2")] == [4, 12, 3]
    assert {count_in(text) for text in ("", "0", "-2", "1.5", "many")} == {None}


def test_blas_threads_change_no_bit():
    source = """
import clusterval as cv, plain
print(cv.silhouette(*plain.gaussians(900, 300, 3), metric="mahalanobis").b.tolist())
"""
    one, two = (plain.in_new_interpreter(source, os.environ | {"OMP_NUM_THREADS": n}) for n in "12")
    assert one == two


@pytest.mark.parametrize("user_api", [None, "openmp"])
def test_threadpoolctl_limits_the_calling_thread_alone(user_api, many_cores):
    threadpoolctl = pytest.importorskip("threadpoolctl")
    before = machine.thread_count(None)
    with threadpoolctl.threadpool_limits(1, user_api), ThreadPoolExecutor(1) as other:
        assert machine.thread_count(None) == 1
        assert other.submit(machine.thread_count, None).result() == before
    assert machine.thread_count(None) == before


def control_groups(root, groups, files):
    """Lay out /proc and /sys as Linux does, below `root`."""
    files = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{k}": v for k, v in files.items()}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return str(root)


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
    assert machine.cpu_quota(control_groups(tmp_path, groups, files)) == quota


V1_LIMIT = "memory.limit_in_bytes"


@pytest.mark.parametrize(
    ("groups", "files", "size"),
    [
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": 5000}, 5000),
        ("0::/job/step", {"job/step/memory.max": 4000, "job/memory.max": 5000}, 4000),
        ("0::/job", {"job/memory.max": "max", "other/memory.max": 10}, math.inf),
        ("0::/outside/the/container", {"memory.max": 3000}, 3000),
        ("4:memory:/a/b\n0::/", {f"memory/a/{V1_LIMIT}": 20, f"memory/{V1_LIMIT}": 2**63}, 20),
        ("4:memory:/\n1:cpu:/a", {f"memory/a/{V1_LIMIT}": 20, f"memory/{V1_LIMIT}": 2**63}, 2**63),
    ],
)
def test_memory_limit(groups, files, size, tmp_path):
    physical = machine.memory_size(str(tmp_path))
    assert machine.memory_size(control_groups(tmp_path, groups, files)) == min(size, physical)


def test_physical_memory(tmp_path):
    psutil = pytest.importorskip("psutil")
    assert machine.memory_size(str(tmp_path)) == pytest.approx(psutil.virtual_memory().total, 0.01)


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
