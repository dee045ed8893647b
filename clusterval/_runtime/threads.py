"""The one way a kernel is run: small jobs inline, large ones on short-lived worker threads.

With OpenMP, one worker opens a parallel region. Without it, several workers share the job.
Either way the caller is free to draw the progress bar and to receive Ctrl-C.

GNU OpenMP hangs in a forked child if the forking thread has ever opened a parallel region, even
in another library. A region opened from a thread that the child started itself is safe.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import ClassVar, Self, TypeVar

from clusterval._kernels.jobs import Job, check_room_for_threads, openmp_version
from clusterval._runtime.machine import check_n_jobs, thread_count
from clusterval._runtime.progress import Progress

AnyJob = TypeVar("AnyJob", bound=Job)
Value = TypeVar("Value")

# Jobs under this many nanoseconds run inline: handing them to threads would cost more.
INLINE_COST = 250_000
# Without OpenMP, a job gets one more thread for each so many nanoseconds of work. Workers wake
# one after another, since each needs the GIL for a moment, so a small job gains from only a few.
PLAIN_THREAD_COST = 100_000
# Jobs under this are not even reported to the progress bar.
NEGLIGIBLE_COST = 20_000
# Nanoseconds of work that may hold up Ctrl-C, when there is no second thread to gain from.
UNNOTICED_COST = 20_000_000
# Seconds between redraws of the bar.
POLL_INTERVAL = 0.1
# Seconds that a thread waits for another job. A new team of threads can take milliseconds to
# spread over the cores, which a loop of short calls should pay only once.
LINGER = 2.0

USES_OPENMP = bool(openmp_version())


class Runner:
    """The thread count and the progress bar of one call. Use it in a `with` block."""

    def __init__(self, n_jobs: int | None = None, progress: bool | None = None) -> None:
        check_n_jobs(n_jobs)
        self.n_jobs = n_jobs
        self.progress = Progress(progress)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.progress.close()

    def run(self, job: AnyJob) -> AnyJob:
        """Do all of the job's tasks and return it. Its cost counts towards the progress bar."""
        job.rewind()
        if job.cost < INLINE_COST:
            job.execute(1)
            if job.cost > NEGLIGIBLE_COST:
                self.progress.advance(job.cost)
            return job
        self.progress.expect(max(self.progress.left, job.cost))
        workers = []
        try:
            for team_size in _team_sizes(job, thread_count(self.n_jobs)):
                workers.append(_Worker.claim())
                workers[-1].requests.put((job, team_size))
            self._wait_for(job, workers)
        except BaseException:
            job.cancel()
            for worker in workers:
                worker.stop()
            raise
        _Worker.idle.extend(workers)
        return job

    def _wait_for(self, job: Job, workers: list["_Worker"]) -> None:
        reported, busy = 0.0, list(workers)
        while busy:
            try:
                error = busy[-1].outcomes.get(timeout=POLL_INTERVAL)
            except Empty:
                fraction = max(job.fraction_done, reported)
                self.progress.advance((fraction - reported) * job.cost)
                reported = fraction
                continue
            if error is not None:
                raise error
            busy.pop()
        self.progress.advance((1 - reported) * job.cost)


def _team_sizes(job: Job, n_threads: int) -> list[int]:
    """For each worker that the job is given to, how many threads that worker runs it on."""
    n_threads = max(1, min(n_threads, job.n_tasks))
    if USES_OPENMP:
        return [n_threads]
    return [1] * int(min(n_threads, 1 + job.cost / PLAIN_THREAD_COST))


def one_thread() -> Runner:
    """A runner with no bar, for work that is already one of several tasks running at once."""
    return Runner(1, False)


def in_background(
    calls: Sequence[Callable[[], Value]], cost: float, n_threads: int = 1
) -> list[Value]:
    """Make numpy calls of about `cost` nanoseconds in all on other threads, so Ctrl-C is heard.

    After Ctrl-C the calls under way run to their end, so they must write to nothing that is kept.
    """
    n_threads = min(n_threads, len(calls))
    if cost < (INLINE_COST if n_threads > 1 else UNNOTICED_COST):
        return [call() for call in calls]
    from concurrent.futures import ThreadPoolExecutor, wait

    pool, is_done = ThreadPoolExecutor(n_threads, "clusterval"), False
    try:
        with _new_threads(n_threads):
            futures = [pool.submit(call) for call in calls]
        while not is_done:
            is_done = not wait(futures, POLL_INTERVAL).not_done
        return [future.result() for future in futures]
    finally:
        pool.shutdown(wait=is_done, cancel_futures=True)


@contextmanager
def _new_threads(count: int) -> Iterator[None]:
    """Report a lack of room for threads as a `MemoryError`."""
    check_room_for_threads(count)
    try:
        yield
    except RuntimeError as error:
        raise MemoryError(f"cannot start a thread to run the kernels: {error}") from error


class _Worker:
    """A thread that runs jobs. Whoever takes it off the idle list is its only user."""

    idle: ClassVar[list["_Worker"]] = []

    def __init__(self) -> None:
        self.requests: SimpleQueue[tuple[Job, int] | None] = SimpleQueue()
        self.outcomes: SimpleQueue[Exception | None] = SimpleQueue()
        self._thread = Thread(target=self._serve, name="clusterval", daemon=True)
        with _new_threads(1):
            self._thread.start()

    @classmethod
    def claim(cls) -> "_Worker":
        with suppress(IndexError):
            return cls.idle.pop()
        return cls()

    @classmethod
    def stop_idle(cls) -> None:
        with suppress(IndexError):
            while True:
                cls.idle.pop().stop()

    def stop(self) -> None:
        self.requests.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while True:
            try:
                request = self.requests.get(timeout=LINGER)
            except Empty:
                with suppress(ValueError):  # Unless it has just been claimed.
                    return self.idle.remove(self)
                continue
            if request is None:
                return None
            outcome = _attempt(*request)
            del request  # Frees the job's arrays while this thread waits.
            self.outcomes.put(outcome)


def _attempt(job: Job, team_size: int) -> Exception | None:
    try:
        job.execute(team_size)
    except Exception as error:
        job.cancel()
        return error
    return None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_Worker.stop_idle, after_in_child=_Worker.idle.clear)
