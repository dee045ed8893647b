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
from libc.stdint cimport uint8_t

cdef enum:
    # Columns of the table of demand in one task of `Refine`.
    REFINE_SPAN = 4096

# Widens the ceilings past any rounding in the moments, and past the tolerance for ties.
cdef double SLACK = 1 + 1e-5


cdef struct Shape:
    double spread  # E|y|^2
    double variance  # Of |y|^2.
    double skew  # The norm of E[|y|^2 y].
    double top  # At least the top eigenvalue of Cov(y).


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
    """Sets demand[c, i] if cluster clusters[c] is not query i's own, and could be its nearest."""

    cdef const int32_t* codes
    cdef const double* ceilings
    cdef const Shape* shapes
    cdef uint8_t* demand

    def __init__(self, points, queries, codes, centroids, clusters, shapes, ceilings, demand):
        self.set_up_scan(
            points, queries, centroids, clusters, None, "centroid", 0, sizeof(CandidateLanes)
        )
        self.codes = <int32_t*>self.hold(codes, "int32")
        self.shapes = <Shape*>self.hold(shapes, "float64")
        self.ceilings = <double*>self.hold(ceilings, "float64")
        self.demand = <uint8_t*>self.hold(demand, "bool")

    cdef void begin(self, void* state, Py_ssize_t position, Py_ssize_t count) noexcept nogil:
        cdef CandidateLanes* lanes = <CandidateLanes*>state
        cdef Py_ssize_t i, row
        lanes.position, lanes.count = position, count
        for i in range(PANEL):
            row = self.listed[position + min(i, count - 1)]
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
            out = self.demand + (strip.target + j) * self.n_queries + lanes.position
            if lanes.count == PANEL:
                memcpy(out, wanted, PANEL)
            else:
                memcpy(out, wanted, lanes.count)


cdef class Refine(Job):
    """Clears what the exact variance rules out, for the clusters whose covariance was kept.

    Cluster c's is covariances[slots[c]], unless that slot is negative. A query's `likeliest`
    cluster set its ceiling, and needs no test.
    """

    cdef Rows rows
    cdef const int64_t* queries
    cdef const int64_t* likeliest
    cdef const int64_t* slots
    cdef const double* ceilings
    cdef const double* centroids
    cdef const double* skews
    cdef const Shape* shapes
    cdef const real* covariances
    cdef uint8_t* demand
    cdef Py_ssize_t n_queries, n_spans, first_cluster

    def __init__(
        self, points, queries, centroids, Py_ssize_t first_cluster, shapes, skews, slots,
        covariances, ceilings, likeliest, demand,
    ):
        self.rows = hold_rows(self, points, None)
        self.queries, self.n_queries = <int64_t*>self.hold(queries, "int64"), len(queries)
        self.centroids = <double*>self.hold(centroids.values, "float64")
        self.first_cluster = first_cluster
        self.shapes = <Shape*>self.hold(shapes, "float64")
        self.skews = <double*>self.hold(skews, "float64")
        self.slots = <int64_t*>self.hold(slots, "int64")
        self.covariances = <real*>self.hold(covariances, REAL)
        self.ceilings = <double*>self.hold(ceilings, "float64")
        self.likeliest = <int64_t*>self.hold(likeliest, "int64")
        self.demand = <uint8_t*>self.hold(demand, "bool")
        self.n_spans = divide_up(self.n_queries, REFINE_SPAN)
        self.n_tasks = len(demand) * self.n_spans
        self.cost = np.count_nonzero(demand) * self.rows.d * (1 + 0.08 * self.rows.d / <int>LANES)
        self.scratch_bytes = (self.rows.d + TILE) * (PANEL * sizeof(real) + sizeof(double))

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t line = task // self.n_spans, cluster = self.first_cluster + line
        cdef Py_ssize_t i, count = 0, start = task % self.n_spans * REFINE_SPAN
        cdef uint8_t* demand = self.demand + line * self.n_queries
        cdef Py_ssize_t positions[REFINE_SPAN]
        cdef Py_ssize_t first, doubtful = 0
        if self.slots[cluster] < 0:
            return
        for i in range(start, min(start + REFINE_SPAN, self.n_queries)):
            positions[count] = i
            count += demand[i]
        for i in range(count):
            positions[doubtful] = positions[i]
            doubtful += self.likeliest[self.queries[positions[i]]] != cluster
        for first from 0 <= first < doubtful by PANEL:
            if not self.cancelled:
                self.refine_panel(cluster, positions + first, doubtful - first, demand, scratch)

    cdef void refine_panel(
        self, Py_ssize_t cluster, const Py_ssize_t* positions, Py_ssize_t available,
        uint8_t* demand, char* scratch,
    ) noexcept nogil:
        cdef Py_ssize_t i, f, d = self.rows.d, count = min(available, <Py_ssize_t>PANEL)
        cdef Py_ssize_t padded = divide_up(d, TILE) * TILE
        cdef real* panel = <real*>scratch
        cdef double* u = <double*>(panel + padded * PANEL)
        cdef const double* centroid = self.centroids + 2 * d * cluster
        cdef const double* skew = self.skews + d * cluster
        cdef Shape shape = self.shapes[cluster]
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
        quadratic_forms(
            panel, self.covariances + self.slots[cluster] * triangle_size(d), padded,
            along_covariance,
        )
        for i in range(count):
            share = along_covariance[i]
            demand[positions[i]] = could_be_nearest(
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
