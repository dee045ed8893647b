"""Single passes over the rows of X. Built for each instruction set.

Cluster moments are taken in two passes: the mean about one of the cluster's own rows, and then
powers of the distance to that mean. Neither cancels on data far from the origin. Each task
totals a slice of the rows into a table of its own, and the caller adds the tables in order.
"""

from libc.math cimport fabs, frexp, ldexp, sqrt

include "core/rows.pxi"
include "silhouette/halving.pxi"

cdef enum:
    # Values in a task that needs no table of its own.
    TASK_VALUES = 1 << 16


cdef class RowPass(Job):
    """The base of the jobs that cut n rows into `n_tasks` equal slices."""

    cdef Rows rows
    cdef Py_ssize_t n

    cdef set_up(self, rows, weights):
        self.rows = hold_rows(self, rows, weights)
        self.n, self.n_tasks = self.rows.n, divide_up(self.rows.n * self.rows.d, TASK_VALUES)
        self.cost = self.n * (2 + 0.25 * self.rows.d)

    cdef inline Py_ssize_t start_of(self, Py_ssize_t task) noexcept nogil:
        return min(task * divide_up(self.n, self.n_tasks), self.n)


cdef class Magnitudes(RowPass):
    """Each task writes two `magnitudes`: its rows' largest, and their least that is not 0."""

    cdef double* out
    cdef readonly object magnitudes

    def __init__(self, rows):
        self.set_up(rows, None)
        self.magnitudes, self.cost = np.empty(2 * self.n_tasks), rows.values.nbytes / 40
        self.out = <double*>address_of(self.magnitudes)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t start = self.start_of(task), stop = self.start_of(task + 1)
        find_magnitudes(&self.rows, start, stop, self.out + 2 * task)


cdef class Normalizers(RowPass):
    """How to bring each row to unit length, after centring it if asked. A zero row gets inf."""

    cdef Normalizer* out
    cdef bint centre
    cdef readonly object normalizers

    def __init__(self, rows, *, bint centre):
        self.set_up(rows, None)
        self.rows.scale, self.centre, self.scratch_bytes = 1, centre, self.rows.d * sizeof(double)
        self.normalizers = np.empty(self.n, arguments.NORMALIZER)
        self.out = <Normalizer*>address_of(self.normalizers)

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
    """Copies some rows, as kernels read them, to `values`, of shape (len(row_ids), d)."""

    cdef const int64_t* row_ids
    cdef double* out
    cdef readonly object values

    def __init__(self, rows, row_ids):
        self.set_up(rows, None)
        self.row_ids, self.n = <int64_t*>self.hold(row_ids, "int64"), len(row_ids)
        self.n_tasks, self.cost = divide_up(self.n * self.rows.d, TASK_VALUES), self.n * self.rows.d
        self.values = np.empty((self.n, self.rows.d))
        self.out = <double*>address_of(self.values)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.start_of(task), self.start_of(task + 1)):
            read_row(&self.rows, self.row_ids[i], self.out + i * self.rows.d)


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
        last = (read_value(rows, row, f) - high[f]) - (low[f] if low else 0)
        rest += last * last
        if total:
            total[f] += weight * last
    return rest + add_lanes(squares) if whole else rest


cdef class Offsets(RowPass):
    """Adds each row's weighted offset from its cluster's pivot to out[task, cluster]."""

    cdef const int32_t* codes
    cdef const double* pivots
    cdef double* out
    cdef Py_ssize_t table_rows

    def __init__(self, rows, *, weights, codes, pivots, out):
        self.set_up(rows, weights)
        self.n_tasks, self.table_rows = len(out), max(out.shape[1], len(pivots))
        cdef Py_ssize_t d = self.rows.d
        self.codes = <int32_t*>self.hold(codes, "int32", self.n)
        self.pivots = <double*>self.hold(pivots, "float64", len(pivots) * d)
        self.out = <double*>self.hold(out, "float64", self.n_tasks * self.table_rows * d, OUTPUT)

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

    def __init__(self, rows, *, weights, codes, centroids, out, skews, radii):
        self.set_up(rows, weights)
        self.n_tasks, self.table_rows = len(out), max(out.shape[1], len(centroids))
        cdef Py_ssize_t d = self.rows.d, n_lines = self.n_tasks * self.table_rows
        self.codes = <int32_t*>self.hold(codes, "int32", self.n)
        self.centroids = <double*>self.hold(centroids, "float64", len(centroids) * 2 * d)
        self.out = <double*>self.hold(out, "float64", n_lines * 3, OUTPUT)
        self.skews = <double*>self.hold(skews, "float64", n_lines * d, OUTPUT | OPTIONAL)
        self.radii = <double*>self.hold(radii, "float64", self.n, OUTPUT | OPTIONAL)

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
