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


cdef struct Visit:  # A block of rows, as a task is shown it.
    Rows rows  # Plain, and to be read from `start` to `stop` only.
    Py_ssize_t start, stop, task
    double* spare  # Whatever scratch the job added.


cdef class RowPass(Job):
    """The base of the jobs that cut n rows into `n_tasks` equal slices, and `visit` each."""

    cdef Rows rows
    cdef Py_ssize_t n

    cdef set_up(self, rows, weights):
        self.rows = hold_rows(self, rows, weights)
        self.n, self.scratch_bytes = self.rows.n, block_bytes(&self.rows)
        self.n_tasks = divide_up(self.n * self.rows.d, TASK_VALUES)
        if self.rows.columns:
            self.n_tasks = min(self.n_tasks, divide_up(self.n, block_height(&self.rows)))
        self.cost = self.n * (2 + 0.25 * self.rows.d)

    cdef inline Py_ssize_t start_of(self, Py_ssize_t task) noexcept nogil:
        return min(task * divide_up(self.n, self.n_tasks), self.n)

    cdef void visit(self, Visit block) noexcept nogil:
        """Take in the next rows of a task."""

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t stop, start = self.start_of(task), end = self.start_of(task + 1)
        cdef double* spare = <double*>(<size_t>scratch + block_bytes(&self.rows))
        cdef Rows rows
        while start < end and not self.cancelled:
            stop = min(start + block_height(&self.rows), end)
            rows = read_block(&self.rows, start, stop, <double*>scratch)
            self.visit(Visit(rows, start, stop, task, spare))
            start = stop


cdef class Magnitudes(RowPass):
    """Each task writes two `magnitudes`: its values' largest, and their least that is not 0."""

    cdef double* out
    cdef Py_ssize_t n_runs, width
    cdef readonly object magnitudes

    def __init__(self, rows):
        self.set_up(rows, None)
        self.n_runs, self.width = self.n_tasks, max(self.rows.d, 1)
        if self.rows.columns:  # Long runs of a few columns stream best.
            self.n_runs = divide_up(self.n, TASK_VALUES)
            self.width = divide_up(TASK_VALUES, self.n)
            self.n_tasks = self.n_runs * divide_up(self.rows.d, self.width)
        self.magnitudes = np.empty(2 * self.n_tasks)
        self.out = <double*>address_of(self.magnitudes)
        self.cost, self.scratch_bytes = self.n * 0.2 * self.rows.d, 0

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t first = task // self.n_runs * self.width
        cdef Py_ssize_t height = divide_up(self.n, self.n_runs)
        cdef Py_ssize_t start = min(task % self.n_runs * height, self.n)
        cdef Rows rows = some_features(&self.rows, first, min(self.rows.d - first, self.width))
        find_magnitudes(&rows, start, min(start + height, self.n), self.out + 2 * task)


cdef class Normalizers(RowPass):
    """How to bring each row to unit length, after centring it if asked. A zero row gets inf."""

    cdef Normalizer* out
    cdef bint centre
    cdef readonly object normalizers

    def __init__(self, rows, *, bint centre):
        self.set_up(rows, None)
        self.rows.scale, self.centre = 1, centre
        self.scratch_bytes += self.rows.d * sizeof(double)
        self.normalizers = np.empty(self.n, arguments.NORMALIZER)
        self.out = <Normalizer*>address_of(self.normalizers)

    cdef void visit(self, Visit block) noexcept nogil:
        cdef double* x = block.spare
        cdef Py_ssize_t row, f, d = self.rows.d
        cdef Normalizer by
        for row in range(block.start, block.stop):
            read_row(&block.rows, row, x)
            by = Normalizer(1, 0, 0, 0)
            if not is_single(&block.rows):  # Squares of float32 cannot leave float64's range.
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
        self.values, self.scratch_bytes = np.empty((self.n, self.rows.d)), 0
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
        last = (read_plain(rows, row, f) - high[f]) - (low[f] if low else 0)
        rest += last * last
        if total:
            total[f] += weight * last
    return rest + add_lanes(squares) if whole else rest


cdef inline bint is_bare(const Rows* rows) noexcept nogil:
    return rows.normalizers == NULL and rows.weights == NULL


cdef inline Rows bare(Rows rows, Py_ssize_t d) noexcept nogil:
    """The same bare rows, in a form from which the compiler can tell that, and their width."""
    rows.d, rows.normalizers, rows.weights = d, NULL, NULL
    return rows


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

    cdef void visit(self, Visit block) noexcept nogil:
        # Each branch is compiled with its width as a constant.
        if not is_bare(&block.rows) or block.rows.d > 4:
            self.add_rows(block, block.rows)
        elif block.rows.d == 4:
            self.add_rows(block, bare(block.rows, 4))
        elif block.rows.d == 3:
            self.add_rows(block, bare(block.rows, 3))
        elif block.rows.d == 2:
            self.add_rows(block, bare(block.rows, 2))
        else:
            self.add_rows(block, bare(block.rows, 1))

    cdef inline void add_rows(self, Visit block, Rows rows) noexcept nogil:
        cdef Py_ssize_t row, cluster, d = rows.d
        cdef double* table = self.out + block.task * self.table_rows * d
        cdef const double* pivots = self.pivots
        cdef const int32_t* codes = self.codes
        for row in range(block.start, block.stop):
            cluster = codes[row]
            if cluster >= 0:
                centre_row(
                    &rows, row, pivots + cluster * d, NULL,
                    weight_of(&rows, row), table + cluster * d,
                )


cdef class Radii(RowPass):
    """With y a row less its centroid, adds weighted |y|, |y|^2 and |y|^4 to out[task, cluster].

    If given, `skews[task, cluster]` gains |y|^2 y, and `radii[row]` is set to |y|. With
    `squares_only`, all but |y|^2 may be left out, which is quicker for narrow rows.
    """

    cdef const int32_t* codes
    cdef const double* centroids
    cdef double* out
    cdef double* skews
    cdef double* radii
    cdef Py_ssize_t table_rows
    cdef bint squares_only

    def __init__(self, rows, *, weights, codes, centroids, out, skews, radii, bint squares_only):
        self.set_up(rows, weights)
        # With weights, the compiler may round the two loops' products differently.
        self.squares_only = squares_only and weights is None
        self.n_tasks, self.table_rows = len(out), max(out.shape[1], len(centroids))
        cdef Py_ssize_t d = self.rows.d, n_lines = self.n_tasks * self.table_rows
        self.codes = <int32_t*>self.hold(codes, "int32", self.n)
        self.centroids = <double*>self.hold(centroids, "float64", len(centroids) * 2 * d)
        self.out = <double*>self.hold(out, "float64", n_lines * 3, OUTPUT)
        self.skews = <double*>self.hold(skews, "float64", n_lines * d, OUTPUT | OPTIONAL)
        self.radii = <double*>self.hold(radii, "float64", self.n, OUTPUT | OPTIONAL)

    cdef void visit(self, Visit block) noexcept nogil:
        if self.skews or not is_bare(&block.rows) or block.rows.d > 4:
            self.add_rows(block, block.rows, self.skews)
        elif block.rows.d == 4:
            self.add_rows(block, bare(block.rows, 4), NULL)
        elif block.rows.d == 3:
            self.add_rows(block, bare(block.rows, 3), NULL)
        elif block.rows.d == 2:
            self.add_rows(block, bare(block.rows, 2), NULL)
        else:
            self.add_rows(block, bare(block.rows, 1), NULL)

    cdef inline void add_rows(self, Visit block, Rows rows, double* skews) noexcept nogil:
        cdef Py_ssize_t i, row, d = rows.d, count = block.stop - block.start
        cdef Py_ssize_t first_line = block.task * self.table_rows
        cdef const int32_t* codes = self.codes + block.start
        cdef const double* centroids = self.centroids
        cdef const double* centroid
        cdef double* table = self.out + 3 * first_line
        cdef double* sums
        cdef double weight
        cdef bint squares_only = self.squares_only
        cdef double squares[BLOCK_ROWS]
        cdef double radii[BLOCK_ROWS]
        for i in range(count):
            row, squares[i] = block.start + i, 0
            if codes[i] >= 0:
                centroid = centroids + 2 * d * codes[i]
                squares[i] = centre_row(&rows, row, centroid, centroid + d, 0, NULL)
                if squares_only:
                    table[3 * <Py_ssize_t>codes[i] + 1] += squares[i]
                elif skews:
                    sums, weight = skews + (first_line + codes[i]) * d, weight_of(&rows, row)
                    centre_row(&rows, row, centroid, centroid + d, weight * squares[i], sums)
        if squares_only:
            return
        for i in range(count):  # Apart, since roots are quicker as vectors.
            radii[i] = sqrt(squares[i])
        for i in range(count):
            if codes[i] >= 0:
                sums, weight = table + 3 * <Py_ssize_t>codes[i], weight_of(&rows, block.start + i)
                sums[0] += weight * radii[i]
                sums[1] += weight * squares[i]
                sums[2] += weight * squares[i] * squares[i]
        if self.radii:
            memcpy(self.radii + block.start, radii, count * sizeof(double))
