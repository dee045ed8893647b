# Which clusters could be a point's nearest, judged from their moments.
#
# With u = x - centroid, y the cluster's centred points and D = |u - y|:
#
#     m2 = E[D^2] = |u|^2 + E|y|^2
#     Var(D^2) = Var|y|^2 + 4 u'Cov(y)u - 4 u.E[|y|^2 y]
#     max(|u|^2, m2 / (1 + Var(D^2) / m2^2))  <=  E[D]^2  <=  m2        (Jensen and Holder)
#
# A cluster is ruled out when the left side exceeds the point's ceiling: its least m2 over the
# other clusters. `Candidates` bounds the variance from |u| alone; `Refine` computes it.

from libc.float cimport DBL_MIN

cdef enum:
    # Queries in one task of `Refine`.
    REFINE_SPAN = 4096

# Widens the ceilings past any rounding in the moments, and past the tolerance for ties.
cdef double SLACK = 1 + 1e-5


cdef struct Shape:
    double spread  # E|y|^2
    double variance  # Of |y|^2.
    double skew  # The norm of E[|y|^2 y].
    double top  # At least the top eigenvalue of Cov(y).


cdef struct Clusters:
    # See `arguments.ClusterShapes`.
    const double* counts
    const double* centroids
    const double* skews
    Shape* shapes
    const int64_t* covariance_of
    real* covariances


cdef Clusters hold_shapes(Job job, object source, Py_ssize_t d, int flags) except *:
    cdef Py_ssize_t k = len(source.counts), n_kept = source.covariance_of.max() + 1
    return Clusters(
        <double*>job.hold(source.counts, "float64"),
        <double*>job.hold(source.centroids, "float64", k * 2 * d),
        <double*>job.hold(source.skews, "float64", k * d),
        <Shape*>job.hold(source.shapes, arguments.SHAPE, k, flags),
        <int64_t*>job.hold(source.covariance_of, "int64", k),
        <real*>job.hold(source.covariances, REAL, n_kept * triangle_size(d), flags),
    )


cpdef Py_ssize_t triangle_size(Py_ssize_t side) noexcept nogil:
    """A lower triangle is packed in bands of TILE rows, each as wide as its last row."""
    cdef Py_ssize_t n_bands = divide_up(side, TILE)
    return n_bands * (n_bands + 1) // 2 * TILE * TILE


cdef inline bint could_be_nearest(
    double squared, double spread, double variance, double ceiling
) noexcept nogil:
    cdef double m2 = squared + spread
    return (squared <= ceiling) & ((m2 - ceiling) * m2 <= ceiling * (variance / (m2 + DBL_MIN)))


cdef struct CandidateLanes:
    double ceiling[PANEL]
    int64_t code[PANEL]
    Py_ssize_t position, count


cdef class Candidates(Scan):
    """Sets candidates[c, i] if clusters[c] is not query i's own, and could be its nearest."""

    cdef const int32_t* codes
    cdef const double* ceilings
    cdef const Shape* shapes
    cdef uint8_t* out
    cdef readonly object candidates

    def __init__(self, rows, bounds, *, queries, clusters, ceilings, codes):
        centroids = arguments.Rows(bounds.centroids.reshape(len(bounds.centroids), -1))
        self.set_up_scan(
            arguments.Pairs(rows, centroids, "centroid"), queries,
            np.arange(clusters.start, clusters.stop, dtype="int64"), sizeof(CandidateLanes),
        )
        require(0 <= clusters.start <= clusters.stop <= self.target_rows.n, "known clusters")
        self.codes = <int32_t*>self.hold(codes, "int32", self.rows.n)
        self.shapes = <Shape*>self.hold(bounds.shapes, arguments.SHAPE, clusters.stop)
        self.ceilings = <double*>self.hold(ceilings.nearest, "float64", self.rows.n)
        self.candidates = np.empty((len(clusters), len(queries)), "bool")
        self.out = <uint8_t*>address_of(self.candidates)

    cdef void begin(self, void* state, Py_ssize_t position, Py_ssize_t count) noexcept nogil:
        cdef CandidateLanes* lanes = <CandidateLanes*>state
        cdef Py_ssize_t i, row
        lanes.position, lanes.count = position, count
        for i in range(PANEL):
            row = self.row_ids[position + min(i, count - 1)]
            lanes.ceiling[i], lanes.code[i] = self.ceilings[row] * SLACK, self.codes[row]

    cdef void reduce(self, void* state, Strip strip) noexcept nogil:
        cdef CandidateLanes* lanes = <CandidateLanes*>state
        cdef Py_ssize_t i, j
        cdef int64_t cluster
        cdef Shape shape
        cdef double squared, radius, base, slope
        cdef uint8_t wanted[PANEL]
        cdef uint8_t* out
        for j in range(strip.count):
            cluster = self.targets.rows[strip.target + j]
            shape = self.shapes[cluster]
            # 2|u| <= radius + |u|^2 / radius spares a root for each point.
            radius = sqrt(shape.spread) + DBL_MIN
            base = shape.variance + 2 * shape.skew * radius
            slope = 4 * shape.top + 2 * shape.skew / radius
            for i in range(PANEL):
                squared = strip.distances[j * PANEL + i]
                wanted[i] = (lanes.code[i] != cluster) & could_be_nearest(
                    squared, shape.spread, base + slope * squared, lanes.ceiling[i]
                )
            out = self.out + (strip.target + j) * self.n_queries + lanes.position
            if lanes.count == PANEL:
                memcpy(out, wanted, PANEL)
            else:
                memcpy(out, wanted, lanes.count)


cdef class Refine(Job):
    """Clears the `candidates` that the exact variance rules out, where a covariance was kept.

    The cluster that set a query's ceiling is its likeliest neighbour, and needs no test.
    """

    cdef Rows rows
    cdef Clusters clusters
    cdef const int64_t* queries
    cdef const int64_t* likeliest
    cdef const double* ceilings
    cdef uint8_t* candidates
    cdef Py_ssize_t n_queries, n_spans, first_cluster

    def __init__(self, rows, bounds, *, queries, clusters, ceilings, candidates):
        require(0 <= clusters.start <= clusters.stop <= len(bounds.counts), "known clusters")
        self.rows, self.first_cluster = hold_rows(self, rows, None), clusters.start
        self.clusters = hold_shapes(self, bounds, self.rows.d, 0)
        self.queries, self.n_queries = <int64_t*>self.hold(queries, "int64"), len(queries)
        self.ceilings = <double*>self.hold(ceilings.nearest, "float64", self.rows.n)
        self.likeliest = <int64_t*>self.hold(ceilings.neighbor, "int64", self.rows.n)
        self.candidates = <uint8_t*>self.hold(
            candidates, "bool", len(clusters) * self.n_queries, OUTPUT
        )
        cdef Py_ssize_t d = self.rows.d
        self.n_spans = divide_up(self.n_queries, REFINE_SPAN)
        self.n_tasks = len(clusters) * self.n_spans
        self.cost = np.count_nonzero(candidates) * d * (1 + 0.08 * d / <int>LANES)
        self.scratch_bytes = (d + TILE) * (PANEL * sizeof(real) + sizeof(double))

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t line = task // self.n_spans, cluster = self.first_cluster + line
        cdef Py_ssize_t i, count = 0, start = task % self.n_spans * REFINE_SPAN
        cdef uint8_t* flags = self.candidates + line * self.n_queries
        cdef Py_ssize_t positions[REFINE_SPAN]
        cdef Py_ssize_t first, doubtful = 0
        if self.clusters.covariance_of[cluster] < 0:
            return
        for i in range(start, min(start + REFINE_SPAN, self.n_queries)):
            positions[count] = i
            count += flags[i]
        for i in range(count):
            positions[doubtful] = positions[i]
            doubtful += self.likeliest[self.queries[positions[i]]] != cluster
        for first from 0 <= first < doubtful by PANEL:
            if not self.cancelled:
                self.refine_panel(cluster, positions + first, doubtful - first, flags, scratch)

    cdef void refine_panel(
        self, Py_ssize_t cluster, const Py_ssize_t* positions, Py_ssize_t available,
        uint8_t* flags, char* scratch,
    ) noexcept nogil:
        cdef Py_ssize_t i, f, d = self.rows.d, count = min(available, <Py_ssize_t>PANEL)
        cdef Py_ssize_t padded = divide_up(d, TILE) * TILE
        cdef real* panel = <real*>scratch
        cdef double* u = <double*>(panel + padded * PANEL)
        cdef const double* centroid = self.clusters.centroids + 2 * d * cluster
        cdef const double* skew = self.clusters.skews + d * cluster
        cdef Shape shape = self.clusters.shapes[cluster]
        cdef Py_ssize_t packed_at = self.clusters.covariance_of[cluster] * triangle_size(d)
        cdef double squared[PANEL]
        cdef double along_skew[PANEL]
        cdef real along_covariance[PANEL]
        cdef real* lane
        cdef double unit, share
        for i in range(count):
            prefetch_row(&self.rows, self.queries[positions[min(i + AHEAD, available - 1)]])
            read_row(&self.rows, self.queries[positions[i]], u)
            for f in range(d):
                u[f] = (u[f] - centroid[f]) - centroid[d + f]
            squared[i], along_skew[i] = dot(u, u, d), dot(u, skew, d)
            unit = 1 / (sqrt(squared[i]) + DBL_MIN)
            lane = lane_of(panel, padded, i)
            for f in range(d):
                lane[f * LANES] = u[f] * unit
        quadratic_forms(panel, self.clusters.covariances + packed_at, padded, along_covariance)
        for i in range(count):
            share = along_covariance[i]
            flags[positions[i]] = could_be_nearest(
                squared[i],
                shape.spread,
                shape.variance + 4 * (share * shape.spread * squared[i] - along_skew[i]),
                self.ceilings[self.queries[positions[i]]] * SLACK,
            )


cdef void quadratic_forms(
    const real* panel, const real* matrix, Py_ssize_t side, real* out
) noexcept nogil:
    """u'Mu for each lane's u, where M is a packed lower triangle."""
    cdef Py_ssize_t first, j, v
    cdef real products[TILE * PANEL]
    cdef vec totals[VECTORS]
    for v in range(VECTORS):
        totals[v] = splat(0)
    for first from 0 <= first < side by TILE:
        fill_tiles(
            PRODUCT,
            Operand(panel, side * LANES, LANES),
            Operand(matrix + triangle_size(first), first + TILE, 1),
            TILE, first + TILE, 0, products,
        )
        for j in range(TILE):
            for v in range(VECTORS):
                totals[v] = totals[v] + (
                    load(products + j * PANEL + v * LANES)
                    * load(panel + (v * side + first + j) * LANES)
                )
    for v in range(VECTORS):
        store(out + v * LANES, totals[v])
