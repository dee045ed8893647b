"""Decides whether the rows of a call's inputs are the same rows, before any is scored.

They pair by position in three cases, and are refused in all others:

1. Each is in the order in which it was read, or all are in that of the same persisted frame.
2. They are columns of one frame. That is then computed once, which makes it case 1.
3. Their indexes are equal row by row, and give each row a key of its own.
"""

import os
import pickle
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import Any

import dask

from clusterval._dask.chunks import Order, Source, as_source, has_index, is_frame
from clusterval._dask.history import Derived
from clusterval._dask.internals import (
    Plan,
    common_frame,
    empty_partition,
    frame_of,
    needed_columns,
    plan_of,
    remade_from,
)
from clusterval._dask.tasks import Scheduler, Task, graph_of, task
from clusterval._inputs.containers import is_dask
from clusterval._inputs.pairing import check_alignment, misaligned


def pair_rows(n_jobs: int | None, **inputs: Any) -> list[Any]:
    """The inputs, given by name, with each Dask collection as a `Source`. They all pair."""
    check_alignment(**inputs)
    scheduler = Scheduler(n_jobs)
    given = {name: value for name, value in inputs.items() if value is not None}
    lazy = {name: as_source(v, name).collection for name, v in given.items() if is_dask(v)}
    sources = {name: Source.of(value, scheduler) for name, value in lazy.items()}
    refusal = None if _agree(given, sources) else _no_known_order(given, sources)
    if refusal:
        if not all(has_index(value) or is_frame(value) for value in given.values()):
            raise refusal
        sources = _fixed(sources, scheduler)
    indexed = {name: sources.get(name, value) for name, value in given.items() if has_index(value)}
    if refusal and not _agree(given, sources):
        if len(indexed) < len(given) or not _have_the_same_keys(indexed, scheduler):
            raise refusal
    elif len(indexed) > 1:
        _check_indexes(indexed, scheduler)
    return list({**inputs, **sources}.values())


def _agree(names: Iterable[str], sources: Mapping[str, Source]) -> bool:
    """Whether these inputs are in one fixed order. Those that are not sources are in memory."""
    orders = [sources[name].order if name in sources else Order() for name in names]
    return all(order.agrees_with(orders[0]) for order in orders)


def _fixed(sources: dict[str, Source], scheduler: Scheduler) -> dict[str, Source]:
    """The same frames, with all that could come in another order next time computed once."""
    sources = dict(sources)

    def keep(root: Any, names: tuple[str, ...]) -> None:
        frames = [sources[name].collection for name in names]
        kept = _computed_once(needed_columns(root, frames), scheduler)
        for name, frame in zip(names, frames, strict=True):
            is_repeatable = sources[name].is_repeatable and not sources[name].order.unknown_step
            remade = remade_from(frame, root, kept)
            sources[name] = Source.of(remade, scheduler, is_repeatable=is_repeatable)

    for size in range(len(sources), 0, -1):  # So that a frame is computed once for all its columns.
        for names in combinations(sources, size):
            if not _agree(names, sources):
                root = common_frame([sources[name].collection for name in names])
                if root is not None:
                    keep(root, names)
    return sources


def _computed_once(frame: Any, scheduler: Scheduler) -> Any:
    """The frame, as workers hold it or, since the local scheduler cannot spill, as files do."""
    graph, keys, divisions = plan_of(frame)
    pieces = [Task(key, graph) for key in keys]
    if scheduler.shares_memory():
        folder = Folder()
        scheduler.gather([task(folder.write, i, piece) for i, piece in enumerate(pieces)])
        read = Derived(Folder.read, frozenset([folder.path]))
        pieces = [task(read, folder, i) for i in range(len(pieces))]
    else:
        pieces = scheduler.keep(pieces)
    plan = Plan(dict(graph_of(pieces, "kept")), [piece.key for piece in pieces], divisions)
    return frame_of(plan, empty_partition(frame), "kept")


class Folder:
    """Partitions in temporary files, which go when no task can read them any more."""

    def __init__(self) -> None:
        if parent := dask.config.get("temporary-directory", None):
            os.makedirs(parent, exist_ok=True)
        self.path = tempfile.mkdtemp(prefix="clusterval-", dir=parent)
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def write(self, number: int, partition: Any) -> None:
        """Keep a partition."""
        try:
            with open(os.path.join(self.path, str(number)), "wb") as file:
                pickle.dump(partition, file, protocol=5)
        except OSError as error:
            message = (
                f"cannot keep the frame's rows in {os.path.dirname(self.path)} ({error.strerror}); "
                "set Dask's temporary-directory to a place with room"
            )
            raise OSError(error.errno, message) from error

    def read(self, number: int) -> Any:
        """The partition that was kept under this number."""
        with open(os.path.join(self.path, str(number)), "rb") as file:
            return pickle.load(file)


def _check_indexes(indexed: Mapping[str, Any], scheduler: Scheduler) -> None:
    """As `check_alignment`, for each pair of inputs of which one at least is on Dask."""
    from clusterval._dask.keys import Keys

    keys: dict[str, Keys] = {}
    for pair in combinations(indexed, 2):
        in_memory = [name for name in pair if not isinstance(indexed[name], Source)]
        if len(in_memory) == 2:
            continue
        frames = [indexed[name].collection for name in pair if name not in in_memory]
        if not in_memory and common_frame(frames, same_index=True) is not None:
            continue
        keys |= {name: Keys.of(indexed[name], scheduler) for name in pair if name not in keys}
        first, second = (keys[name] for name in pair)
        if first.n != second.n or not first.n:  # These have errors of their own.
            continue
        if first.is_default and (second.is_default or second.could_be_filtered):
            continue
        if second.is_default and first.could_be_filtered:
            continue
        if (row := first.first_difference(second)) is None or not first.may_share_a_key(second):
            continue
        by_position = "call .reset_index(drop=True) on both"
        ways = [
            "If the keys name the rows, pair them by key: join both in one Dask frame, and pass "
            "its columns.",
            "If the rows are already in the same order, as labels just fitted to them are, pair "
            f"them by position: {f'pass {in_memory[0]}.to_numpy()' if in_memory else by_position}.",
        ]
        if first.is_default or second.is_default:  # Most likely not keys at all.
            ways.reverse()
        raise misaligned(*pair, row, " ".join(ways))


def _have_the_same_keys(indexed: Mapping[str, Any], scheduler: Scheduler) -> bool:
    from clusterval._dask.keys import Keys

    first, *others = keys = [Keys.of(value, scheduler) for value in indexed.values()]
    lazy = [
        each
        for each, value in zip(keys, indexed.values(), strict=True)
        if isinstance(value, Source)
    ]
    return (
        all(other.n == first.n for other in others)
        and all(each.names_rows for each in lazy)
        and all(first.first_difference(other) is None for other in others)
    )


def _no_known_order(given: Mapping[str, Any], sources: Mapping[str, Source]) -> ValueError:
    name, order = next((name, each.order) for name, each in sources.items() if each.order.doubt())
    others = " and ".join(other for other in given if other != name)
    ways = [
        "Pass columns of one Dask frame, which always pair: join the labels to it on an id, or "
        "assign them with map_partitions.",
        "Or save that frame with to_parquet, read it back, and make every input from that.",
    ]
    if len(sources) == len(given) and order.unknown_step:
        ways.append("Or persist the whole frame once, and make every input from the result.")
    if order.is_sorted:
        ways.insert(0, "To keep the order of the pandas frame, use from_pandas(..., sort=False).")
    return ValueError(
        f"cannot tell that the rows of {name} are in the same order as those of {others}: {name} "
        f"{order.doubt()}. {' '.join(ways)}"
    )
