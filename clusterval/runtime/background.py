"""Long calls into numpy, made so that Ctrl-C is heard.

Python handles a signal only between calls, and one sort can take many seconds.
Made on another thread, such a call leaves the caller free to stop waiting for it.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Semaphore
from typing import TypeVar

from clusterval.runtime.runner import INLINE_COST, POLL_INTERVAL, start_thread

Result = TypeVar("Result")

# Nanoseconds of work that may hold up Ctrl-C, when there is no second thread to gain from.
UNNOTICED_COST = 20_000_000


def in_background(
    calls: Sequence[Callable[[], Result]], cost: float, n_threads: int = 1
) -> list[Result]:
    """The results of calls that free the GIL, and take about `cost` nanoseconds in all.

    After Ctrl-C the calls under way still run to their end, so they must write to nothing that is
    kept. No further one starts.
    """
    n_threads = min(n_threads, len(calls))
    if cost < (INLINE_COST if n_threads > 1 else UNNOTICED_COST):
        return [call() for call in calls]
    waiting, errors = list(enumerate(calls))[::-1], list[Exception]()
    results: dict[int, Result] = {}
    finished = Semaphore(0)  # An interrupted `join` would mark a running thread as stopped.

    def serve() -> None:
        with suppress(IndexError):
            while not errors:
                number, call = waiting.pop()
                try:
                    results[number] = call()
                except Exception as error:
                    errors.append(error)
        finished.release()

    try:
        threads = [start_thread(serve) for _ in range(n_threads)]
        for _ in threads:
            while not finished.acquire(timeout=POLL_INTERVAL):
                pass
        for thread in threads:
            thread.join()
    finally:
        waiting.clear()
    if errors:
        raise errors[0]
    return [results[number] for number in range(len(calls))]
