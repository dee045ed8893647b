"""Reads from a graph which steps made a collection, and whether they keep the order of its rows.

This goes beyond Dask's documented interface. Every list here names what is known to keep the order.
So a step that Dask adds or renames is refused until it is listed, and is never trusted by accident.
"""

import re
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from dask import _task_spec
from dask._task_spec import Alias, DataNode, GraphNode, List, Task, TaskRef
from dask.utils import apply, key_split, methodcaller

from clusterval._dask.internals import Graph, Plan, expression_module, needed_by

# The modules whose functions read a partition from a file, in the file's order. Parquet's
# `filesystem="arrow"` is not among them: it takes files in the order that the system lists them.
READERS = re.compile(r"dask\.dataframe\.io\.(csv|hdf|json|orc|parquet)\b")
# A persisted result keeps only the name of its last steps. These are the names of partitions that
# were read and at most selected from, of slices of a pandas frame, of a frame's `values`, and of
# an array under a mask.
AS_READ = re.compile(
    r"(read_parquet|read-csv|read(?=-.*_to_string_dtype))"
    r"(-fused|(-(getitem|astype|_to_string_dtype|values))*)-[0-9a-f]{32}"
)
FROM_PANDAS = re.compile(r"frompandas-[0-9a-f]{32}")
VALUES = re.compile(r"(.*-)?(values|to_numpy|to_records)-[0-9a-f]{32}")
MASKED = re.compile(r"getitem(_variadic)?-[0-9a-f]{32}")


@dataclass(frozen=True)
class Derived:
    """A task's function whose rows are in the order of some `History.origins`."""

    func: Callable[..., Any]
    origins: frozenset[Hashable]

    def __call__(self, *arguments: Any) -> Any:
        return self.func(*arguments)

    def __dask_tokenize__(self) -> Any:
        return self.func.__name__  # The keys of our tasks are already unique.


@dataclass
class History:
    """What a graph shows of the order of a collection's rows, read back from its last step."""

    graph: Graph
    origins: set[Hashable] = field(default_factory=set)
    """Results that are already computed, by steps of which Dask keeps no record."""
    unknown: str | None = None
    """The name of a step that is not known to keep the order."""
    trials: list[tuple[str, Any]] = field(default_factory=list)
    """For each call of a user's function, its name and a task that tells if it keeps the order."""
    slices: dict[str, dict[Any, Any]] = field(default_factory=dict)
    """For each pandas frame that `from_pandas` may have sorted, a task for each partition."""


def history_of(collection: Any, plan: Plan | None, trial: Callable[..., bool]) -> History:
    """Trace back an array, or a frame with its plan. Trials call `trial(function, *arguments)`."""
    if plan is not None:
        reader = _Reader(History(plan.graph), trial)
        reader.read(plan.keys, in_frame=True)
        if _has_only_unsorted_slices(collection):
            reader.history.slices.clear()
        return reader.history
    # Dask gives an array all the tasks of its frame as one layer, which needs no other.
    whole = collection.dask
    roots = {
        name: layer
        for name, layer in whole.layers.items()
        if layer.is_materialized() and not whole.dependencies[name]
    }
    reader = _Reader(History({k: v for layer in roots.values() for k, v in layer.items()}), trial)
    for name, layer in roots.items():
        # Only a frame or a mask makes an array without knowing its length.
        shape = (layer.collection_annotations or {}).get("shape", ())
        in_frame = bool(np.isnan(shape).any()) and not MASKED.fullmatch(name)
        reader.read([key for key in layer if _name(key) == name] or list(layer), in_frame=in_frame)
    return reader.history


class _Scope(NamedTuple):
    """A graph, or the part of one that Dask has fused into `task`, within the scope `outer`."""

    graph: Graph
    task: Any = None
    outer: "_Scope | None" = None


@dataclass
class _Reader:
    """Follows rows back through the tasks of frames, and through those of arrays to any frame."""

    history: History
    trial: Callable[..., bool]
    seen: set[Any] = field(default_factory=set)

    def read(self, keys: Sequence[Any], *, in_frame: bool) -> None:
        scope = _Scope(self.history.graph)
        waiting = [(TaskRef(key), key, scope, in_frame) for key in reversed(keys)]
        while waiting and self.history.unknown is None:
            waiting += reversed(list(self._step(*waiting.pop())))

    def _step(self, node: Any, key: Any, scope: _Scope, in_frame: bool) -> Iterator[Any]:
        """Note what one node of the task `key` does, and give those that its rows come from."""
        if isinstance(node, TaskRef | Alias):
            yield from self._follow(getattr(node, "target", node.key), scope, in_frame)
            return
        if not isinstance(node, Task):
            return
        function, arguments = node.func, node.args
        if function is apply:
            function, arguments = arguments[0], getattr(arguments[1], "args", ())
        if function is _task_spec._execute_subgraph:
            yield TaskRef(arguments[1]), key, _Scope(arguments[0], node, scope), in_frame
            return
        if isinstance(function, Derived):
            self.history.origins |= function.origins
            return
        inputs = [each for each in arguments if isinstance(each, TaskRef | GraphNode)]
        inputs = [each for each in inputs if not isinstance(each, DataNode)]
        in_frame = in_frame or _is_frame_function(function)
        if in_frame and not (isinstance(node, List) or function is _task_spec._identity_cast):
            inputs = self._row_inputs(node, function, inputs, key, scope)
            in_frame = function is not _frame_functions().from_array
        yield from ((each, key, scope, in_frame) for each in inputs)

    def _row_inputs(
        self, node: Any, function: Any, inputs: list[Any], key: Any, scope: _Scope
    ) -> list[Any]:
        """A frame's step has the order of its first input. The others are aligned to that."""
        known = _frame_functions()
        called = node.kwargs["_func"] if function is known.map_partitions else function
        if READERS.match(_module(called)):
            return []
        is_ufunc = isinstance(called, np.ufunc) and called.signature is None
        if inputs and (is_ufunc or _is_among(called, (*known.row_by_row, known.from_array))):
            return inputs[:1]
        if _is_among(function, known.selections) and _selects_in_order(node.args[1]):
            return inputs[:1]
        if inputs and _is_among(function, (known.map_partitions, known.side_by_side)):
            tried = Task("trial", self.trial, function, *node.args, **node.kwargs)
            self.history.trials.append((key_split(key), _lifted(tried, scope)))
            return inputs[:1]
        self.history.unknown = key_split(key)
        return []

    def _follow(self, key: Any, scope: _Scope, in_frame: bool) -> Iterator[Any]:
        if scope.outer is not None and key not in scope.graph:
            _, _, names, *inputs = scope.task.args
            yield inputs[list(names).index(key)], key, scope.outer, in_frame
            return
        if (visit := (key, id(scope.graph), in_frame)) in self.seen:
            return
        self.seen.add(visit)
        value = scope.graph.get(key)
        node = _task_spec.convert_legacy_task(key, value, scope.graph)
        if isinstance(node, Task) or (isinstance(node, Alias) and node.target != key):
            yield node, key, scope, in_frame
        elif FROM_PANDAS.fullmatch(name := _name(key)):
            part = _lifted(Task("slice", getitem, List(TaskRef(key)), 0), scope)
            self.history.slices.setdefault(name, {})[key] = part
        elif not AS_READ.fullmatch(name):
            is_remote = value is None or isinstance(node, Alias | TaskRef)
            data = value.value if isinstance(value, DataNode) else value
            kind = getattr(value, "type", None) if is_remote else type(data)
            if in_frame or hasattr(kind, "iloc") or VALUES.fullmatch(name):
                # Persisting twice without a cluster gives two results under the same key.
                self.history.origins.add(key if is_remote else (key, id(data)))


def _lifted(task: Any, scope: _Scope) -> Any:
    """A task that reads keys of a fused graph, as one that reads keys of the whole."""
    while scope.outer is not None:
        inner = _task_spec.cull({**scope.graph, task.key: task}, [task.key])
        task = Task(task.key, scope.task.func, inner, task.key, *scope.task.args[2:])
        scope = scope.outer
    return task


def graph_with(history: History, tasks: Mapping[Any, Any]) -> Graph:
    """The graph that gives the results of some of a history's tasks, under the keys given."""
    named = {key: Task(key, t.func, *t.args, **t.kwargs) for key, t in tasks.items()}
    return needed_by(list(named), {**history.graph, **named})


class _FrameFunctions(NamedTuple):
    """What the tasks of a frame call."""

    row_by_row: tuple[Any, ...]
    """These keep the order of the rows that they keep."""
    selections: tuple[Any, ...]
    """Those of `loc`."""
    side_by_side: Any
    """That of `concat(axis=1)`, which keeps the order if the indexes are the same."""
    map_partitions: Any
    from_array: Any


@cache
def _frame_functions() -> _FrameFunctions:
    core, methods, io = (import_module(f"dask.dataframe.{n}") for n in ("core", "methods", "io.io"))
    steps = _row_by_row()
    for step in steps:
        steps += step.__subclasses__()
    steps.remove(expression_module().Split)  # `random_split`, which may shuffle.
    cuts = core._concat, core.split_evenly, methods.concat, methods.boundary_slice
    concats = expression_module("_concat")
    return _FrameFunctions(
        (
            *filter(None, {step.operation for step in steps}),
            *cuts,
            methods.values,
            concats.ConcatUnindexed.operation,
        ),
        (methods.loc, methods.try_loc),
        concats.ConcatIndexed.operation,
        core.apply_and_enforce,
        io._partition_from_array,
    )


def _row_by_row() -> list[Any]:
    """The steps that map or drop each row on its own. `Elemwise` is Dask's own promise of that."""
    steps = expression_module()
    return [
        *(steps.Elemwise, steps.Filter, steps.Query, steps.DropnaFrame, steps.DropnaSeries),
        expression_module("_categorical").Categorize,
        expression_module("_dummies").GetDummies,
    ]


def _selects_in_order(indexer: Any) -> bool:
    """A Dask series that is given to `loc` can only be a mask."""
    is_mask = isinstance(indexer, TaskRef | Alias)
    return is_mask or (isinstance(indexer, slice) and indexer.step is None)


def _has_only_unsorted_slices(frame: Any) -> bool:
    """Whether every pandas frame that went into this one is known to have gone in as it was."""
    sources = expression_module("io.io")
    for step in frame.expr.find_operations((sources.FromGraph, sources.FromPandas)):
        if isinstance(step, sources.FromGraph):
            return False
        if step.sort and not step.operand("frame")._data.index.is_monotonic_increasing:
            return False
    return True


def _is_frame_function(function: Any) -> bool:
    is_method = isinstance(function, methodcaller) and "dask.dataframe" in sys.modules
    return is_method or _module(function).startswith("dask.dataframe.")


def _is_among(function: Any, functions: tuple[Any, ...]) -> bool:
    """A user's function need not be hashable, nor comparable."""
    return any(function is each for each in functions)


def _module(function: Any) -> str:
    while isinstance(function, partial):
        function = function.func
    return getattr(function, "__module__", None) or ""


def _name(key: Any) -> str:
    return str(key[0] if isinstance(key, tuple) else key)
