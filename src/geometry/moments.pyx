"""Single passes over the rows of X. Built for each instruction set.

Cluster moments are taken in two passes: the mean about one of the cluster's own rows, and then
powers of the distance to that mean. Neither cancels on data far from the origin. Each task
totals a slice of the rows into a table of its own, and the caller adds the tables in order.
"""

import numpy as np

from libc.math cimport fabs, frexp, ldexp, sqrt
from libc.stdint cimport uint32_t, uint64_t

from geometry.simd cimport LANES, add_lanes, load, load_floats, splat, store, vec

include "rows.pxi"

cdef enum:
    # Values in a task that needs no table of its own.
    SPAN = 1 << 16

ctypedef fused bits:
    uint32_t
    uint64_t


cdef inline void find_magnitudes(const bits* x, Py_ssize_t count, bits* out) noexcept nogil:
    """Without their signs, floats order as their bits do, and NaN comes after infinity."""
    cdef Py_ssize_t i
    cdef bits ones = <bits>-1
    cdef bits magnitude, largest = 0, below_least = ones
    for i in range(count):
        magnitude = x[i] & (ones >> 1)
        largest = max(largest, magnitude)
        below_least = min(below_least, <bits>(magnitude - 1))  # Zero wraps around.
    out[0], out[1] = largest, below_least + 1


cdef class Magnitudes(Job):
    """For each span of `values`: its largest magnitude, and its least other than 0 (else 0)."""

    cdef const char* data
    cdef char* out
    cdef Py_ssize_t size
    cdef bint single
    cdef readonly object found

    def __init__(self, values):
        self.single = values.itemsize == 4
        dtype = "float32" if self.single else "float64"
        self.data, self.size = <char*>self.hold(values, dtype), values.size
        self.n_tasks = divide_up(self.size, SPAN)
        self.found = np.empty((self.n_tasks, 2), dtype)
        self.out = <char*>self.hold(self.found, dtype)
        self.cost = values.nbytes / 40

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t start = task * SPAN, count = min(self.size - start, <Py_ssize_t>SPAN)
        if self.single:
            find_magnitudes(<uint32_t*>self.data + start, count, <uint32_t*>self.out + 2 * task)
        else:
            find_magnitudes(<uint64_t*>self.data + start, count, <uint64_t*>self.out + 2 * task)


cdef class RowPass(Job):
    """Cuts the rows into `n_tasks` equal slices."""

    cdef Rows rows
    cdef Py_ssize_t n

    cdef set_up(self, points, weights, Py_ssize_t n_slices):
        self.rows = hold_rows(self, points, weights)
        self.n, self.n_tasks = len(points.values), n_slices
        self.cost = self.n * (2 + 0.25 * self.rows.d)
        self.scratch_bytes = self.rows.d * sizeof(double)

    cdef inline Py_ssize_t start_of(self, Py_ssize_t task) noexcept nogil:
        return min(task * divide_up(self.n, self.n_tasks), self.n)


cdef class Normalizers(RowPass):
    """How to bring each row to unit length, after centring it if asked. A zero row gets inf."""

    cdef Normalizer* out
    cdef bint centre

    def __init__(self, points, bint centre, out):
        self.set_up(points, None, divide_up(points.values.size, SPAN))
        self.rows.scale = 1
        self.centre = centre
        self.out = <Normalizer*>self.hold(out, "float64")

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef double* x = <double*>scratch
        cdef Py_ssize_t row, f, d = self.rows.d
        cdef Normalizer by
        for row in range(self.start_of(task), self.start_of(task + 1)):
            read_row(&self.rows, row, x)
            by = Normalizer(1, 0, 0, 0)
            if not self.rows.single:  # Squares of float32 values cannot leave float64's range.
                by.unit = largest_unit(x, d)
                for f in range(d):
                    x[f] *= by.unit
            if self.centre:
                by.first = x[0]
                for f in range(d):
                    x[f] -= by.first
                by.mean = mean_of(x, d)
                for f in range(d):
                    x[f] -= by.mean
            by.inverse_norm = 1 / sqrt(dot(x, x, d))
            self.out[row] = by


cdef inline double largest_unit(const double* x, Py_ssize_t d) noexcept nogil:
    """The power of two that brings the largest magnitude near 1."""
    cdef double squared = dot(x, x, d), largest = 0
    cdef Py_ssize_t f
    cdef int exponent
    if 1e-200 < squared < 1e200:
        return 1
    for f in range(d):
        largest = max(largest, fabs(x[f]))
    frexp(largest, &exponent)
    return ldexp(1, min(-exponent, 1023))


cdef inline double mean_of(const double* x, Py_ssize_t d) noexcept nogil:
    cdef Py_ssize_t f
    cdef double total = 0
    for f in range(d):
        total += x[f]
    return total / d


cdef class Gather(RowPass):
    """Copies the chosen rows, as kernels read them, to `out`."""

    cdef const int64_t* chosen
    cdef double* out

    def __init__(self, points, chosen, out):
        self.set_up(points, None, divide_up(out.size, SPAN))
        self.n, self.cost = len(chosen), out.size
        self.chosen = <int64_t*>self.hold(chosen, "int64")
        self.out = <double*>self.hold(out, "float64")

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.start_of(task), self.start_of(task + 1)):
            read_row(&self.rows, self.chosen[i], self.out + i * self.rows.d)


cdef inline double centre_row(
    const Rows* rows, int64_t row, const double* high, const double* low,
    double weight, double* total,
) noexcept nogil:
    """With y = (row - high) - low, return |y|^2 and add weight * y to `total`.

    `low` and `total` may be NULL.
    """
    cdef Py_ssize_t f, whole = rows.d - <size_t>rows.d % LANES
    cdef vec y, squares = splat(0)
    cdef double last, rest = 0
    for f from 0 <= f < whole by LANES:
        y = (read_lanes(rows, row, f) - load(high + f)) - (load(low + f) if low else splat(0))
        squares = squares + y * y
        if total:
            store(total + f, load(total + f) + splat(weight) * y)
    for f in range(whole, min(rows.d, whole + LANES - 1)):
        read_features(rows, row, f, 1, &last)
        last = (last - high[f]) - (low[f] if low else 0)
        rest += last * last
        if total:
            total[f] += weight * last
    return rest + add_lanes(squares) if whole else rest


cdef inline vec read_lanes(const Rows* rows, int64_t row, Py_ssize_t first) noexcept nogil:
    """`read_features` into a register."""
    cdef const char* start = rows.data + row * rows.stride
    cdef vec x = load_floats(<float*>start + first) if rows.single else load(<double*>start + first)
    if not rows.normalizers:
        return x * splat(rows.scale)
    cdef Normalizer by = rows.normalizers[row]
    return ((x * splat(by.unit) - splat(by.first)) - splat(by.mean)) * splat(by.inverse_norm)


cdef class Offsets(RowPass):
    """Adds each row's weighted offset from its cluster's pivot to out[task, cluster]."""

    cdef const int32_t* codes
    cdef const double* pivots
    cdef double* out
    cdef Py_ssize_t table_rows

    def __init__(self, points, weights, codes, pivots, out):
        self.set_up(points, weights, len(out))
        self.codes = <int32_t*>self.hold(codes, "int32")
        self.pivots = <double*>self.hold(pivots, "float64")
        self.out, self.table_rows = <double*>self.hold(out, "float64"), out.shape[1]

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Rows rows = self.rows
        cdef Py_ssize_t row, cluster, d = rows.d
        cdef double* table = self.out + task * self.table_rows * d
        for row in range(self.start_of(task), self.start_of(task + 1)):
            cluster = self.codes[row]
            if cluster >= 0 and not self.cancelled:
                centre_row(
                    &rows, row, self.pivots + cluster * d, NULL,
                    weight_of(&rows, row), table + cluster * d,
                )


cdef class Radii(RowPass):
    """With y a row less its centroid, adds weighted |y|, |y|^2 and |y|^4 to out[task, cluster].

    If given, `skews[task, cluster]` gains |y|^2 y, and `radii[row]` is set to |y|.
    """

    cdef const int32_t* codes
    cdef const double* centroids
    cdef double* out
    cdef double* skews
    cdef double* radii
    cdef Py_ssize_t table_rows

    def __init__(self, points, weights, codes, centroids, out, skews, radii):
        self.set_up(points, weights, len(out))
        self.codes = <int32_t*>self.hold(codes, "int32")
        self.centroids = <double*>self.hold(centroids.values, "float64")
        self.out, self.table_rows = <double*>self.hold(out, "float64"), out.shape[1]
        self.skews = <double*>self.hold(skews, "float64")
        self.radii = <double*>self.hold(radii, "float64")

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Rows rows = self.rows
        cdef Py_ssize_t row, cluster, line, d = rows.d
        cdef const double* centroid
        cdef double weight, squared
        for row in range(self.start_of(task), self.start_of(task + 1)):
            cluster = self.codes[row]
            if cluster < 0 or self.cancelled:
                continue
            centroid, line = self.centroids + cluster * 2 * d, task * self.table_rows + cluster
            weight = weight_of(&rows, row)
            squared = centre_row(&rows, row, centroid, centroid + d, 0, NULL)
            self.out[3 * line] += weight * sqrt(squared)
            self.out[3 * line + 1] += weight * squared
            self.out[3 * line + 2] += weight * squared * squared
            if self.radii:
                self.radii[row] = sqrt(squared)
            if self.skews:
                centre_row(
                    &rows, row, centroid, centroid + d, weight * squared, self.skews + line * d
                )
