# The end of counting.pyx: a dense tally, or sorted keys, becomes a sparse table.

from libc.string cimport memset

cdef struct Table:
    int32_t* rows
    int32_t* columns
    int64_t* counts
    int64_t* row_sums
    int64_t* column_sums


@cython.final
cdef class OccupiedCells(Job):
    """The occupied cells, row by row, and the margins of a `Tally` or of a sorted `Pack`.

    Codes that no row has are dropped, and the others numbered from 0.
    """

    cdef ColumnJob source
    cdef Tally tally
    cdef Pack packed
    cdef Table table
    cdef object narrow, wide  # All of the int32 results, and all of the int64 ones.
    cdef Py_ssize_t room, n_cells, n_rows, n_columns
    cdef int32_t* row_codes
    cdef int32_t* column_codes

    def __init__(self, ColumnJob source not None):
        require(source.second is not None, "two columns")
        cdef Py_ssize_t height = source.first.span, width = source.second.span
        if isinstance(source, Tally):
            self.tally = source
        else:
            self.packed = source
        cdef Py_ssize_t room = source.n_rows if self.tally is None else self.tally.most_cells()
        room += 1  # The loops write one entry past the last that they keep.
        self.source, self.room = source, room
        self.narrow = empty(2 * room + height + width, I4)
        self.wide = empty(room + height + width, I8)
        cdef int32_t* narrow = <int32_t*>address_of(self.narrow)
        cdef int64_t* wide = <int64_t*>address_of(self.wide)
        self.table = Table(narrow, narrow + room, wide, wide + room, wide + room + height)
        self.row_codes, self.column_codes = narrow + 2 * room, narrow + 2 * room + height
        self.n_tasks = 1
        self.cost = min(source.n_rows, height * width) * LONE_TASK

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Table table = self.table
        cdef Py_ssize_t height = self.source.first.span, width = self.source.second.span
        cdef Py_ssize_t cell, n_cells, row = 0, n = self.source.n_rows
        cdef int64_t so_far = 0
        if self.tally is not None:
            n_cells = self.scan(table)
        elif self.packed.narrow:
            n_cells = runs(<uint32_t*>self.packed.out, n, self.packed.shift, table)
        else:
            n_cells = runs(<uint64_t*>self.packed.out, n, self.packed.shift, table)
        memset(table.row_sums, 0, (height + width) * sizeof(int64_t))
        for cell in range(n_cells):  # A row's sum is kept in a register, and reset with no branch.
            so_far = (so_far & -(table.rows[cell] == row)) + table.counts[cell]
            row = table.rows[cell]
            table.row_sums[row] = so_far
            table.column_sums[table.columns[cell]] += table.counts[cell]
        self.n_cells = n_cells
        self.n_rows = drop_empty(table.row_sums, height, table.rows, n_cells, self.row_codes)
        self.n_columns = drop_empty(
            table.column_sums, width, table.columns, n_cells, self.column_codes
        )

    cdef Py_ssize_t scan(self, Table table) noexcept nogil:
        cdef int64_t[BLOCK] totals
        cdef Py_ssize_t row, start, count, kept = 0, span = self.source.second.span
        cdef const uint32_t* tallies = self.tally.tallies
        for row in range(self.source.first.span):
            start = 0
            while start < span:
                count = min(<Py_ssize_t>BLOCK, span - start)
                if self.tally.n_tasks == 1:
                    kept = keep(tallies + row * span + start, count, row, start, table, kept)
                else:
                    self.tally.add_up(row * span + start, count, totals)
                    kept = keep(<uint64_t*>totals, count, row, start, table, kept)
                start += count
        return kept

    def arrays(self):
        """Each cell's row, column and count; the margins; and the code of each row and column."""
        cdef Py_ssize_t room = self.room, height = self.source.first.span
        return (
            self.narrow[:self.n_cells],
            self.narrow[room:room + self.n_cells],
            self.wide[:self.n_cells],
            self.wide[room:room + self.n_rows],
            self.wide[room + height:room + height + self.n_columns],
            self.narrow[2 * room:2 * room + self.n_rows],
            self.narrow[2 * room + height:2 * room + height + self.n_columns],
        )


cdef inline Py_ssize_t keep(
    const word_t* totals, int count, int32_t row, int32_t start, Table table, Py_ssize_t kept
) noexcept nogil:
    """Every cell is written, and kept only if occupied: a branch would be mispredicted."""
    cdef Py_ssize_t i, before = kept
    for i in range(count):
        table.columns[kept] = <int32_t>i
        kept += totals[i] != 0
    for i in range(before, kept):
        table.counts[i] = totals[table.columns[i]]
    for i in range(before, kept):
        table.rows[i] = row
        table.columns[i] += start
    return kept


cdef Py_ssize_t drop_empty(
    int64_t* sums, Py_ssize_t span, int32_t* groups, Py_ssize_t n_cells, int32_t* codes
) noexcept nogil:
    """Number the occupied codes from 0, in `sums` and `groups`, and list them in `codes`."""
    cdef Py_ssize_t i, kept = 0
    for i in range(span):
        codes[i] = <int32_t>kept
        kept += sums[i] != 0
    if kept < span and codes[kept] < kept:  # Unused codes after the last used one move nothing.
        for i in range(n_cells):
            groups[i] = codes[groups[i]]
    kept = 0
    for i in range(span):
        codes[kept], sums[kept] = <int32_t>i, sums[i]
        kept += sums[i] != 0
    return kept


cdef inline Py_ssize_t runs(
    const word_t* keys, Py_ssize_t n, int shift, Table table
) noexcept nogil:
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
