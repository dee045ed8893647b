"""How many threads a call may use."""

import math
import os
from functools import cache
from numbers import Integral
from pathlib import Path

from clusterval._kernels.jobs import openmp_thread_limit


def thread_count(n_jobs: int | None) -> int:
    """Resolve `n_jobs` on the calling thread, which is where threadpoolctl sets its limit.

    None and -1 mean every core that OpenMP's limit, the affinity mask and the CPU quota allow;
    -2 is one fewer. A positive number overrides OpenMP's limit, but not the other two.
    """
    check_n_jobs(n_jobs)
    cores = usable_cores()
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), cores)
    return max(1, min(openmp_thread_limit(), cores) + 1 + int(n_jobs or -1))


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
    quota = math.inf
    for line in _read(Path(root, "proc/self/cgroup")).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 2 lists no controllers and keeps both numbers in one file.
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        relative = Path(group.lstrip("/"))
        for level in (relative, *relative.parents):
            folder = Path(root, "sys/fs/cgroup", controllers, level)
            numbers = " ".join(_read(folder / name) for name in files).split()
            if len(numbers) == 2 and numbers[0].isdigit():
                quota = min(quota, max(1, math.ceil(int(numbers[0]) / int(numbers[1]))))
    return quota


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
