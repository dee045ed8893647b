"""The one way a kernel is run: small jobs inline, large ones on a short-lived thread.

GNU OpenMP hangs in a forked child if the forking thread has ever opened a parallel region, even
in another library. A region opened from a fresh thread is safe. That thread also leaves the
caller free to draw the progress bar and to receive Ctrl-C.
"""

from queue import Empty, SimpleQueue
from threading import Thread
from typing import Self, TypeVar

from clusterval._kernels.jobs import Job
from clusterval.runtime.cores import check_n_jobs, thread_count
from clusterval.runtime.progress import Progress

AnyJob = TypeVar("AnyJob", bound=Job)

# Jobs under this many nanoseconds run inline: handing them to threads would cost more.
INLINE_COST = 250_000
# Seconds between redraws of the bar.
POLL_INTERVAL = 0.1


class Runner:
    """The threads and the progress bar of one call. Use it in a `with` block."""

    def __init__(self, n_jobs: int | None = None, progress: bool | None = None) -> None:
        check_n_jobs(n_jobs)
        self.n_jobs = n_jobs
        self.progress = Progress(progress)
        self._thread: Thread | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._thread is not None:
            self._requests.put(None)
            self._thread.join()
            self._thread = None
        self.progress.close()

    def run(self, job: AnyJob) -> AnyJob:
        """Do all of the job's tasks and return it. Its cost counts towards the progress bar."""
        if job.cost < INLINE_COST:
            job.execute(1)
            return job
        if self._thread is None:
            self._start_thread()
        self.progress.expect(max(self.progress.left, job.cost))
        try:
            self._requests.put((job, thread_count(self.n_jobs)))
            self._wait_for(job)
        except BaseException:
            job.cancel()
            raise
        return job

    def _start_thread(self) -> None:
        self._requests: SimpleQueue[tuple[Job, int] | None] = SimpleQueue()
        self._outcomes: SimpleQueue[Exception | None] = SimpleQueue()
        thread = Thread(target=self._serve, name="clusterval", daemon=True)
        thread.start()
        self._thread = thread

    def _serve(self) -> None:
        while request := self._requests.get():
            try:
                request[0].execute(request[1])
            except Exception as error:
                self._outcomes.put(error)
            else:
                del request  # Frees the job's arrays while this thread waits.
                self._outcomes.put(None)

    def _wait_for(self, job: Job) -> None:
        reported = 0.0
        while True:
            try:
                error = self._outcomes.get(timeout=POLL_INTERVAL)
                break
            except Empty:
                fraction = max(job.fraction_done, reported)
                self.progress.advance((fraction - reported) * job.cost)
                reported = fraction
        if error is not None:
            raise error
        self.progress.advance((1 - reported) * job.cost)
