"""The limit on threads that `OMP_NUM_THREADS` and threadpoolctl set, with or without OpenMP.

joblib, Dask and batch systems use these two to keep their workers from taking every core. OpenMP
keeps the limit itself. For plain threads, one is kept here that behaves in the same way.
"""

import os
import threading
from contextlib import suppress

from clusterval._kernels.jobs import openmp_thread_limit, openmp_version


def thread_limit() -> int:
    """The most threads that a call from this thread uses, unless `n_jobs` names a number."""
    return openmp_thread_limit() if openmp_version() else _PLAIN_LIMIT.count


def count_in(setting: str) -> int | None:
    """The number in a value of `OMP_NUM_THREADS`, if any. A list gives one for each nesting."""
    outermost = setting.partition(",")[0].strip()
    return int(outermost) or None if outermost.isdecimal() else None


class _PlainLimit(threading.local):
    """Each thread starts from the environment as it was at import, and can then set its own."""

    count = count_in(os.environ.get("OMP_NUM_THREADS", "")) or os.cpu_count() or 1


_PLAIN_LIMIT = _PlainLimit()


def _register_with_threadpoolctl() -> None:
    from threadpoolctl import LibController, register

    class PlainThreads(LibController):  # type: ignore[misc]
        # Under this name, `threadpool_limits(user_api="openmp")` reaches us on every platform.
        user_api = "openmp"
        internal_api = "clusterval"
        # threadpoolctl finds a pool by a loaded library, which here is the module of `Job`.
        filename_prefixes = ("jobs.",)
        check_symbols = ("PyInit_jobs",)

        def get_num_threads(self) -> int:
            return _PLAIN_LIMIT.count

        def set_num_threads(self, num_threads: int) -> None:
            _PLAIN_LIMIT.count = num_threads

        def get_version(self) -> None:
            return None

    register(PlainThreads)


if not openmp_version():
    with suppress(ImportError):  # threadpoolctl is optional.
        _register_with_threadpoolctl()
