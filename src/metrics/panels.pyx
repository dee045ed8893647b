"""Pairs of sparse rows, and of dense ones under the distances that the tile kernel lacks."""

import numpy as np

from blocks cimport Block, keep_nearer
from geometry.simd cimport (
    BIAS, LANES, SINGLE, TINY, add_lanes, any_negative, exponent_of, if_less, load, rough_rsqrt,
    splat, store, two_to_the, vabs, vec, vmax, vmin, vround, vsqrt,
)

include "../geometry/rows.pxi"
include "../geometry/powers.pxi"
include "forms.pxi"
include "panel.pxi"


cdef class PanelJob(Job):
    """Each task loads a panel of at most `height` queries, and streams targets past it.

    A task that meets an undefined distance writes the pair's rows to its line of `undefined`.
    """

    cdef Panel sizes
    cdef bint same  # Whether the targets are rows of the same array as the queries.
    cdef int64_t* undefined_pairs
    cdef readonly object undefined

    cdef set_up(self, pairs, Py_ssize_t height, Py_ssize_t n_tasks, Py_ssize_t spare_lines):
        cdef Panel* panel = &self.sizes
        queries, targets = pairs.queries, pairs.targets
        panel.form, panel.p, panel.width = FORMS[pairs.form], pairs.p, queries.width
        panel.queries = hold_source(self, queries, pairs.weights)
        panel.factors = <double*>self.hold(pairs.factors, "float64")
        self.same = queries is targets
        panel.targets = hold_source(self, targets, pairs.weights if self.same else None)
        panel.d, panel.n_rare = panel.queries.common.d, queries.rare.n_features
        panel.capacity = divide_up(height, CHUNK) * CHUNK
        panel.max_postings = min(height * queries.rare.longest, len(queries.rare.values))
        panel.max_length = queries.rare.longest + targets.rare.longest
        self.scratch_bytes = give_memory(panel, NULL) + spare_lines * panel.capacity * 8
        self.n_tasks, self.undefined = n_tasks, np.full((n_tasks, 2), -1, "int64")
        self.undefined_pairs = <int64_t*>self.hold(self.undefined, "int64")

    cdef inline double add_target(
        self, const Panel* panel, int64_t target, double* totals, Py_ssize_t task
    ) noexcept nogil:
        """Add the weighted target to each lane's total, and return the lanes' weighted sum.

        A row is not measured against itself, but it is against its own repeats.
        """
        cdef Py_ssize_t at
        cdef double weight = weight_of(&panel.targets.common, target), total
        cdef vec itself = splat(target if self.same else -1), sums = splat(0), distances, twins
        measure(panel, target)
        for at from 0 <= at < panel.padded by LANES:
            distances = load(panel.distances + at)
            twins = distances * splat((weight - 1) / weight) if weight > 1 else splat(0)
            distances = if_less(
                vabs(load(panel.numbers + at) - itself), splat(0.5), twins, distances
            )
            store(totals + at, load(totals + at) + distances * splat(weight))
            sums = sums + distances * load(panel.weights + at)
        total = add_lanes(sums)
        if not total < INFINITY and self.undefined_pairs[2 * task] < 0:
            at = 0
            while at < panel.size - 1 and totals[at] < INFINITY:
                at += 1
            self.undefined_pairs[2 * task] = panel.rows[at]
            self.undefined_pairs[2 * task + 1] = target
        return total


cdef class PieceSums(PanelJob):
    """Measures pieces of blocks into slots of their own, which `collect` adds up in order."""

    cdef const int64_t* listed
    cdef const Block* pieces
    cdef const int64_t* offsets
    cdef double* slots

    def __init__(self, pairs, listed, pieces):
        heights, widths = pieces[:, 1] - pieces[:, 0], pieces[:, 3] - pieces[:, 2]
        self.set_up(pairs, heights.max(), len(pieces), 1)
        self.listed = <int64_t*>self.hold(listed, "int64")
        self.pieces = <Block*>self.hold(pieces, "int64")
        lengths = heights + widths * pieces[:, 4]
        self.offsets = <int64_t*>self.hold(lengths.cumsum() - lengths, "int64")
        self.slots = <double*>self.hold(np.empty(lengths.sum()), "float64")
        self.cost = pairs.cost(heights, widths).sum()

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Panel panel = self.sizes
        cdef double* totals = <double*>(scratch + give_memory(&panel, scratch))
        cdef Block piece = self.pieces[task]
        cdef double* slot = self.slots + self.offsets[task]
        cdef Py_ssize_t i
        cdef double total
        load_panel(&panel, self.listed + piece.query_start, piece.query_stop - piece.query_start)
        memset(totals, 0, panel.padded * sizeof(double))
        for i in range(piece.target_stop - piece.target_start):
            if self.cancelled:
                break
            total = self.add_target(&panel, self.listed[piece.target_start + i], totals, task)
            if piece.shared:
                slot[panel.size + i] = total
        for i in range(panel.size):
            slot[i] = totals[i]
        unload_panel(&panel)

    def collect(self, sums):
        """Add the slots to `sums`, which runs parallel to `listed`."""
        cdef double* out = <double*>self.hold(sums, "float64")
        cdef const double* slot = self.slots
        cdef Py_ssize_t task, i
        cdef Block piece
        for task in range(self.n_tasks):
            piece = self.pieces[task]
            for i in range(piece.query_start, piece.query_stop):
                out[i] += slot[0]
                slot += 1
            for i in range(piece.target_start, piece.target_stop if piece.shared else 0):
                out[i] += slot[0]
                slot += 1


cdef class Stream(PanelJob):
    """Each task takes some of the queries, and meets every target."""

    cdef const int64_t* queries
    cdef const int64_t* targets
    cdef Py_ssize_t n_queries, n_targets, height

    cdef set_rows(self, pairs, queries, targets, Py_ssize_t spare_lines):
        self.queries, self.n_queries = <int64_t*>self.hold(queries, "int64"), len(queries)
        self.targets, self.n_targets = <int64_t*>self.hold(targets, "int64"), len(targets)
        self.height = pairs.height_for(self.n_queries)
        self.set_up(pairs, self.height, divide_up(self.n_queries, self.height), spare_lines)
        self.cost = self.n_tasks * pairs.cost(self.height, self.n_targets)

    cdef double* begin(self, Panel* panel, Py_ssize_t task, char* scratch) noexcept nogil:
        """Load the task's panel, and return the spare lines."""
        cdef Py_ssize_t first = task * self.height
        panel[0] = self.sizes
        cdef double* spare = <double*>(scratch + give_memory(panel, scratch))
        load_panel(panel, self.queries + first, min(self.height, self.n_queries - first))
        return spare


cdef class Fill(Stream):
    """Writes the distances to `found`, a table of targets by queries."""

    cdef double* out
    cdef readonly object found

    def __init__(self, pairs, queries, targets):
        self.set_rows(pairs, queries, targets, 0)
        self.found = np.empty((self.n_targets, self.n_queries))
        self.out = <double*>self.hold(self.found, "float64")

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Panel panel
        cdef Py_ssize_t i, j
        self.begin(&panel, task, scratch)
        for j in range(self.n_targets):
            if self.cancelled:
                break
            measure(&panel, self.targets[j])
            for i in range(panel.size):
                self.out[j * self.n_queries + task * self.height + i] = panel.distances[i]
        unload_panel(&panel)


cdef class Nearest(Stream):
    """Updates each query's nearness from a run of whole clusters.

    Cluster `first + c` has targets up to `stops[c]`. Its mean distance is their total over
    `counts[c]`, plus `extras[c]` if given.
    """

    cdef const int32_t* codes
    cdef const int64_t* stops
    cdef const double* counts
    cdef const double* extras
    cdef int64_t first
    cdef double tie
    cdef double* own
    cdef double* nearest
    cdef int64_t* neighbor

    def __init__(self, pairs, queries, codes, targets, first, stops, counts, extras, found):
        self.set_rows(pairs, queries, targets, 5)
        self.codes = <int32_t*>self.hold(codes, "int32")
        self.stops = <int64_t*>self.hold(stops, "int64")
        self.counts = <double*>self.hold(counts, "float64")
        self.extras = <double*>self.hold(extras, "float64")
        self.first, self.tie = first, found.tie
        self.own = <double*>self.hold(found.own, "float64")
        self.nearest = <double*>self.hold(found.nearest, "float64")
        self.neighbor = <int64_t*>self.hold(found.neighbor, "int64")

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Panel panel
        cdef double* totals = self.begin(&panel, task, scratch)
        cdef double* own = totals + panel.capacity
        cdef double* nearest = own + panel.capacity
        cdef int64_t* neighbor = <int64_t*>(nearest + panel.capacity)
        cdef int64_t* codes = neighbor + panel.capacity
        cdef Py_ssize_t i, j, row, c = 0
        memset(totals, 0, panel.padded * sizeof(double))
        for i in range(panel.size):
            row = panel.rows[i]
            own[i], nearest[i] = self.own[row], self.nearest[row]
            neighbor[i], codes[i] = self.neighbor[row], self.codes[row]
        for j in range(self.n_targets):
            if self.cancelled:
                break
            self.add_target(&panel, self.targets[j], totals, task)
            if j + 1 == self.stops[c]:
                self.close(c, panel.size, totals, codes, own, nearest, neighbor)
                c += 1
        for i in range(panel.size):
            row = panel.rows[i]
            self.own[row], self.nearest[row], self.neighbor[row] = own[i], nearest[i], neighbor[i]
        unload_panel(&panel)

    cdef inline void close(
        self, Py_ssize_t c, Py_ssize_t size, double* totals, const int64_t* codes,
        double* own, double* nearest, int64_t* neighbor,
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef int64_t cluster = self.first + c
        cdef double mean, before, tie = self.tie, inverse = 1 / self.counts[c]
        cdef double extra = self.extras[c] if self.extras else 0
        for i in range(size):
            mean, before = totals[i] * inverse + extra, own[i]
            own[i] = mean if codes[i] == cluster else before
            totals[i] = INFINITY if codes[i] == cluster else mean
        for i in range(size):
            keep_nearer(totals[i], cluster, tie, nearest + i, neighbor + i)
            totals[i] = 0
