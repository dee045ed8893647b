"""Counting integer labels: the size of each group, and the cells of a table.

A `Column` is integers of any width, where `value - low` is a code below `span`. Blocks of it are
widened to 32-bit codes in the first-level cache, so that each loop after that is written for one
type. The span may be a guess from a sample, which saves a pass over the labels: every job checks
it, and sets `escaped` in place of a result if it fails.

A table with few cells is tallied densely, one copy per task. Otherwise each row's two codes are
packed into one key, the caller sorts the keys, and runs of equal keys are the cells. Either
way, cells.pxi reads off the sparse table.
"""

import numpy as np

cimport cython
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free

from clusterval._kernels import arguments

from clusterval._kernels.jobs cimport OPTIONAL, Job, address_of, divide_up, require, view_of

cdef enum:
    # Codes widened at a time: two blocks stay in the first-level cache.
    BLOCK = 512
    # Cells located before any is incremented, so that no load waits for a store.
    UNROLL = 4
    # Rows in a task: enough to hide the cost of scheduling it.
    TASK_ROWS = 65536
    # The most rows in one dense tally, whose counts have 32 bits.
    TALLY_ROWS = 1 << 28

# Nanoseconds a row that a second thread saves: about half of what a pass takes.
cdef double ROW_COST = 0.23
# One task gains no speed from a thread, so its cost is understated to keep it inline for longer.
cdef double LONE_TASK = 0.1

ctypedef fused signed_t:
    int8_t
    int16_t
    int32_t
    int64_t

ctypedef fused unsigned_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused word_t:
    uint32_t
    uint64_t

cdef struct Area:
    uint64_t top, left, height, width

cdef object empty = np.empty
cdef object I4 = np.dtype("i4"), I8 = np.dtype("i8"), U4 = np.dtype("u4"), U8 = np.dtype("u8")


@cython.final
@cython.no_gc
cdef class Column:
    """Integer or boolean `values`, contiguous and aligned, of shape (n,)."""

    cdef readonly object values
    cdef readonly int64_t low
    cdef readonly Py_ssize_t span, n
    cdef const char* data
    cdef int width

    def __init__(self, values, int64_t low, Py_ssize_t span):
        self.values, self.low, self.span = values, low, span
        cdef Py_buffer view = view_of(values)
        self.data, self.n, self.width = <char*>view.buf, view.len // view.itemsize, view.itemsize


def sampled_bounds(values, Py_ssize_t step):
    """The least and greatest of every `step`-th signed integer."""
    cdef Py_buffer view = view_of(values)
    cdef Py_ssize_t width = view.itemsize, n = view.len // width
    require(n > 0 and step > 0, "some values")
    if width == 1:
        return bounds(<const int8_t*>view.buf, n, step)
    if width == 2:
        return bounds(<const int16_t*>view.buf, n, step)
    if width == 4:
        return bounds(<const int32_t*>view.buf, n, step)
    return bounds(<const int64_t*>view.buf, n, step)


cdef inline (int64_t, int64_t) bounds(
    const signed_t* values, Py_ssize_t n, Py_ssize_t step
) noexcept:
    """From both ends at once, which halves the chain of comparisons."""
    cdef int64_t low = values[0], high = low, front, back
    cdef Py_ssize_t i = 0
    while 2 * i < n:
        front, back = values[i], values[n - 1 - i]
        low, high = min(low, min(front, back)), max(high, max(front, back))
        i += step
    return low, high


def sum_of_squares(sizes):
    """Of int64 sizes whose sum of squares fits in that type."""
    cdef Py_buffer view = view_of(sizes)
    cdef const int64_t* values = <const int64_t*>view.buf
    cdef int64_t total = 0
    cdef Py_ssize_t i
    require(view.itemsize == 8, "int64 sizes")
    for i in range(view.len // 8):
        total += values[i] * values[i]
    return total


cdef inline bint subtract(
    const unsigned_t* values, Column column, Py_ssize_t count, uint32_t* codes
) noexcept nogil:
    """A code is in the span if neither it nor its distance to the last code has a high bit set."""
    cdef unsigned_t low = <unsigned_t>column.low, code, bits = 0
    cdef uint32_t last = column.span - 1, headroom = 0
    cdef Py_ssize_t i
    for i in range(count):
        code = values[i] - low
        codes[i] = <uint32_t>code
        bits |= code
        headroom |= last - <uint32_t>code
    return (<uint64_t>bits | headroom) >> 31 == 0


cdef bint load(Column column, Py_ssize_t start, Py_ssize_t count, uint32_t* codes) noexcept nogil:
    """Whether the rows' codes, now in `codes`, are all within the span."""
    if column.width == 1:
        return subtract(<const uint8_t*>column.data + start, column, count, codes)
    if column.width == 2:
        return subtract(<const uint16_t*>column.data + start, column, count, codes)
    if column.width == 4:
        return subtract(<const uint32_t*>column.data + start, column, count, codes)
    return subtract(<const uint64_t*>column.data + start, column, count, codes)


cdef class ColumnJob(Job):
    """A pass over one or two columns, cut into equal runs of rows."""

    cdef Column first, second
    cdef Py_ssize_t n_rows, task_rows
    cdef readonly bint escaped

    cdef set_up(self, Column first, Column second, Py_ssize_t least_rows):
        """`second` may be None."""
        require(second is None or second.n == first.n, "columns of the same length")
        self.first, self.second, self.n_rows = first, second, first.n
        self.n_tasks = max(1, self.n_rows // least_rows)
        self.task_rows = divide_up(self.n_rows, self.n_tasks)
        self.cost = self.n_rows * ROW_COST * (LONE_TASK if self.n_tasks == 1 else 1)
        if second is None:  # Passes over X mostly follow, which start the threads in any case.
            self.cost *= 2

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t start = task * self.task_rows
        cdef Py_ssize_t stop = min(start + self.task_rows, self.n_rows)
        while start < stop and not (self.cancelled or self.escaped):
            if not self.block(task, start, min(<Py_ssize_t>BLOCK, stop - start)):
                self.escaped = True
            start += BLOCK

    cdef bint block(self, Py_ssize_t task, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        cdef uint32_t[BLOCK] first, second
        if not load(self.first, start, count, first):
            return False
        if self.second is not None and not load(self.second, start, count, second):
            return False
        self.consume(task, start, count, first, second)
        return True

    cdef void consume(
        self, Py_ssize_t task, Py_ssize_t start, Py_ssize_t count, uint32_t* first, uint32_t* second
    ) noexcept nogil:
        """Use the codes of `count` rows from `start` on."""


cdef class Renumber(ColumnJob):
    """`codes` becomes `lookup[code]` for each row, or the code itself without a lookup."""

    cdef readonly object codes
    cdef int32_t* out
    cdef const int32_t* lookup

    def __init__(self, Column column not None, lookup):
        self.set_up(column, None, TASK_ROWS)
        self.codes = empty(self.n_rows, I4)
        self.out = <int32_t*>address_of(self.codes)
        self.lookup = <int32_t*>self.hold(lookup, I4, column.span, OPTIONAL)

    cdef void consume(
        self, Py_ssize_t task, Py_ssize_t start, Py_ssize_t count, uint32_t* first, uint32_t* second
    ) noexcept nogil:
        cdef int32_t* out = self.out + start
        cdef const int32_t* lookup = self.lookup
        cdef Py_ssize_t i
        for i in range(count):
            out[i] = lookup[first[i]] if lookup else <int32_t>first[i]


@cython.final
cdef class Tally(ColumnJob):
    """Count the rows in each code of one column, or in each pair of codes of two."""

    cdef uint32_t* tallies
    cdef Py_ssize_t n_cells, stride

    def __init__(self, Column first not None, Column second=None):
        self.n_cells = first.span * (1 if second is None else second.span)
        # Each task's copy costs a pass to clear and a pass to add, so it needs rows to pay for it.
        cdef Py_ssize_t least_rows = max(<Py_ssize_t>TASK_ROWS, 4 * self.n_cells)
        self.set_up(first, second, min(least_rows, <Py_ssize_t>TALLY_ROWS))
        self.stride = self.n_cells + 32  # No two tasks share a cache line.
        self.tallies = <uint32_t*>calloc(self.n_tasks * self.stride, sizeof(uint32_t))
        if self.tallies == NULL:
            raise MemoryError(f"cannot allocate {self.n_tasks * self.stride:,} counts")

    def __dealloc__(self):
        free(self.tallies)

    cdef bint block(self, Py_ssize_t task, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        """Two int64 columns, the usual input, are faster without the step through 32 bits."""
        if self.second is None or self.first.width != 8 or self.second.width != 8 or count % UNROLL:
            return ColumnJob.block(self, task, start, count)
        cdef const uint64_t* first = <const uint64_t*>self.first.data + start
        cdef const uint64_t* second = <const uint64_t*>self.second.data + start
        cdef uint32_t* tally = self.tallies + task * self.stride
        cdef Area area = Area(self.first.low, self.second.low, self.first.span, self.second.span)
        if area.top == area.left == 0:  # Compiled apart, without the subtractions.
            return tally_wide(first, second, count, Area(0, 0, area.height, area.width), tally)
        return tally_wide(first, second, count, area, tally)

    cdef void consume(
        self, Py_ssize_t task, Py_ssize_t start, Py_ssize_t count, uint32_t* first, uint32_t* second
    ) noexcept nogil:
        cdef uint32_t* tally = self.tallies + task * self.stride
        cdef Py_ssize_t i, span
        if self.second is not None:
            span = self.second.span
            for i in range(count):
                tally[first[i] * span + second[i]] += 1
        else:
            for i in range(count):
                tally[first[i]] += 1

    cdef void add_up(self, Py_ssize_t start, Py_ssize_t count, int64_t* totals) noexcept nogil:
        cdef Py_ssize_t task, i
        cdef const uint32_t* tally = self.tallies + start
        for i in range(count):
            totals[i] = tally[i]
        for task in range(1, self.n_tasks):
            for i in range(count):
                totals[i] += tally[task * self.stride + i]

    cdef Py_ssize_t most_cells(self) noexcept:
        """An upper bound on the number of occupied cells."""
        cdef Py_ssize_t task, i, total = 0
        cdef uint32_t occupied  # Narrow, so that the loop is vectorised well.
        for task in range(self.n_tasks):
            occupied = 0
            for i in range(task * self.stride, task * self.stride + self.n_cells):
                occupied += self.tallies[i] != 0
            total += occupied
        return min(total, self.n_cells)

    def totals(self):
        totals = empty(self.n_cells, I8)
        self.add_up(0, self.n_cells, <int64_t*>address_of(totals))
        return totals


cdef inline bint tally_wide(
    const uint64_t* first, const uint64_t* second, Py_ssize_t count, Area area, uint32_t* tally
) noexcept nogil:
    cdef uint64_t[UNROLL] cells
    cdef uint64_t row, column
    cdef Py_ssize_t i, j
    for i in range(count // UNROLL):
        for j in range(UNROLL):
            row, column = first[i * UNROLL + j] - area.top, second[i * UNROLL + j] - area.left
            if row >= area.height or column >= area.width:
                return False
            cells[j] = row * area.width + column
        for j in range(UNROLL):
            tally[cells[j]] += 1
    return True


cdef class Pack(ColumnJob):
    """`keys` holds each row's first code above its second, in 32 bits if both fit."""

    cdef readonly object keys
    cdef void* out
    cdef int shift
    cdef bint narrow

    def __init__(self, Column first not None, Column second not None):
        self.set_up(first, second, TASK_ROWS)
        self.shift = int(second.span - 1).bit_length()
        self.narrow = int(first.span - 1).bit_length() + self.shift <= 32
        self.keys = empty(self.n_rows, U4 if self.narrow else U8)
        self.out = address_of(self.keys)

    cdef void consume(
        self, Py_ssize_t task, Py_ssize_t start, Py_ssize_t count, uint32_t* first, uint32_t* second
    ) noexcept nogil:
        if self.narrow:
            pack(first, second, self.shift, count, <uint32_t*>self.out + start)
        else:
            pack(first, second, self.shift, count, <uint64_t*>self.out + start)


cdef inline void pack(
    uint32_t* first, uint32_t* second, int shift, Py_ssize_t count, word_t* keys
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        keys[i] = <word_t>first[i] << shift | second[i]


include "cells.pxi"
include "grouping.pxi"
