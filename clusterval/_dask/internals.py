"""What this package knows of Dask's schedulers, graphs and plans beyond its documented interface.

The only other such knowledge is in `history`, which reads the steps that made a collection.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import dask
from dask import _task_spec, local, threaded
from dask.array.utils import meta_from_array
from dask.base import get_scheduler
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.utils import ensure_dict

Graph = Mapping[Any, Any]


def client() -> Any:
    """The `distributed.Client` that would compute a collection now, or None."""
    owner = getattr(get_scheduler(), "__self__", None)
    distributed = sys.modules.get("distributed")
    return owner if distributed and isinstance(owner, distributed.Client) else None


def runs_in_this_process() -> bool:
    """Whether the scheduler is Dask's threads, or no threads at all."""
    is_local = get_scheduler() in (None, threaded.get, local.get_sync)
    return is_local and dask.config.get("pool", None) is None


def one_layer(name: str, graph: Graph, annotations: Any) -> Any:
    """A graph in the form that arrays and `Delayed` take."""
    return HighLevelGraph({name: MaterializedLayer(graph, annotations)}, {name: set()})


def array_graph(array: Any, *, optimize: bool) -> tuple[Graph, list[Any]]:
    """The tasks that make an array, and the keys of its chunks."""
    pieces = list(array.to_delayed(optimize_graph=optimize).flat)
    graph = ensure_dict(pieces[0].dask)
    if optimize and (distributed := sys.modules.get("distributed")):
        # Optimising leaves only the keys of persisted chunks, which would not keep them alive.
        graph |= {future.key: future for future in distributed.futures_of(array)}
    return graph, [piece.key for piece in pieces]


def empty_chunk(array: Any) -> Any:
    """An empty chunk of the type that an array's chunks have."""
    return meta_from_array(array)


def joined_partitions(partitions: list[Any]) -> Any:
    """As computing a column would join them, even if their categories are ordered and differ."""
    concat = import_module("dask.dataframe.dispatch").concat
    return concat(partitions, uniform=True, ignore_order=True)


class Plan(NamedTuple):
    """The tasks that make a frame, and the keys and index bounds of its partitions."""

    graph: Graph
    keys: list[Any]
    divisions: tuple[Any, ...]


def plan_of(frame: Any) -> Plan:
    """Plan a frame with all its rows, reading only the columns that it needs.

    Dask's full optimisation joins a file's partitions, differently for each choice of columns, and
    can then fail to line them up. So it is used only where the plain plan would lose rows: if that
    leaves a partition unread, or has `repartition(partition_size=)`, which measures optimised ones.
    """
    cuts = expression_module("_repartition")
    # Dask's other shuffles order rows by when they arrive, which would change the last bits.
    with dask.config.set({"dataframe.shuffle.method": "tasks"}):
        simple = _with_every_partition(frame.expr).simplify()
        plain = (step for step in simple.walk() if type(step) is cuts.Repartition)
        if not any(step.partition_size for step in plain):
            plan = _planned(steps := simple.lower_completely())
            read = needed_by(plan.keys, plan.graph)
            if all(key in read for step in steps.walk() for key in step.__dask_keys__()):
                return plan
        steps = simple.optimize(fuse=False)
        for step in steps.find_operations(cuts.RepartitionSize):
            if len(step._mem_usage) != step.frame.npartitions:
                raise ValueError(
                    "Dask would lose rows of this frame in repartition(partition_size=); give "
                    "npartitions= instead"
                )
        return _planned(steps)


def needed_by(keys: list[Any], graph: Graph) -> Graph:
    """The part of a graph that gives these keys."""
    needed = _task_spec.cull(_task_spec.convert_legacy_graph(graph), keys)
    read = {key for node in needed.values() for key in node.dependencies}  # Futures have no node.
    return {key: graph[key] for key in (*needed, *read, *keys) if key in graph}


def fused_plan_of(frame: Any) -> Plan:
    """Plan a frame of our own in the fewest tasks."""
    return _planned(frame.expr.optimize(fuse=True))


def _planned(steps: Any) -> Plan:
    return Plan(steps.__dask_graph__(), steps.__dask_keys__(), tuple(steps.divisions))


def _with_every_partition(plan: Any) -> Any:
    """`persist()` can hold another number of partitions than the frame that it returns expects."""
    for step in list(plan.find_operations(expression_module("io.io").FromGraph)):
        if (n := len(step.operand("keys"))) != step.npartitions:
            plan = plan.substitute(
                step, step.substitute_parameters({"divisions": (None,) * (n + 1)})
            )
    return plan


def frame_of(plan: Plan, empty: Any, name: str) -> Any:
    """The frame or series that a plan makes. `empty` has its columns, and no rows."""
    frames = import_module("dask.dataframe")
    return frames.from_graph(plan.graph, empty, plan.divisions, plan.keys, name)


def empty_partition(frame: Any) -> Any:
    """A pandas object with the columns and index of a Dask frame or series, and no rows."""
    return frame._meta


def common_frame(frames: Sequence[Any], *, same_index: bool = False) -> Any:
    """The last frame that all these were made from, partition by partition, or None.

    With `same_index`, they must also have all its rows under its index.
    """
    expressions = expression_module()
    steps = expressions.Elemwise if same_index else expressions.Blockwise
    first, *others = (list(_ancestors(frame.expr, steps)) for frame in frames)
    for root in first:
        if all(root._name in {step._name for step in other} for other in others):
            before = {step._name for step in root.walk()}
            if not any(step._name in before for step in _steps_after(root, frames)):
                return expression_module("_collection").new_collection(root)
    return None


def needed_columns(root: Any, frames: Sequence[Any]) -> Any:
    """The columns of their `common_frame` that some frames read, as a frame."""
    name, projection = root.expr._name, expression_module().Projection
    readers = [frame.expr for frame in frames if frame.expr._name == name] + [
        step
        for frame in frames
        for step in frame.expr.walk()
        if any(each._name == name for each in step.dependencies())
    ]
    if root.ndim < 2 or not all(isinstance(s, projection) and s._name != name for s in readers):
        return root
    wanted = {column for step in readers for column in step.columns}
    return root[[column for column in root.columns if column in wanted]]


def remade_from(frame: Any, old: Any, new: Any) -> Any:
    """What the steps that made `frame` from `old` make from `new`."""
    return expression_module("_collection").new_collection(
        frame.expr.substitute(old.expr, new.expr)
    )


def _ancestors(step: Any, passed: type[Any]) -> Iterator[Any]:
    """A step, its first input, and so on for as long as they are of the kind `passed`."""
    yield step
    while isinstance(step, passed) and step.dependencies():
        step = step.dependencies()[0]
        yield step


def _steps_after(root: Any, frames: Sequence[Any]) -> Iterator[Any]:
    """The steps that bring rows to these frames from anywhere but `root`."""
    reduction = expression_module("_reductions").Reduction
    waiting, seen = [frame.expr for frame in frames], {root._name}
    while waiting:
        step = waiting.pop()
        if step._name not in seen and step.ndim and not isinstance(step, reduction):
            seen.add(step._name)
            waiting += step.dependencies()
            yield step


def expression_module(module: str = "_expr") -> Any:
    """A module of Dask's frame expressions. It is imported on use, since arrays need no pandas."""
    return import_module(f"dask.dataframe.dask_expr.{module}")
