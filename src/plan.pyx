"""The planner's loops: grouping rows, turning demand into blocks, and reading the sums back.

Demand is a table with a line for each of some clusters and a column for each of some rows. It is
true where the row needs its mean distance to the cluster.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from blocks cimport PAIRS_PER_ROW, Block, keep_nearer, pairs_in
from clusterval._kernels.jobs cimport Job


cdef class Group(Job):
    """A stable counting sort: appends each of `rows` (None for all) at cursors[its cluster]."""

    cdef const int32_t* codes
    cdef const int64_t* rows
    cdef int64_t* cursors
    cdef int64_t* out
    cdef Py_ssize_t n

    def __init__(self, codes, rows, cursors, out):
        self.codes = <int32_t*>self.hold(codes, "int32")
        self.rows = <int64_t*>self.hold(rows, "int64")
        self.cursors = <int64_t*>self.hold(cursors, "int64")
        self.out = <int64_t*>self.hold(out, "int64")
        self.n = len(codes if rows is None else rows)
        self.n_tasks, self.cost = 1, self.n / 4

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, row, cluster
        for i in range(self.n):
            row = self.rows[i] if self.rows else i
            cluster = self.codes[row]
            if cluster >= 0 and not self.cancelled:
                self.out[self.cursors[cluster]] = row
                self.cursors[cluster] += 1


cdef class FirstRows(Job):
    """Finds each cluster's first row."""

    cdef const int32_t* codes
    cdef int64_t* out
    cdef Py_ssize_t n, k
    cdef readonly object found

    def __init__(self, codes, Py_ssize_t k):
        self.codes, self.n, self.k = <int32_t*>self.hold(codes, "int32"), len(codes), k
        self.found = np.full(k, -1, "int64")
        self.out = <int64_t*>self.hold(self.found, "int64")
        self.n_tasks, self.cost = 1, self.n / 100

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t row, missing = self.k
        for row in range(self.n):
            if missing == 0 or self.cancelled:
                return
            if self.codes[row] >= 0 and self.out[self.codes[row]] < 0:
                self.out[self.codes[row]] = row
                missing -= 1


cdef struct Demand:
    uint8_t* table
    Py_ssize_t first, stop  # The clusters in its lines.
    Py_ssize_t first_column, n_columns  # Its rows, as a range of the queries.


cdef struct Run:
    # These listed rows end up with their whole sums over the cluster.
    int64_t start
    int64_t stop
    int64_t cluster


cdef inline uint8_t* cell(const Demand* demand, Py_ssize_t cluster, Py_ssize_t at) noexcept nogil:
    return demand.table + (cluster - demand.first) * demand.n_columns + at - demand.first_column


cdef inline Py_ssize_t count_true(const uint8_t* flags, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(length):
        count += flags[i]
    return count


cdef class Plan(Job):
    """Lists the rows and blocks that meet the demand between two ranges of clusters.

    `listed` starts with every cluster's members, and has room after them for `n_needs` rows, the
    number of true cells, and one more. Each side is (table, the range of its lines, the range of
    the clusters whose queries are its columns).
    With `share`, the queries are the members, and the last side mirrors the first.
    """

    cdef Demand sides[2]
    cdef Py_ssize_t n_sides, n_blocks, n_runs, spare_room
    cdef const int64_t* queries
    cdef const int64_t* starts
    cdef int64_t* listed
    cdef Block* block_list
    cdef Run* runs
    cdef bint share
    cdef object block_array
    cdef readonly Py_ssize_t n_listed
    cdef readonly double n_pairs

    def __init__(self, members, queries, sides, Py_ssize_t n_needs, bint share, listed):
        cdef Py_ssize_t i, cells = 0, lines = 0
        self.queries = <int64_t*>self.hold(queries.rows, "int64")
        self.starts = <int64_t*>self.hold(members.starts, "int64")
        self.listed, self.n_listed = <int64_t*>self.hold(listed, "int64"), len(members.rows)
        self.share, self.n_sides = share, len(sides)
        self.spare_room = len(listed) - self.n_listed - n_needs - 1
        for i, (table, clusters, askers) in enumerate(sides):
            self.sides[i] = Demand(
                <uint8_t*>self.hold(table, "bool"), clusters.start, clusters.stop,
                queries.starts[askers.start], table.shape[1],
            )
            cells += table.size
            lines += len(clusters)
        # A shared pair meets over PAIRS_PER_ROW needs, with at most three blocks and two runs.
        self.block_array = np.empty((lines + 3 * n_needs // PAIRS_PER_ROW, 5), "int64")
        self.block_list = <Block*>self.hold(self.block_array, "int64")
        self.runs = <Run*>self.hold(np.empty((len(self.block_array), 3), "int64"), "int64")
        self.n_tasks, self.cost = 1, cells / 100

    @property
    def blocks(self):
        return self.block_array[:self.n_blocks]

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Demand* forth = &self.sides[0]
        cdef Demand* back = &self.sides[self.n_sides - 1]
        cdef Py_ssize_t a, b, i
        for a in range(back.first, back.stop if self.share else back.first):
            if self.size_of(a) > PAIRS_PER_ROW:
                for b in range(max(forth.first, a + 1), forth.stop):
                    if self.size_of(b) > PAIRS_PER_ROW:
                        self.share_if_cheaper(
                            a, cell(forth, b, self.starts[a]), b, cell(back, a, self.starts[b])
                        )
        for i in range(self.n_sides):
            for b in range(self.sides[i].first, self.sides[i].stop):
                self.pool(&self.sides[i], b)

    cdef inline Py_ssize_t size_of(self, Py_ssize_t cluster) noexcept nogil:
        return self.starts[cluster + 1] - self.starts[cluster]

    cdef void share_if_cheaper(
        self, Py_ssize_t a, uint8_t* a_needs_b, Py_ssize_t b, uint8_t* b_needs_a
    ) noexcept nogil:
        """Rows that need the other cluster meet each other once, and the remaining rows apart."""
        cdef Py_ssize_t a_size = self.size_of(a), b_size = self.size_of(b)
        cdef Py_ssize_t a_count = count_true(a_needs_b, a_size)
        cdef Py_ssize_t b_count = count_true(b_needs_a, b_size)
        cdef Py_ssize_t n_others = a_size - a_count + b_size - b_count
        cdef double saving = <double>a_count * b_count - PAIRS_PER_ROW * (2 * n_others + b_count)
        if saving <= 0 or n_others > self.spare_room:
            return
        self.spare_room -= n_others
        cdef Py_ssize_t a_at = self.list_needy_first(a, a_needs_b, a_count, b)
        cdef Py_ssize_t b_at = self.list_needy_first(b, b_needs_a, b_count, a)
        self.add_block(Block(a_at, a_at + a_count, b_at, b_at + b_count, True))
        self.add_block(Block(a_at, a_at + a_count, b_at + b_count, b_at + b_size, False))
        self.add_block(Block(b_at, b_at + b_count, a_at + a_count, a_at + a_size, False))

    cdef Py_ssize_t list_needy_first(
        self, Py_ssize_t cluster, uint8_t* needs, Py_ssize_t count, Py_ssize_t other
    ) noexcept nogil:
        cdef Py_ssize_t i, start = self.n_listed, needy = start, rest = start + count
        cdef const int64_t* rows = self.queries + self.starts[cluster]
        for i in range(self.size_of(cluster)):
            self.listed[rest + needs[i] * (needy - rest)] = rows[i]
            needy, rest = needy + needs[i], rest + 1 - needs[i]
        memset(needs, 0, self.size_of(cluster))
        self.n_listed = rest
        self.add_run(Run(start, needy, other))
        return start

    cdef void pool(self, const Demand* demand, Py_ssize_t cluster) noexcept nogil:
        """One block for all the rows that still need the cluster."""
        cdef const uint8_t* needs = cell(demand, cluster, demand.first_column)
        cdef const int64_t* rows = self.queries + demand.first_column
        cdef Py_ssize_t first, i, start = self.n_listed, stop = start, n = demand.n_columns
        cdef uint64_t eight_flags
        for first in range(0, n, 8):
            if first + 8 <= n:
                memcpy(&eight_flags, needs + first, 8)
                if eight_flags == 0:
                    continue
            for i in range(first, min(first + 8, n)):
                self.listed[stop] = rows[i]
                stop += needs[i]
        self.n_listed = stop
        self.add_block(Block(start, stop, self.starts[cluster], self.starts[cluster + 1], False))
        self.add_run(Run(start, stop, cluster))

    cdef inline void add_block(self, Block block) noexcept nogil:
        if block.query_start < block.query_stop and block.target_start < block.target_stop:
            self.block_list[self.n_blocks] = block
            self.n_blocks += 1
            self.n_pairs += pairs_in(&block)

    cdef inline void add_run(self, Run run) noexcept nogil:
        self.runs[self.n_runs] = run
        self.n_runs += 1

    def read_back(self, sums, counts, found):
        """Update each row's nearest cluster from the measured sums."""
        cdef const double* totals = <double*>self.hold(sums, "float64")
        cdef const double* sizes = <double*>self.hold(counts, "float64")
        cdef double* nearest = <double*>self.hold(found.nearest, "float64")
        cdef int64_t* neighbor = <int64_t*>self.hold(found.neighbor, "int64")
        cdef double tie = found.tie
        cdef Py_ssize_t i, at, row
        cdef Run run
        with nogil:
            for i in range(self.n_runs):
                run = self.runs[i]
                for at in range(run.start, run.stop):
                    row = self.listed[at]
                    keep_nearer(
                        totals[at] / sizes[run.cluster], run.cluster, tie,
                        nearest + row, neighbor + row,
                    )


cdef class KeepNearer(Job):
    """Offers rows[i] the cluster clusters[i], at the mean distance means[i]."""

    cdef const int64_t* rows
    cdef const int64_t* clusters
    cdef const double* means
    cdef double* nearest
    cdef int64_t* neighbor
    cdef double tie
    cdef Py_ssize_t n

    def __init__(self, rows, clusters, means, found):
        self.rows, self.n = <int64_t*>self.hold(rows, "int64"), len(rows)
        self.clusters = <int64_t*>self.hold(clusters, "int64")
        self.means = <double*>self.hold(means, "float64")
        self.nearest = <double*>self.hold(found.nearest, "float64")
        self.neighbor = <int64_t*>self.hold(found.neighbor, "int64")
        self.tie = found.tie
        self.n_tasks, self.cost = 1, self.n

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, row
        for i in range(self.n):
            row = self.rows[i]
            keep_nearer(
                self.means[i], self.clusters[i], self.tie, self.nearest + row, self.neighbor + row
            )
