"""The planner's loops: turning each row's candidates into blocks, and reading the sums backward.

A mask of candidates has a line for each of some clusters and a column for each of some rows. It
is true where the row needs its mean distance to the cluster.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from clusterval._kernels import arguments

from clusterval._kernels.jobs cimport OUTPUT, Groups, Job, address_of, hold_groups, require
from silhouette.blocks cimport PAIRS_PER_ROW, Block, pairs_in
from silhouette.means cimport Means, hold_means, offer


cdef struct Mask:
    uint8_t* table
    Py_ssize_t first, stop  # The clusters in its lines.
    Py_ssize_t first_column, n_columns  # Its rows, as a range of the queries.


cdef struct Run:
    # A range of `row_ids` whose sums, once measured, are over the whole of this cluster.
    int64_t start
    int64_t stop
    int64_t cluster


cdef inline uint8_t* cell(const Mask* mask, Py_ssize_t cluster, Py_ssize_t at) noexcept nogil:
    return mask.table + (cluster - mask.first) * mask.n_columns + at - mask.first_column


cdef inline Py_ssize_t count_true(const uint8_t* flags, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(length):
        count += flags[i]
    return count


cdef class Plan(Job):
    """Lists the blocks that give each query its sum of distances to each of its candidates.

    There are one or two `masks`. With `share`, the queries are the members, and the last mask is
    for the opposite direction to the first. `row_ids` starts with every cluster's members, and has
    room after them for a row for each true cell, and one more. The blocks are ranges of it.
    """

    cdef Mask masks[2]
    cdef Py_ssize_t n_masks, n_blocks, n_runs, spare_room
    cdef Groups members, queries
    cdef int64_t* row_ids
    cdef Block* block_list
    cdef Run* runs
    cdef bint share
    cdef object block_array
    cdef readonly Py_ssize_t n_row_ids
    cdef readonly double n_pairs

    def __init__(self, masks, *, members, queries, bint share, row_ids):
        cdef Py_ssize_t i, width, cells = 0, lines = 0, n_needs = 0
        self.members, self.queries = hold_groups(self, members), hold_groups(self, queries)
        self.share, self.n_masks, self.n_row_ids = share, len(masks), len(members.rows)
        require(1 <= self.n_masks <= 2, "one or two masks")
        for i, (table, clusters, query_clusters) in enumerate(masks):
            require(clusters.stop <= self.members.k, "known clusters")
            width = len(queries.of(query_clusters))
            self.masks[i] = Mask(
                <uint8_t*>self.hold(table, "bool", len(clusters) * width, OUTPUT if share else 0),
                clusters.start, clusters.stop, queries.starts[query_clusters.start], width,
            )
            cells, lines = cells + table.size, lines + len(clusters)
            n_needs += np.count_nonzero(table)
        self.row_ids = <int64_t*>self.hold(row_ids, "int64", self.n_row_ids + n_needs + 1, OUTPUT)
        self.spare_room = len(row_ids) - self.n_row_ids - n_needs - 1
        # Two clusters share over PAIRS_PER_ROW needs, in at most three blocks and two runs.
        self.block_array = np.empty(lines + share * 3 * n_needs // PAIRS_PER_ROW, arguments.BLOCK)
        self.block_list = <Block*>address_of(self.block_array)
        self.runs = <Run*>self.allocate(len(self.block_array) * sizeof(Run))
        self.n_tasks, self.cost = 1, cells / 100

    @property
    def blocks(self):
        return self.block_array[:self.n_blocks]

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Mask* forward = &self.masks[0]
        cdef Mask* backward = &self.masks[self.n_masks - 1]
        cdef const int64_t* starts = self.members.starts
        cdef Py_ssize_t a, b, i
        for a in range(backward.first, backward.stop if self.share else backward.first):
            if self.size_of(a) > PAIRS_PER_ROW:
                for b in range(max(forward.first, a + 1), forward.stop):
                    if self.size_of(b) > PAIRS_PER_ROW:
                        self.share_if_cheaper(
                            a, cell(forward, b, starts[a]), b, cell(backward, a, starts[b])
                        )
        for i in range(self.n_masks):
            for b in range(self.masks[i].first, self.masks[i].stop):
                self.pool(&self.masks[i], b)

    cdef inline Py_ssize_t size_of(self, Py_ssize_t cluster) noexcept nogil:
        return self.members.starts[cluster + 1] - self.members.starts[cluster]

    cdef void share_if_cheaper(
        self, Py_ssize_t a, uint8_t* a_needs_b, Py_ssize_t b, uint8_t* b_needs_a
    ) noexcept nogil:
        """Measure the pairs in which both rows need the other's cluster once, for both of them."""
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
        """List a cluster's members, the `count` that need `other` first; return where they are."""
        cdef Py_ssize_t i, start = self.n_row_ids, needy = start, rest = start + count
        cdef const int64_t* rows = self.queries.rows + self.members.starts[cluster]
        for i in range(self.size_of(cluster)):
            self.row_ids[rest + needs[i] * (needy - rest)] = rows[i]
            needy, rest = needy + needs[i], rest + 1 - needs[i]
        memset(needs, 0, self.size_of(cluster))
        self.n_row_ids = rest
        self.add_run(Run(start, needy, other))
        return start

    cdef void pool(self, const Mask* mask, Py_ssize_t cluster) noexcept nogil:
        """One block for all the rows that still need the cluster."""
        cdef const uint8_t* needs = cell(mask, cluster, mask.first_column)
        cdef const int64_t* rows = self.queries.rows + mask.first_column
        cdef Py_ssize_t first, i, start = self.n_row_ids, stop = start, n = mask.n_columns
        cdef uint64_t eight_flags
        for first in range(0, n, 8):
            if first + 8 <= n:
                memcpy(&eight_flags, needs + first, 8)
                if eight_flags == 0:
                    continue
            for i in range(first, min(first + 8, n)):
                self.row_ids[stop] = rows[i]
                stop += needs[i]
        self.n_row_ids = stop
        first = self.members.starts[cluster]
        self.add_block(Block(start, stop, first, first + self.size_of(cluster), False))
        self.add_run(Run(start, stop, cluster))

    cdef inline void add_block(self, Block block) noexcept nogil:
        if block.query_start < block.query_stop and block.target_start < block.target_stop:
            self.block_list[self.n_blocks] = block
            self.n_blocks += 1
            self.n_pairs += pairs_in(&block)

    cdef inline void add_run(self, Run run) noexcept nogil:
        self.runs[self.n_runs] = run
        self.n_runs += 1

    def read_back(self, *, sums, counts, codes, means):
        """Update `means` from the measured sums, each cluster's weight and each row's cluster."""
        cdef const int32_t* own = <int32_t*>self.hold(codes, "int32", len(means.own))
        cdef const double* totals = <double*>self.hold(sums, "float64", self.n_row_ids)
        cdef const double* sizes = <double*>self.hold(counts, "float64", self.members.k)
        cdef Means out = hold_means(self, means, len(means.own))
        cdef Py_ssize_t i, at, row
        cdef Run run
        with nogil:
            for i in range(self.n_runs):
                run = self.runs[i]
                for at in range(run.start, run.stop):
                    row = self.row_ids[at]
                    if own[row] == run.cluster:
                        out.own[row] = totals[at] / sizes[run.cluster]
                    else:
                        offer(out, row, run.cluster, totals[at] / sizes[run.cluster])


cdef class KeepNearer(Job):
    """Updates `means`, given that rows[i] is at the mean distance distances[i] from clusters[i]."""

    cdef const int64_t* rows
    cdef const int64_t* clusters
    cdef const double* distances
    cdef Means means
    cdef Py_ssize_t n

    def __init__(self, means, *, rows, clusters, distances):
        self.rows, self.n = <int64_t*>self.hold(rows, "int64"), len(rows)
        self.clusters = <int64_t*>self.hold(clusters, "int64", self.n)
        self.distances = <double*>self.hold(distances, "float64", self.n)
        self.means = hold_means(self, means, len(means.own))
        self.n_tasks, self.cost = 1, self.n

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n):
            offer(self.means, self.rows[i], self.clusters[i], self.distances[i])
