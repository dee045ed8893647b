"""Mean distances from a precomputed matrix, which is checked in the same pass.

Rows are cut into bands, and the matrix into the squares where two bands cross. A square above the
diagonal is compared with its mirror image and added to the sums of both bands. No band is in two
tasks of one round, so no two threads add to the same sum.
"""

import numpy as np

from libc.math cimport fabs
from libc.string cimport memset

from clusterval._kernels.jobs cimport address_of, divide_up
from core.simd cimport prefetch
from silhouette.means cimport Means, hold_means, keep_nearer

include "core/matrix.pxi"

cdef enum:
    # Rows in a band. Longer runs suit memory and disk, but two squares must stay in cache.
    SIDE = 128
    # From one line of a square to the next. Not a power of two, which would crowd the cache.
    PITCH = SIDE + 8
    # Lines of a square that are turned (transposed) at a time.
    TURN = 8


cdef struct Band:
    const int64_t* rows  # Ascending.
    Py_ssize_t size


cdef void read_line(const Matrix* matrix, int64_t row, Band columns, double* out) noexcept nogil:
    cdef char packed[SIDE * 16]
    cdef Py_ssize_t i
    cdef const char* line = line_of(matrix, row)
    if columns.size == 0:
        return
    if (
        columns.rows[columns.size - 1] - columns.rows[0] < columns.size
        and matrix.stride == matrix.itemsize and not matrix.swapped
    ):
        convert_entries(matrix, line + columns.rows[0] * matrix.stride, columns.size, out)
        return
    for i in range(columns.size):
        copy_entry(packed + i * matrix.itemsize, line + columns.rows[i] * matrix.stride, matrix)
    convert_entries(matrix, packed, columns.size, out)


cdef inline void prefetch_line(
    const Matrix* matrix, Band band, Py_ssize_t i, Band columns
) noexcept nogil:
    cdef Py_ssize_t j
    cdef const char* line
    if i < band.size:
        line = line_of(matrix, band.rows[i])
        for j from 0 <= j < columns.size by 64 // matrix.itemsize:
            prefetch(line + columns.rows[j] * matrix.stride)


cdef void read_square(const Matrix* matrix, Band low, Band high, double* square) noexcept nogil:
    """The entries above the diagonal, with 0 for any others."""
    cdef Py_ssize_t i, skipped = 0
    for i in range(low.size):
        prefetch_line(matrix, low, i + 4, high)
        if low.rows == high.rows:
            skipped = i + 1
            memset(square + i * PITCH, 0, skipped * sizeof(double))
        read_line(
            matrix, low.rows[i], Band(high.rows + skipped, high.size - skipped),
            square + i * PITCH + skipped,
        )


cdef void turn(const double* square, Band low, Band high, double* turned) noexcept nogil:
    cdef Py_ssize_t first, i, j
    for first from 0 <= first < low.size by TURN:
        for j in range(high.size):
            for i in range(TURN):
                turned[j * PITCH + first + i] = square[(first + i) * PITCH + j]


cdef inline bint is_sound(double x, double mirror, double tolerance, double floor) noexcept nogil:
    """False for NaN and infinity too."""
    return (x >= -floor) & (fabs(x - mirror) <= floor + tolerance * min(x, mirror))


cdef class ReadMatrix(Job):
    """Fills `means` from the entries between `row_ids`. Run it while `next_round()` is true.

    `matrix` is n x n or condensed, of any real dtype and strides. An entry may differ from its
    mirror image by `floor` plus the share `tolerance` of itself, and be `floor` below 0.

    With `n_groups` above 0, every entry is read once and n x k sums are kept. The bands are taken
    in about that many groups. Round r pairs the groups whose numbers add up to r, modulo their
    count, and one more round turns the sums into means. With `n_groups` 0 there is one round, and
    a thread keeps the sums of only one band, so it reads the entries above the diagonal twice.
    """

    cdef Matrix matrix
    cdef Means means
    cdef const int64_t* rows
    cdef const int32_t* codes
    cdef const double* weights
    cdef const double* counts
    cdef Py_ssize_t n, k, n_bands, group_size, round
    cdef double tolerance, floor
    cdef double* sums  # Of all the bands, or NULL.
    cdef int64_t* flaw_list
    cdef object flaws  # For each band: the row and column of an entry that is not sound, or -1.

    def __init__(
        self, matrix, *, row_ids, codes, weights, counts, tolerance, floor, n_groups, means
    ):
        n = len(codes)
        self.matrix = hold_matrix(self, matrix, n)
        self.rows, self.n = <int64_t*>self.hold(row_ids, "int64", 1), len(row_ids)
        self.codes = <int32_t*>self.hold(codes, "int32")
        self.weights = <double*>self.hold(weights, "float64", n)
        self.counts, self.k = <double*>self.hold(counts, "float64"), len(counts)
        self.tolerance, self.floor, self.means = tolerance, floor, hold_means(self, means, n)
        self.n_tasks = self.n_bands = divide_up(self.n, SIDE)
        self.flaws, self.round = np.full((self.n_bands, 2), -1, "int64"), -1
        self.flaw_list = <int64_t*>address_of(self.flaws)
        self.scratch_bytes = (2 * SIDE + 1) * PITCH * sizeof(double)
        if n_groups:
            self.sums = <double*>self.hold(np.zeros(self.n_bands * self.k * SIDE), "float64")
            self.group_size = divide_up(self.n_bands, n_groups)
            self.n_tasks = divide_up(self.n_bands, self.group_size)
        else:
            self.scratch_bytes += self.k * SIDE * sizeof(double)

    @property
    def flaw(self):
        """The row and column of an entry that is not sound; None if there is none so far."""
        return next(((row, column) for row, column in self.flaws.tolist() if row >= 0), None)

    def next_round(self):
        self.round += 1
        if not self.sums:
            self.cost = <double>self.n * self.n
            return self.round == 0
        self.cost = 0.5 * self.n * (self.n / self.n_tasks if self.round < self.n_tasks else self.k)
        return self.round <= self.n_tasks and self.flaw is None

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        if self.sums:
            self.read_group(task, scratch)
        else:
            self.read_band(task, scratch)

    cdef void read_group(self, Py_ssize_t group, char* scratch) noexcept nogil:
        cdef Py_ssize_t a, b, size = self.k * SIDE, depth = self.group_size
        cdef Py_ssize_t first = (self.round - group + self.n_tasks) % self.n_tasks * depth
        for a in range(group * depth, min((group + 1) * depth, self.n_bands)):
            if self.round == self.n_tasks:
                self.close(self.band(a), self.sums + a * size)
                continue
            for b in range(max(first, a), min(first + depth, self.n_bands)):
                if not self.cancelled:
                    self.add_square(a, b, self.sums + a * size, self.sums + b * size, scratch)

    cdef void read_band(self, Py_ssize_t band, char* scratch) noexcept nogil:
        cdef Py_ssize_t other
        cdef double* sums = <double*>scratch + (2 * SIDE + 1) * PITCH
        for other in range(self.n_bands):
            if self.cancelled:
                return
            if other < band:
                self.add_square(other, band, NULL, sums, scratch)
            else:
                self.add_square(band, other, sums, sums if other == band else NULL, scratch)
        self.close(self.band(band), sums)

    cdef inline Band band(self, Py_ssize_t number) noexcept nogil:
        return Band(self.rows + number * SIDE, min(self.n - number * SIDE, <Py_ssize_t>SIDE))

    cdef void add_square(
        self, Py_ssize_t a, Py_ssize_t b, double* a_sums, double* b_sums, char* scratch
    ) noexcept nogil:
        """For bands a <= b, add to their k x SIDE sums. Without those of a, check nothing."""
        cdef Band low = self.band(a), high = self.band(b)
        cdef double* square = <double*>scratch
        cdef double* turned = square + SIDE * PITCH
        read_square(&self.matrix, low, high, square)
        if b_sums:
            self.add_lines(square, low, high.size, b_sums)
        if a_sums:
            turn(square, low, high, turned)
            self.add_lines(turned, high, low.size, a_sums)
            self.check(turned, low, high, turned + SIDE * PITCH, self.flaw_list + 2 * a)

    cdef void add_lines(
        self, const double* square, Band band, Py_ssize_t width, double* sums
    ) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef double weight
        cdef double* totals
        for i in range(band.size):
            weight, totals = self.weights[band.rows[i]], sums + self.codes[band.rows[i]] * SIDE
            for j in range(width):
                totals[j] += weight * square[i * PITCH + j]

    cdef void check(
        self, const double* turned, Band low, Band high, double* spare, int64_t* flaw
    ) noexcept nogil:
        """Compare with the entries below the diagonal; those on it are compared with 0."""
        cdef Py_ssize_t i, j, width, n_sound
        cdef double tolerance = self.tolerance, floor = self.floor
        cdef const double* line
        cdef const double* mirror
        for j in range(high.size):
            width = j + 1 if low.rows == high.rows else low.size
            line = mirror = turned + j * PITCH
            if not self.matrix.condensed:
                prefetch_line(&self.matrix, high, j + 4, low)
                read_line(&self.matrix, high.rows[j], Band(low.rows, width), spare)
                mirror = spare
            n_sound = 0
            for i in range(width):
                n_sound += is_sound(line[i], mirror[i], tolerance, floor)
            if n_sound < width and flaw[0] < 0:
                i = 0
                while i < width - 1 and is_sound(line[i], mirror[i], tolerance, floor):
                    i += 1
                flaw[0], flaw[1] = low.rows[i], high.rows[j]

    cdef void close(self, Band band, double* sums) noexcept nogil:
        """Find the band's means from its finished sums, and clear them."""
        cdef double nearest[SIDE]
        cdef int64_t neighbor[SIDE]
        cdef Py_ssize_t i, row, cluster
        cdef double count, tie = self.means.tie
        for i in range(band.size):
            row, nearest[i], neighbor[i] = band.rows[i], INFINITY, 0
            cluster = self.codes[row]
            self.means.own[row] = max(sums[cluster * SIDE + i], 0.0) / self.counts[cluster]
            sums[cluster * SIDE + i] = INFINITY
        for cluster in range(self.k):
            count = self.counts[cluster]
            for i in range(band.size):
                keep_nearer(max(sums[i], 0.0) / count, cluster, tie, &nearest[i], &neighbor[i])
                sums[i] = 0
            sums += SIDE
        for i in range(band.size):
            row = band.rows[i]
            self.means.nearest[row], self.means.neighbor[row] = nearest[i], neighbor[i]
