"""Repeated fits: here while they are quick, then on joblib's worker processes.

Every fit gets one thread, wherever it runs. So cores are never oversubscribed, a clusterer whose
sums depend on its thread count gives the same bits for any `n_jobs`, and GNU OpenMP opens no
parallel region that would hang a forked child.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from numbers import Integral
from pickle import PicklingError
from typing import Any, Self, TypeVar

import numpy as np

from clusterval._runtime.machine import thread_count
from clusterval._runtime.messages import require
from clusterval._runtime.progress import Progress
from clusterval._runtime.threads import Runner

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Seconds of work left below which starting worker processes costs more than it saves.
WORTH_WORKERS = 4.0
# Seconds of fitting to watch before trusting the pace: a first fit also pays for imports.
WARM_UP = 0.25

_IMPORTING_PROCESS = os.getpid()


class ParallelFits:
    """The workers and the progress bar of one call, which counts fits. Use it in a `with` block."""

    def __init__(self, n_jobs: int | None, progress: bool | None) -> None:
        self._n_threads = thread_count(n_jobs)
        self.progress = Progress(progress)
        self._n_workers = self._n_threads if _may_start_workers() else 1
        self._seconds = 0.0
        self._uses_workers = False
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._joblib = require("joblib", "select")
        self._stack.enter_context(_one_thread())
        self._stack.enter_context(_no_inner_pool())
        self._stack.callback(self.progress.close)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def runner(self) -> Runner:
        """A runner for the work between fits, with all the threads and no bar of its own."""
        return Runner(self._n_threads, progress=False)

    def map(
        self, task: Callable[[Item], Outcome], items: Sequence[Item], fits_each: int = 1
    ) -> Iterator[Outcome]:
        """Yield `task(item)` for each item, in order."""
        for outcome in self._outcomes(task, items):
            self.progress.advance(fits_each)
            yield outcome

    def _outcomes(
        self, task: Callable[[Item], Outcome], items: Sequence[Item]
    ) -> Iterator[Outcome]:
        position = 0
        while position < len(items):
            if self._workers_pay():
                try:
                    for outcome in self._on_workers(task, items[position:]):
                        position += 1
                        yield outcome
                except PicklingError:  # A clusterer that holds a lock, say, has to stay here.
                    self._n_workers = 1
            else:
                start = time.monotonic()
                outcome = task(items[position])
                self._seconds += time.monotonic() - start
                position += 1
                yield outcome

    def _on_workers(
        self, task: Callable[[Item], Outcome], items: Sequence[Item]
    ) -> Iterator[Outcome]:
        settings = sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else None
        with self._joblib.parallel_config("loky", inner_max_num_threads=1):
            parallel = self._joblib.Parallel(self._n_workers, return_as="generator")
        return parallel(self._joblib.delayed(_in_worker)(task, item, settings) for item in items)

    def _workers_pay(self) -> bool:
        if not self._uses_workers and self._seconds >= WARM_UP:
            pace = self._seconds / max(self.progress.done, 1)
            self._uses_workers = pace * self.progress.left >= WORTH_WORKERS
        return self._uses_workers and self._n_workers > 1


def child_seeds(rng: np.random.Generator, count: int) -> list[tuple[int, int]]:
    """Number `count` repeats from 1, and give each the seed of a stream of its own."""
    return list(enumerate(rng.integers(2**63, size=count).tolist(), start=1))


def check_count(count: Any, argument: str, least: int = 1) -> int:
    """Refuse a number of repeats that is not a whole number of at least `least`."""
    if not isinstance(count, Integral) or int(count) < least:
        is_list = hasattr(count, "__len__") and not isinstance(count, str)
        found = f"a {type(count).__name__}; pass it by keyword" if is_list else repr(count)
        raise ValueError(f"{argument} must be a whole number of at least {least}, not {found}")
    return int(count)


def _in_worker(task: Callable[[Item], Outcome], item: Item, settings: Any) -> Outcome:
    with _no_inner_pool():
        if settings is None:
            return task(item)
        # The caller's scikit-learn settings, which a worker lacks.
        with require("sklearn", "select").config_context(**settings):
            return task(item)


def _no_inner_pool() -> Any:
    """An estimator's own `n_jobs` would start a second pool inside ours."""
    return require("joblib", "select").parallel_config("sequential")


def _may_start_workers() -> bool:
    # A forked child inherits joblib's pool without the threads that serve it, and a daemon
    # process may have no children.
    from multiprocessing import current_process

    return os.getpid() == _IMPORTING_PROCESS and not current_process().daemon


class _ProcessLimit:
    """A limit that holds for the whole process, so of overlapping calls the last lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    @contextmanager
    def held(self, libraries: Any) -> Iterator[None]:
        with self._lock:
            if self._holders == 0:
                self._limit = libraries.limit(limits=1)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    self._limit.restore_original_limits()


_PROCESS_LIMIT = _ProcessLimit()


@lru_cache(maxsize=1)
def _threaded_libraries(n_modules: int) -> Any:
    """The search takes milliseconds, so it is repeated only after an import."""
    return require("threadpoolctl", "select").ThreadpoolController()


@contextmanager
def _one_thread() -> Iterator[None]:
    libraries = _threaded_libraries(len(sys.modules))
    # BLAS and Microsoft's OpenMP have one limit for the process. The others have one a thread.
    per_process = libraries.select(user_api="blas", prefix="vcomp")
    prefixes = {pool["prefix"] for pool in libraries.select(user_api="openmp").info()}
    per_thread = libraries.select(prefix=list(prefixes - {"vcomp"}))
    with per_thread.limit(limits=1), _PROCESS_LIMIT.held(per_process):
        yield
