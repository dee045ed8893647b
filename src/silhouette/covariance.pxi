# Each cluster's covariance, and an upper bound on its top eigenvalue.
#
# Everything is relative to the trace. The Frobenius norm of a symmetric matrix bounds its top
# eigenvalue, and does so more tightly each time the matrix is squared. A cluster with fewer rows
# than features uses the Gram matrix of its rows, which has the same eigenvalues. One that is too
# large both ways is taken in parts, whose bounds add.

cdef enum:
    # The side of the largest matrix; a thread holds two.
    MAX_SIDE = 768 + 256 * SINGLE
    MAX_SQUARINGS = 3

# Covers the rounding in the squarings.
cdef double EIGENVALUE_SLACK = 1.02

COVARIANCE_LIMIT = MAX_SIDE


cdef inline Py_ssize_t line_length(Py_ssize_t side) noexcept nogil:
    """Whole panels, and one cache line more: it fits a tile's overhang and staggers the lines."""
    return divide_up(side, PANEL) * PANEL + 64 // sizeof(real)


cdef void add_outer_products(
    const real* lines, Py_ssize_t n_lines, Py_ssize_t side, real* matrix
) noexcept nogil:
    """Add each line's outer product with itself to the upper triangle of `matrix`."""
    cdef Py_ssize_t column, row, j, i, length = line_length(side)
    cdef real products[TILE * PANEL]
    for column from 0 <= column < side by PANEL:
        for row from 0 <= row < min(column + PANEL, side) by TILE:
            fill_tiles(
                PRODUCT,
                Operand(lines + column, LANES, length),
                Operand(lines + row, 1, length),
                TILE, n_lines, 0, products,
            )
            for j in range(min(side - row, <Py_ssize_t>TILE)):
                for i in range(PANEL):
                    matrix[(row + j) * length + column + i] += products[j * PANEL + i]


cdef double normalize_symmetric(real* matrix, Py_ssize_t side) noexcept nogil:
    """Mirror the upper triangle, divide by the Frobenius norm, and return that norm."""
    cdef Py_ssize_t i, j, length = line_length(side)
    cdef double total = 0
    for i in range(side):
        total += 2 * squared_norm(matrix + i * length + i + 1, side - i - 1)
        total += matrix[i * length + i] * matrix[i * length + i]
    cdef real inverse = 1 / sqrt(total + TINY)
    for i in range(side):
        for j in range(i, side):
            matrix[i * length + j] *= inverse
        for j in range(i + 1, side):
            matrix[j * length + i] = matrix[i * length + j]
    return sqrt(total + TINY)


cdef double top_eigenvalue_bound(
    real* matrix, real* spare, Py_ssize_t side, int n_squarings
) noexcept nogil:
    cdef Py_ssize_t first, length = line_length(side)
    cdef double norm, bound = normalize_symmetric(matrix, side)
    cdef int done, _root
    for done in range(n_squarings):
        memset(spare, 0, side * length * sizeof(real))
        for first from 0 <= first < side by RUN:
            add_outer_products(
                matrix + first * length, min(side - first, <Py_ssize_t>RUN), side, spare
            )
        matrix, spare = spare, matrix
        norm = normalize_symmetric(matrix, side)
        for _root in range(done + 1):
            norm = sqrt(norm)
        bound *= norm
    return bound * EIGENVALUE_SLACK


cdef class Covariances(Job):
    """Lowers `top` in the shapes of `clusters`, and fills the covariances that are to be kept.

    A kept covariance is a packed lower triangle M with u'Mu >= u'Cov(y)u / trace. The bound on the
    eigenvalue is made as tight as `n_queries` queries repay.
    """

    cdef Rows rows
    cdef Groups members
    cdef Clusters clusters
    cdef const int64_t* chosen
    cdef Py_ssize_t largest_side, n_queries

    def __init__(self, rows, bounds, *, weights, members, clusters, Py_ssize_t n_queries):
        cdef Py_ssize_t size, side
        self.rows, self.n_queries = hold_rows(self, rows, weights), n_queries
        self.members = hold_groups(self, members)
        require(self.members.k == len(bounds.counts), "a group of members for each cluster")
        self.clusters = hold_shapes(self, bounds, self.rows.d, OUTPUT)
        self.chosen, self.n_tasks = <int64_t*>self.hold(clusters, "int64"), len(clusters)
        for size in members.sizes[clusters].tolist():
            side = min(size, self.rows.d, <Py_ssize_t>MAX_SIDE)
            self.largest_side = max(self.largest_side, side)
            self.cost += size * self.rows.d * (1 + 0.16 * side / <int>LANES)
        self.scratch_bytes = 2 * self.matrix_size() * sizeof(real) + self.rows.d * sizeof(double)

    cdef Py_ssize_t matrix_size(self) noexcept nogil:
        return max(self.largest_side, <Py_ssize_t>RUN) * line_length(self.largest_side)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t cluster = self.chosen[task], d = self.rows.d
        cdef Py_ssize_t start = self.members.starts[cluster], count, side
        cdef Py_ssize_t stop = self.members.starts[cluster + 1]
        cdef real* matrix = <real*>scratch
        cdef real* spare = matrix + self.matrix_size()
        cdef double* row = <double*>(spare + self.matrix_size())
        # How far rounding can move an eigenvalue, as a share of the trace.
        cdef double rounding = EPSILON * (2 * RUN + (stop - start + d) / <double>RUN + d / 2.0)
        cdef double top = rounding, squarings
        while start < stop and not self.cancelled:
            count = stop - start if d <= MAX_SIDE else min(stop - start, <Py_ssize_t>MAX_SIDE)
            side = min(count, d)
            memset(matrix, 0, side * line_length(side) * sizeof(real))
            if count < d:
                self.add_gram_matrix(cluster, start, count, matrix, spare, row)
            else:
                self.add_covariance(cluster, start, count, matrix, spare, row)
            if self.clusters.covariance_of[cluster] >= 0:
                self.keep(matrix, self.clusters.covariance_of[cluster], rounding)
            # Spend on squarings at most a tenth of what measuring the cluster would cost.
            squarings = <double>self.n_queries * count * d / (10.0 * side * side * (side + 64))
            top += top_eigenvalue_bound(
                matrix, spare, side, <int>min(squarings, <double>MAX_SQUARINGS)
            )
            start += count
        self.clusters.shapes[cluster].top = min(top, 1) * self.clusters.shapes[cluster].spread

    cdef void write_centred(
        self, Py_ssize_t cluster, int64_t member, Py_ssize_t first, Py_ssize_t count,
        double* row, real* out, Py_ssize_t stride,
    ) noexcept nogil:
        """Some features of a row about its centroid, scaled so that the trace comes to 1."""
        cdef Py_ssize_t f, d = self.rows.d
        cdef const double* centroid = self.clusters.centroids + 2 * d * cluster + first
        cdef double trace = self.clusters.counts[cluster] * self.clusters.shapes[cluster].spread
        cdef double unit = sqrt(weight_of(&self.rows, member) / trace)
        read_features(&self.rows, member, first, count, row)
        for f in range(count):
            out[f * stride] = ((row[f] - centroid[f]) - centroid[d + f]) * unit

    cdef void add_covariance(
        self, Py_ssize_t cluster, Py_ssize_t start, Py_ssize_t count,
        real* matrix, real* lines, double* row,
    ) noexcept nogil:
        cdef Py_ssize_t first, i, n_lines, d = self.rows.d, length = line_length(d)
        cdef const int64_t* members = self.members.rows + start
        memset(lines, 0, min(count, <Py_ssize_t>RUN) * length * sizeof(real))
        for first from 0 <= first < count by RUN:
            if self.cancelled:
                return
            n_lines = min(count - first, <Py_ssize_t>RUN)
            for i in range(n_lines):
                prefetch_row(&self.rows, members[min(first + i + AHEAD, count - 1)])
                self.write_centred(cluster, members[first + i], 0, d, row, lines + i * length, 1)
            add_outer_products(lines, n_lines, d, matrix)

    cdef void add_gram_matrix(
        self, Py_ssize_t cluster, Py_ssize_t start, Py_ssize_t count,
        real* matrix, real* lines, double* row,
    ) noexcept nogil:
        cdef Py_ssize_t first, i, n_lines, d = self.rows.d, length = line_length(count)
        memset(lines, 0, min(d, <Py_ssize_t>RUN) * length * sizeof(real))
        for first from 0 <= first < d by RUN:
            if self.cancelled:
                return
            n_lines = min(d - first, <Py_ssize_t>RUN)
            for i in range(count):
                self.write_centred(
                    cluster, self.members.rows[start + i], first, n_lines, row, lines + i, length
                )
            add_outer_products(lines, n_lines, count, matrix)

    cdef void keep(self, const real* matrix, Py_ssize_t number, double rounding) noexcept nogil:
        cdef Py_ssize_t i, j, d = self.rows.d, length = line_length(d), band
        cdef real* kept
        for i in range(d):
            band = i - i % TILE
            kept = self.clusters.covariances + number * triangle_size(d) + triangle_size(band)
            kept += (i - band) * (band + TILE)
            for j in range(i):
                kept[j] = 2 * matrix[j * length + i]
            kept[i] = matrix[i * length + i] + rounding
