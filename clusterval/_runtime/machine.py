"""What this process may use: cores, memory, and the widest build of the kernels that runs here."""

import math
import os
import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from clusterval._kernels.cpu import supported_level
from clusterval._kernels.jobs import openmp_version
from clusterval._runtime.thread_limit import thread_limit


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs` on the calling thread, which is where threadpoolctl sets its limit.

    None and -1 mean every core that `thread_limit`, the affinity mask and the CPU quota allow;
    -2 is one fewer. A positive number overrides `thread_limit`, but not the other two.
    """
    check_n_jobs(n_jobs)
    cores = usable_cores()
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), cores)
    return max(1, min(thread_limit(), cores) + 1 + int(n_jobs or -1))


def check_n_jobs(n_jobs: int | None) -> None:
    """Refuse a value that names no number of threads."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")


def usable_cores() -> int:
    """The cores this process may run on, capped by its CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return int(min(cores or 1, cpu_quota()))


@cache
def cpu_quota(root: str = "/") -> float:
    """The tightest quota, in whole cores, on this process's control groups and their parents."""
    limits = _group_limits("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], root)
    return min((max(1, math.ceil(time / period)) for time, period in limits), default=math.inf)


def memory_size(root: str = "/") -> int:
    """Bytes of physical memory, or the tightest limit of a container or batch job if lower."""
    limits = [size for (size,) in _group_limits("memory", ["memory.limit_in_bytes"], root)]
    return min([_physical_memory(), *limits])


def _physical_memory() -> int:
    if sys.platform == "win32":
        import ctypes

        # A MEMORYSTATUSEX is eight words: its own size first, and the physical memory second.
        status = (ctypes.c_uint64 * 8)(64)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return status[1]
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _group_limits(controller: str, v1_files: list[str], root: str) -> Iterator[list[int]]:
    """The numbers of each limit that is set on this process's control groups or their parents.

    Version 1 of Linux's control groups keeps one number in each of `v1_files`. Version 2 lists
    no controllers, and keeps the same numbers in one file. For no limit they write -1 or "max".
    """
    for line in _read(Path(root, "proc/self/cgroup")).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        files = v1_files if controllers else [f"{controller}.max"]
        relative = Path(group.lstrip("/"))
        for level in (relative, *relative.parents):
            folder = Path(root, "sys/fs/cgroup", controllers, level)
            words = " ".join(_read(folder / name) for name in files).split()
            if len(words) == len(v1_files) and all(word.isdigit() for word in words):
                yield [int(word) for word in words]


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


if TYPE_CHECKING:
    from clusterval._kernels import vectorised

INSTRUCTION_SETS = ("baseline", "avx2", "avx512")
SUPPORTED = INSTRUCTION_SETS[: supported_level() + 1]


def instruction_set() -> str:
    """The instruction set that a call made now would use."""
    cap = os.environ.get("CLUSTERVAL_ISA", "").strip().lower() or INSTRUCTION_SETS[-1]
    if cap not in INSTRUCTION_SETS:
        raise ValueError(f"CLUSTERVAL_ISA is {cap!r}; use one of {', '.join(INSTRUCTION_SETS)}")
    return cap if cap in SUPPORTED else SUPPORTED[-1]


@overload
def kernels(name: Literal["moments"]) -> "vectorised.MomentsModule": ...
@overload
def kernels(name: Literal["extremes"]) -> "vectorised.ExtremesModule": ...
@overload
def kernels(name: Literal["general"]) -> "vectorised.GeneralModule": ...
@overload
def kernels(name: Literal["sorted_features"]) -> "vectorised.SortedFeaturesModule": ...
@overload
def kernels(name: Literal["precomputed"]) -> "vectorised.PrecomputedModule": ...
def kernels(name: str) -> Any:
    """A module that is built for each instruction set. A wider build is never even imported."""
    return _load(name, instruction_set())


def dense_kernels(precision: str = "float64") -> "vectorised.DenseModule":
    """The one such module that is built for each precision too."""
    return _load(f"dense_{precision}", instruction_set())


@cache
def _load(name: str, isa: str) -> Any:
    return import_module(f"clusterval._kernels.{name}_{isa}")


def version() -> str:
    """The installed version."""
    from importlib import metadata

    return metadata.version("fast-clusterval")


def show_config() -> None:
    """Print the version, OpenMP, the default thread count and the instruction set in use.

    The environment variable `CLUSTERVAL_ISA` (`baseline`, `avx2` or `avx512`) caps the
    instruction set.

    Examples
    --------
    >>> import clusterval as cv
    >>> cv.show_config()  # doctest: +ELLIPSIS
    clusterval: ...
    instruction set: ...
    """
    print(f"clusterval: {version()}")
    print(f"numpy: {np.__version__}")
    print(f"OpenMP: {openmp_version() or 'not used, in favour of plain threads'}")
    print(f"threads: {thread_count(None)}")
    print(f"instruction set: {instruction_set()}")
    print(f"this CPU supports: {', '.join(SUPPORTED)}")
