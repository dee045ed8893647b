"""Counting integer labels: their range, the size of each group, and the cells of a table.

A column is a triple (values, low, span): integers of any width, where `value - low` is a slot
below `span`. Blocks of a column are widened to 32-bit slots in the first-level cache, so that
each loop after that is written for one type.

A table with few cells is tallied densely, one copy per task. Otherwise each row's two slots are
packed into one key, the caller sorts the keys, and runs of equal keys are the cells.
"""

import numpy as np

from libc.stdint cimport (
    INT64_MAX,
    INT64_MIN,
    int8_t,
    int16_t,
    int32_t,
    int64_t,
    uint8_t,
    uint16_t,
    uint32_t,
    uint64_t,
)

from clusterval._kernels.jobs cimport Job

cdef enum:
    # Slots widened at a time: two blocks stay in the first-level cache.
    BLOCK = 512
    # Rows in a task: enough to hide the cost of scheduling it.
    TASK_ROWS = 65536
    # The most rows in one dense tally, whose counts have 32 bits.
    TALLY_ROWS = 1 << 28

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

ctypedef fused key_t:
    uint32_t
    uint64_t

cdef struct Column:
    const char* data
    int width
    int64_t low
    Py_ssize_t span

cdef struct Extremes:
    int64_t low
    int64_t high

cdef struct Table:
    int32_t* rows
    int32_t* columns
    int64_t* counts
    int64_t* row_sums
    int64_t* column_sums

cdef object empty = np.empty, zeros = np.zeros
cdef object I4 = np.dtype("i4"), I8 = np.dtype("i8"), U4 = np.dtype("u4"), U8 = np.dtype("u8")
cdef tuple SIGNED = (None, "i1", "i2", None, "i4", None, None, None, "i8")


cdef inline void subtract(
    const unsigned_t* values, unsigned_t low, Py_ssize_t count, uint32_t* slots
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        slots[i] = <uint32_t><unsigned_t>(values[i] - low)


cdef void load(Column* column, Py_ssize_t start, Py_ssize_t count, uint32_t* slots) noexcept nogil:
    if column.width == 1:
        subtract(<const uint8_t*>column.data + start, <uint8_t>column.low, count, slots)
    elif column.width == 2:
        subtract(<const uint16_t*>column.data + start, <uint16_t>column.low, count, slots)
    elif column.width == 4:
        subtract(<const uint32_t*>column.data + start, <uint32_t>column.low, count, slots)
    else:
        subtract(<const uint64_t*>column.data + start, <uint64_t>column.low, count, slots)


cdef inline Extremes extremes(const signed_t* values, Py_ssize_t count) noexcept nogil:
    """Nearly every value is inside the range so far, which one predictable comparison shows."""
    cdef int64_t low = values[0], high = low
    cdef uint64_t reach = 0
    cdef Py_ssize_t i
    for i in range(count):
        if <uint64_t>values[i] - <uint64_t>low > reach:
            low, high = min(low, values[i]), max(high, values[i])
            reach = <uint64_t>high - <uint64_t>low
    return Extremes(low, high)


cdef class ColumnJob(Job):
    """A pass over one or two columns, cut into equal runs of rows."""

    cdef Column first, second
    cdef Py_ssize_t n_rows, task_rows

    cdef Column read(self, tuple column) except *:
        values, low, span = column
        cdef int width = values.itemsize
        self.n_rows = len(values)
        return Column(<const char*>self.hold(values, SIGNED[width]), width, low, span)

    cdef void split(self, Py_ssize_t least_rows, double cost_per_row) noexcept:
        self.n_tasks = max(1, self.n_rows // least_rows)
        self.task_rows = (self.n_rows + self.n_tasks - 1) // self.n_tasks
        self.cost = self.n_rows * cost_per_row

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef uint32_t[BLOCK] first, second
        cdef Py_ssize_t start = task * self.task_rows, count
        cdef Py_ssize_t stop = min(start + self.task_rows, self.n_rows)
        while start < stop and not self.cancelled:
            count = min(<Py_ssize_t>BLOCK, stop - start)
            load(&self.first, start, count, first)
            if self.second.data:
                load(&self.second, start, count, second)
            self.consume(task, start, count, first, second)
            start += count

    cdef void consume(
        self, Py_ssize_t task, Py_ssize_t start, Py_ssize_t count, uint32_t* first, uint32_t* second
    ) noexcept nogil:
        """Use the slots of `count` rows from `start` on."""


cdef class Extent(ColumnJob):
    """The least and greatest of some signed integers."""

    cdef bytearray memory
    cdef Extremes* found

    def __init__(self, values):
        self.first = self.read((values, 0, 0))
        self.split(TASK_ROWS, 0.2)
        self.memory = bytearray(self.n_tasks * sizeof(Extremes))
        self.found = <Extremes*><char*>self.memory

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t start = task * self.task_rows
        cdef Py_ssize_t count = min(self.task_rows, self.n_rows - start)
        if count <= 0:
            self.found[task] = Extremes(INT64_MAX, INT64_MIN)
        elif self.first.width == 1:
            self.found[task] = extremes(<const int8_t*>self.first.data + start, count)
        elif self.first.width == 2:
            self.found[task] = extremes(<const int16_t*>self.first.data + start, count)
        elif self.first.width == 4:
            self.found[task] = extremes(<const int32_t*>self.first.data + start, count)
        else:
            self.found[task] = extremes(<const int64_t*>self.first.data + start, count)

    def bounds(self):
        cdef int64_t low = INT64_MAX, high = INT64_MIN
        cdef Py_ssize_t task
        for task in range(self.n_tasks):
            low, high = min(low, self.found[task].low), max(high, self.found[task].high)
        return low, high


cdef class Renumber(ColumnJob):
    """`codes` becomes `lookup[slot]` for each row, or the slot itself without a lookup."""

    cdef readonly object codes
    cdef int32_t* out
    cdef const int32_t* lookup

    def __init__(self, tuple column, lookup):
        self.first = self.read(column)
        self.split(TASK_ROWS, 0.4)
        self.codes = empty(self.n_rows, I4)
        self.out = <int32_t*>self.hold(self.codes, "i4")
        self.lookup = <const int32_t*>self.hold(lookup, "i4")

    cdef void consume(
        self, Py_ssize_t task, Py_ssize_t start, Py_ssize_t count, uint32_t* first, uint32_t* second
    ) noexcept nogil:
        cdef int32_t* out = self.out + start
        cdef const int32_t* lookup = self.lookup
        cdef Py_ssize_t i
        for i in range(count):
            out[i] = lookup[first[i]] if lookup else <int32_t>first[i]


cdef class Tally(ColumnJob):
    """Count the rows in each slot of one column, or in each pair of slots of two."""

    cdef uint32_t* tallies
    cdef Py_ssize_t n_cells, stride

    def __init__(self, tuple first, tuple second=None):
        self.first = self.read(first)
        self.second = Column(NULL, 0, 0, 1) if second is None else self.read(second)
        self.n_cells = self.first.span * self.second.span
        # Each task's copy costs a pass to clear and a pass to add, so it needs rows to pay for it.
        self.split(min(max(<Py_ssize_t>TASK_ROWS, 4 * self.n_cells), <Py_ssize_t>TALLY_ROWS), 0.6)
        self.stride = self.n_cells + 32  # No two tasks share a cache line.
        self.tallies = <uint32_t*>self.hold(zeros(self.n_tasks * self.stride, U4), "u4")

    cdef void consume(
        self, Py_ssize_t task, Py_ssize_t start, Py_ssize_t count, uint32_t* first, uint32_t* second
    ) noexcept nogil:
        cdef uint32_t* tally = self.tallies + task * self.stride
        cdef Py_ssize_t i, span = self.second.span
        if self.second.data:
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

    def totals(self):
        totals = empty(self.n_cells, I8)
        self.add_up(0, self.n_cells, <int64_t*>self.hold(totals, "i8"))
        return totals


cdef class Pack(ColumnJob):
    """`keys` holds each row's first slot above its second, in 32 bits if both fit."""

    cdef readonly object keys
    cdef void* out
    cdef int shift
    cdef bint narrow

    def __init__(self, tuple first, tuple second):
        self.first, self.second = self.read(first), self.read(second)
        self.split(TASK_ROWS, 0.8)
        self.shift = int(second[2] - 1).bit_length()
        self.narrow = int(first[2] - 1).bit_length() + self.shift <= 32
        self.keys = empty(self.n_rows, U4 if self.narrow else U8)
        self.out = self.hold(self.keys, "u4" if self.narrow else "u8")

    cdef void consume(
        self, Py_ssize_t task, Py_ssize_t start, Py_ssize_t count, uint32_t* first, uint32_t* second
    ) noexcept nogil:
        if self.narrow:
            pack(first, second, self.shift, count, <uint32_t*>self.out + start)
        else:
            pack(first, second, self.shift, count, <uint64_t*>self.out + start)


cdef inline void pack(
    uint32_t* first, uint32_t* second, int shift, Py_ssize_t count, key_t* keys
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        keys[i] = <key_t>first[i] << shift | second[i]


cdef class Cells(Job):
    """The occupied cells, row by row, and the margins of a `Tally` or of a sorted `Pack`."""

    cdef ColumnJob source
    cdef Tally tally
    cdef Pack packed
    cdef Table table
    cdef Py_ssize_t n_cells

    def __init__(self, ColumnJob source):
        self.source = source
        cdef Py_ssize_t room = min(source.n_rows, source.first.span * source.second.span) + 1
        self.table.rows = <int32_t*>self.hold(empty(room, I4), "i4")
        self.table.columns = <int32_t*>self.hold(empty(room, I4), "i4")
        self.table.counts = <int64_t*>self.hold(empty(room, I8), "i8")
        self.table.row_sums = <int64_t*>self.hold(zeros(source.first.span, I8), "i8")
        self.table.column_sums = <int64_t*>self.hold(zeros(source.second.span, I8), "i8")
        if isinstance(source, Tally):
            self.tally = source
        else:
            self.packed = source
        self.n_tasks = 1
        self.cost = 0.2 * room  # One task gains nothing from a thread, unless it is very long.

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Table table = self.table
        cdef Py_ssize_t cell, n = self.source.n_rows
        if self.tally is not None:
            self.n_cells = self.scan(table)
        elif self.packed.narrow:
            self.n_cells = runs(<uint32_t*>self.packed.out, n, self.packed.shift, table)
        else:
            self.n_cells = runs(<uint64_t*>self.packed.out, n, self.packed.shift, table)
        for cell in range(self.n_cells):
            table.row_sums[table.rows[cell]] += table.counts[cell]
            table.column_sums[table.columns[cell]] += table.counts[cell]

    cdef Py_ssize_t scan(self, Table table) noexcept nogil:
        """Every cell is written, and kept only if occupied: a branch would be mispredicted."""
        cdef int64_t[BLOCK] totals
        cdef Py_ssize_t row, start, count, i, kept = 0, span = self.source.second.span
        for row in range(self.source.first.span):
            start = 0
            while start < span:
                count = min(<Py_ssize_t>BLOCK, span - start)
                self.tally.add_up(row * span + start, count, totals)
                for i in range(count):
                    table.rows[kept] = <int32_t>row
                    table.columns[kept] = <int32_t>(start + i)
                    table.counts[kept] = totals[i]
                    kept += totals[i] != 0
                start += count
        return kept

    def arrays(self):
        """Each cell's row, column and count, then the row sums and the column sums."""
        rows, columns, counts, row_sums, column_sums = self.held
        kept = slice(self.n_cells)
        return rows[kept], columns[kept], counts[kept], row_sums, column_sums


cdef inline Py_ssize_t runs(const key_t* keys, Py_ssize_t n, int shift, Table table) noexcept nogil:
    """Note where each run of equal keys starts, without a branch; then unpack one key a run."""
    cdef Py_ssize_t i, kept = 1
    cdef uint64_t key, mask = (<uint64_t>1 << shift) - 1
    cdef int64_t* starts = table.counts
    starts[0] = 0
    for i in range(1, n):
        starts[kept] = i
        kept += keys[i] != keys[i - 1]
    starts[kept] = n
    for i in range(kept):
        key = keys[starts[i]]
        table.rows[i] = <int32_t>(key >> shift)
        table.columns[i] = <int32_t>(key & mask)
        table.counts[i] = starts[i + 1] - starts[i]
    return kept
