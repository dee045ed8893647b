"""Making tasks, merging their results in order, and handing them to Dask."""

import pickle
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from dask import task_spec
from dask.array import Array
from dask.delayed import Delayed
from dask.sizeof import sizeof

from clusterval._dask import internals
from clusterval._runtime.machine import thread_count
from clusterval._runtime.messages import RowError, muted

# Results merged by one task. More means fewer tasks, and more results waiting in memory.
FAN_IN = 16
# Input up to this share of the workers' memory is kept there between passes.
KEPT_SHARE = 0.125
# Long tasks that are dealt out at once, for each thread. More idle less, and end less evenly.
TURNS_PER_THREAD = 2
# At most this many long tasks wait for one another, so that a cluster that grows finds work.
LONGEST_LINE = 16


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """A result to come: its key, the Dask graph that makes it, and the tasks that graph reads.

    Unlike `dask.delayed`, this joins the graphs only once, which matters at thousands of tasks.
    """

    key: Any
    layer: Mapping[Any, Any]
    needs: Sequence["Task"] = ()
    priority: int = 0
    """Of the tasks that are ready, a cluster runs those of higher priority first."""


class TaskPayload:
    """The base of what passes between tasks."""

    def __sizeof__(self) -> int:
        """Dask places and spills results by their size."""
        return int(sizeof(list(vars(self).values())))

    def __getstate__(self) -> list[Any]:
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(vars(self), protocol=5, buffer_callback=buffers.append)
        return [outline, *(np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers)]

    def __setstate__(self, state: list[Any]) -> None:
        """Arrays are copied, since they can arrive unaligned, and every kernel would copy them."""
        vars(self).update(pickle.loads(state[0], buffers=[array.copy() for array in state[1:]]))


def task(function: Callable[..., Any], *arguments: Any) -> Task:
    """A call to be made later. Tasks among the arguments, or in lists there, give their results."""
    return _named(function, function, *arguments)


def entry(mapping: Task, name: Any) -> Task:
    """One value of a dictionary, or None, taken on the worker that holds the dictionary."""
    key = f"entry-{uuid4().hex}", 0  # A group of its own, since Dask spreads a large group about.
    lookup = task_spec.Task(key, dict.get, task_spec.TaskRef(mapping.key), name)
    return Task(key, {key: lookup}, [mapping])


def shared(value: Any) -> Task:
    """A value that many tasks read, so that it is sent once."""
    key = f"{type(value).__name__.lower()}-{uuid4().hex}"
    return Task(key, {key: task_spec.DataNode(key, value)})


def pieces_of(array: Any, *, optimize: bool = False) -> list[Task]:
    """A task for each chunk of a Dask array."""
    graph, keys = internals.array_graph(array, optimize=optimize)
    return [Task(key, graph) for key in keys]


def graph_of(results: Sequence[Task], name: str) -> Any:
    """The whole Dask graph of some tasks, as one layer of that name."""
    seen, waiting, layers = set(results), list(results), {}
    while waiting:
        current = waiting.pop()
        layers[id(current.layer)] = current.layer
        fresh = [needed for needed in current.needs if needed not in seen]
        seen.update(fresh)
        waiting += fresh
    graph = {key: value for layer in layers.values() for key, value in layer.items()}
    priorities = defaultdict(int, {each.key: each.priority for each in seen if each.priority})
    annotations = {"priority": priorities.__getitem__} if priorities else None
    return internals.one_layer(name, graph, annotations)


def as_array(pieces: Sequence[Task], lengths: Sequence[int], dtype: Any) -> Any:
    """Tasks that give 1-D arrays of these lengths, as one Dask array."""
    name = f"clusterval-{uuid4().hex}"
    chunks = {(name, i): piece.key for i, piece in enumerate(pieces)}
    graph = graph_of([Task(None, chunks, pieces)], name)
    return Array(graph, name, (tuple(lengths),), meta=np.empty(0, dtype))


def on_rows(function: Callable[..., Any], start: int, *arguments: Any) -> Task:
    """A task that checks rows from `start` on. An error is its result, for `merged` to weigh."""
    return _named(function, partial(_checked, function, start), *arguments)


def merged(merge: Callable[[list[Any]], Any], parts: Sequence[Task]) -> Task:
    """Merge neighbours, and then their results, until one is left."""
    while True:
        runs = (list(parts[first : first + FAN_IN]) for first in range(0, len(parts), FAN_IN))
        parts = [_named(merge, partial(_merge_or_fail, merge), run) for run in runs]
        if len(parts) == 1:
            return parts[0]


class Scheduler:
    """The active client, or else Dask's local scheduler on `n_jobs` threads."""

    def __init__(self, n_jobs: int | None) -> None:
        self._n_jobs = n_jobs

    def run(self, collection: Any) -> Any:
        """Compute a Dask collection."""
        return collection.compute(optimize_graph=False, **self._options())

    def compute(self, result: Task) -> Any:
        """Run a task and what it needs. Bad input that `on_rows` found is raised here."""
        value = self.run(Delayed(result.key, graph_of([result], result.key)))
        if isinstance(value, RowError):
            raise value
        return value

    def gather(self, results: Sequence[Task]) -> list[Any]:
        """Compute several small results."""
        return self.compute(task(_merge_or_fail, list, list(results)))

    def keep(self, results: Sequence[Task]) -> list[Task]:
        """Compute results, and leave them where they were made."""
        kept = as_array(results, [1] * len(results), object)
        return pieces_of(kept.persist(optimize_graph=False, **self._options()))

    def has_room(self, n_bytes: float) -> bool:
        """Whether workers can keep that much and hardly notice. A local scheduler keeps nothing."""
        if (client := internals.client()) is None:
            return False
        limits = [worker["memory_limit"] for worker in client.scheduler_info()["workers"].values()]
        return bool(n_bytes <= KEPT_SHARE * min(limits, default=0) * len(client.nthreads()))

    def count_worker_threads(self) -> int:
        """The threads of all a cluster's workers, or 0 without one."""
        client = internals.client()
        return sum(client.nthreads().values()) if client else 0

    def shares_memory(self) -> bool:
        """Whether every task runs in this process."""
        return internals.runs_in_this_process()

    def _options(self) -> dict[str, Any]:
        if internals.client() or (self._n_jobs is None and dask.config.get("num_workers", None)):
            return {}
        return {"num_workers": thread_count(self._n_jobs)}


class Turns:
    """Makes long tasks of uneven cost, which reach a cluster's workers a few at a time.

    Dask deals out every task that is ready, as if all took equally long. So each of these waits for
    an earlier one to end, and then goes to the worker that has least to do.
    """

    def __init__(self, n_tasks: int, start: Task, scheduler: Scheduler) -> None:
        n_threads = scheduler.count_worker_threads()
        n_lines = (
            max(TURNS_PER_THREAD * n_threads, n_tasks // LONGEST_LINE) if n_threads else n_tasks
        )
        self._turns = deque([start] * n_lines)

    def task(self, priority: int, function: Callable[..., Any], *arguments: Any) -> Task:
        """As `task`, with one more argument to ignore. Short tasks have priority 0."""
        made = replace(task(function, *arguments, self._turns.popleft()), priority=priority)
        self._turns.append(task(bool, made))
        return made


def _named(after: Any, function: Callable[..., Any], *arguments: Any) -> Task:
    key = f"{getattr(after, 'func', after).__name__.strip('_')}-{uuid4().hex}"
    needs: list[Task] = []

    def refer(argument: Any) -> Any:
        if isinstance(argument, list):
            return task_spec.List(*map(refer, argument))
        if not isinstance(argument, Task):
            return argument
        needs.append(argument)
        return task_spec.TaskRef(argument.key)

    return Task(key, {key: task_spec.Task(key, function, *map(refer, arguments))}, needs)


def _checked(function: Callable[..., Any], start: int, *arguments: Any) -> Any:
    try:
        with muted():
            return function(*arguments)
    except RowError as error:
        return error.moved(rows=start)


def _merge_or_fail(merge: Callable[[list[Any]], Any], parts: list[Any]) -> Any:
    if errors := [part for part in parts if isinstance(part, RowError)]:
        alike = [error for error in errors[1:] if error.template == errors[0].template]
        return errors[0].moved(more=sum(error.count for error in alike))
    return merge(parts)
