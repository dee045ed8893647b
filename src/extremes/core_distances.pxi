# DBCV's core distances: the power mean, of order -d, of a row's distances within its cluster.
#
# A lane totals (nearest / distance) ** d, which cannot overflow, and rescales its total whenever
# it meets a nearer row.

from libc.float cimport DBL_MAX
from libc.math cimport exp2, pow

cdef enum:
    # Terms are raised to at least 2 ** -this, which no total feels, to avoid slow subnormals.
    LEAST_TERM = 400


cdef struct Densities:
    double* nearest
    double* total
    double order
    double zero  # Distances up to this are skipped.
    double least_ratio


cdef void add_densities(void* state, Strip strip) noexcept nogil:
    cdef Densities lanes = (<Densities*>state)[0]
    cdef Py_ssize_t j, v
    cdef vec x, zero = splat(lanes.zero), least = splat(lanes.least_ratio)
    cdef vec nearest[VECTORS]
    cdef vec total[VECTORS]
    cdef vec terms[VECTORS]
    for v in range(VECTORS):
        nearest[v] = terms[v] = load(lanes.nearest + strip.query + v * LANES)
    for j in range(strip.count):
        for v in range(VECTORS):
            x = distances_in(strip, j, v)
            nearest[v] = vmin(nearest[v], if_less(zero, x, x, splat(INFINITY)))
    for v in range(VECTORS):
        terms[v] = vmax(nearest[v] / terms[v], least)
    raise_panel(terms, <Py_ssize_t>lanes.order)
    for v in range(VECTORS):
        total[v] = terms[v] * load(lanes.total + strip.query + v * LANES)
    for j in range(strip.count):
        for v in range(VECTORS):
            x = distances_in(strip, j, v)
            terms[v] = if_less(zero, x, vmax(nearest[v] / x, least), zero - zero)
        raise_panel(terms, <Py_ssize_t>lanes.order)
        for v in range(VECTORS):
            total[v] = total[v] + terms[v]
    for v in range(VECTORS):
        store(lanes.nearest + strip.query + v * LANES, nearest[v])
        store(lanes.total + strip.query + v * LANES, total[v])


cdef inline void raise_panel(vec* x, Py_ssize_t power) noexcept nogil:
    """x ** power by squaring, with the vectors side by side so that their latencies overlap."""
    cdef Py_ssize_t v
    cdef vec square[VECTORS]
    while not power & 1:
        power >>= 1
        for v in range(VECTORS):
            x[v] = x[v] * x[v]
    for v in range(VECTORS):
        square[v] = x[v]
    while power > 1:
        power >>= 1
        for v in range(VECTORS):
            square[v] = square[v] * square[v]
        if power & 1:
            for v in range(VECTORS):
                x[v] = x[v] * square[v]


cdef class CoreDistances(ExtremesJob):
    """Sets core_distances[row] for each row of each span.

    Distances up to `zero` are skipped, and a row that has no others gets 0.
    """

    cdef const Span* spans
    cdef double zero, dimension
    cdef double* out
    cdef readonly object core_distances

    def __init__(self, pairs, *, row_ids, spans, double zero, int dimension):
        require(dimension > 0, "a dimension above 0")
        self.spans = hold_spans(self, spans, len(row_ids))
        heights = spans["stop"] - spans["start"]
        sizes = spans["cluster_stop"] - spans["cluster_start"]
        self.set_up(pairs, row_ids, sizes.max())
        self.zero, self.dimension, self.core_distances = zero, dimension, np.zeros(self.rows.n)
        self.out = <double*>address_of(self.core_distances)
        self.cost = self.cost_of(heights, sizes) + 0.2 * float(heights @ sizes)
        carve_lanes(NULL, &self.scratch_bytes, heights.max())
        carve_lanes(NULL, &self.scratch_bytes, heights.max())

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Workspace space = self.sizes
        cdef size_t used = give_memory(&space, scratch)
        cdef Span span = self.spans[task]
        cdef RowList queries = self.between(span.start, span.stop)
        cdef RowList cluster = self.between(span.cluster_start, span.cluster_stop)
        cdef Py_ssize_t i
        cdef double mean, d = self.dimension
        cdef Densities lanes = Densities(NULL, NULL, d, self.zero, exp2(-<double>LEAST_TERM / d))
        lanes.nearest = carve_lanes(scratch, &used, queries.count)
        lanes.total = carve_lanes(scratch, &used, queries.count)
        fill(lanes.nearest, queries.count + PANEL, DBL_MAX)
        fill(lanes.total, queries.count + PANEL, 0)
        self.measure_pairs(&space, queries, cluster, add_densities, &lanes)
        for i in range(queries.count):
            mean = lanes.total[i] / (cluster.count - 1)
            self.out[queries.rows[i]] = lanes.nearest[i] * pow(mean, -1 / d) if mean else 0
