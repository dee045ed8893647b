"""Exact Euclidean sums in near-linear time, in two and three dimensions.

Boxes of points that are far enough apart are replaced by grids of weighted nodes. The kernels are
in src/silhouette/box_tree.pxi, which bounds the error, and far_field.pxi.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise, product

import numpy as np

from clusterval._inputs.points import Points
from clusterval._kernels.arguments import FRAME, STEM, Groups, Structs, structs
from clusterval._runtime.machine import dense_kernels
from clusterval._runtime.threads import Runner
from clusterval._stats.distances.means import MeanDistances
from clusterval._stats.distances.planner import Measurer
from clusterval._stats.groups import blocks_between, even_cuts, runs_within
from clusterval.typing import Floats, Integers

# By the number of features and the precision: a query costs about as much as measuring this many
# targets, however many there are. Smaller clusters are measured directly.
EQUIVALENT_TARGETS = {
    (2, "float32"): 2500,
    (2, "float64"): 6000,
    (3, "float32"): 25_000,
    (3, "float64"): 200_000,
}
# Building the targets' tree costs as much as measuring them against this many queries.
LEAST_QUERIES = 1500
# Trees are held for this many rows at once, and half of X's besides, at some 50 bytes each.
WAVE_ROWS = 1 << 20
# Each block's queries are cut into at least this many tasks, of at most about this many rows.
TASKS, TASK_ROWS = 16, 1 << 15
# Room for one box to this many points, and some more. A tree that runs out has larger leaves.
POINTS_PER_BOX, SPARE_BOXES = 24, 512


def far_field_repays(points: Points, sizes: Integers) -> bool:
    """Whether clusters of these sizes are done sooner this way, though it shares no pairs."""
    most = EQUIVALENT_TARGETS.get((points.shape[1], points.precision))
    if most is None or sizes.max() <= most:
        return False
    return bool(sizes @ np.minimum(sizes, most, dtype=float) < 0.6 * (sizes @ sizes.astype(float)))


class FarFieldMeasurer:
    """A `Measurer` that takes the large blocks from a direct one."""

    shares_pairs = False

    def __init__(
        self, direct: Measurer, points: Points, weights: Floats | None, runner: Runner
    ) -> None:
        self._direct, self._points, self._weights, self._runner = direct, points, weights, runner
        self.precision, self.scales = direct.precision, direct.scales
        self.planning_cost = direct.planning_cost
        self.pair_cost, self.row_cost = direct.pair_cost, direct.row_cost

    def measure_all(
        self, rows: Integers, members: Groups, clusters: range, means: MeanDistances
    ) -> None:
        self._direct.measure_all(rows, members, clusters, means)

    def add_sums(self, row_ids: Integers, blocks: Structs, sums: Floats) -> None:
        heights = blocks["query_stop"] - blocks["query_start"]
        widths = blocks["target_stop"] - blocks["target_start"]
        is_large = widths > EQUIVALENT_TARGETS[self._points.shape[1], self.precision]
        is_large &= heights > LEAST_QUERIES
        if not is_large.all():
            self._direct.add_sums(row_ids, blocks[~is_large], sums)
        blocks, rows = blocks[is_large], (heights + widths)[is_large]
        most_rows = WAVE_ROWS + self._points.shape[0] // 2
        for run in runs_within(rows, most_rows):
            fits = rows[run.start] <= most_rows
            for wave in [blocks[run]] if fits else _parts(blocks[run.start], most_rows):
                self._add_wave(row_ids, wave, sums)

    def _add_wave(self, row_ids: Integers, blocks: Structs, sums: Floats) -> None:
        dense, run = dense_kernels(self.precision), self._runner.run
        frames = np.zeros(len(blocks), FRAME)
        target_stems = _stems(blocks["target_start"], blocks["target_stop"])
        query_stems = _stems(blocks["query_start"], blocks["query_stop"])
        grow = partial(
            dense.Forest, self._points, weights=self._weights, row_ids=row_ids, frames=frames
        )
        grids = run(dense.Grids(run(grow(stems=target_stems, is_of_targets=True))))
        queries = run(grow(stems=query_stems, is_of_targets=False))
        branches = _branches(queries.tree_boxes, query_stems)
        trees = query_stems["first_box"].searchsorted(branches, "right") - 1
        roots = target_stems["first_box"][trees]
        heights, widths = (stems["stop"] - stems["start"] for stems in (query_stems, target_stems))
        # The bar counts the pairs that this stands for, as the planner does.
        cost = self.pair_cost * float(heights @ widths.astype(float))
        run(dense.FarSums(queries, grids, branches=branches, roots=roots, sums=sums, cost=cost))


def _parts(block: np.void, most_rows: int) -> Iterator[Structs]:
    """One block in parts, whose sums add up. Each is a wave, since parts share their queries.

    Every query is interpolated again for each part of the targets, so those are cut least.
    """
    height = block["query_stop"] - block["query_start"]
    width = block["target_stop"] - block["target_start"]
    targets = block["target_start"] + even_cuts(width, 2 * most_rows // 3)
    queries = block["query_start"] + even_cuts(height, most_rows - np.diff(targets).max())
    for query_range, target_range in product(pairwise(queries), pairwise(targets)):
        yield blocks_between(np.array(query_range), np.array(target_range), shared=False)


def _stems(starts: Integers, stops: Integers) -> Structs:
    """A `STEM` for the tree of each range of row ids."""
    sizes = stops - starts
    n_boxes = sizes // POINTS_PER_BOX + SPARE_BOXES
    ends = n_boxes.cumsum()
    return structs(
        STEM,
        start=starts,
        stop=stops,
        first_point=sizes.cumsum() - sizes,
        first_box=ends - n_boxes,
        last_box=ends - 1,
    )


def _branches(boxes: Structs, stems: Structs) -> Integers:
    """The largest boxes that are small enough to be a task. Between them they hold every query."""
    limits = np.minimum((stems["stop"] - stems["start"]) // TASKS + TASK_ROWS // 4, TASK_ROWS)
    limits = limits.repeat(stems["last_box"] + 1 - stems["first_box"])
    is_cut = (boxes["stop"] - boxes["start"] > limits) & (boxes["child"] > 0)
    halves = boxes["child"][is_cut]
    reached = np.concatenate([stems["first_box"], halves, halves + 1])
    return np.sort(reached[~is_cut[reached]])
