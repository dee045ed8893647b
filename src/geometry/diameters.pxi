# The largest distance inside a cluster, and the radii that bound it.

cdef enum:
    # Rows averaged for a centre. More gives slightly tighter bounds.
    CENTRE_SAMPLE = 1024


cdef struct Span:
    # Some of a cluster's rows, and all of them, as ranges of one list.
    int64_t start
    int64_t stop
    int64_t cluster_start
    int64_t cluster_stop


cdef void keep_largest(void* state, Strip strip) noexcept nogil:
    cdef Py_ssize_t j, v
    cdef vec largest[VECTORS]
    for v in range(VECTORS):
        largest[v] = load(<real*>state + v * LANES)
    for j in range(strip.count):
        for v in range(VECTORS):
            largest[v] = vmax(largest[v], distances_in(strip, j, v))
    for v in range(VECTORS):
        store(<real*>state + v * LANES, largest[v])


cdef class Farthest(Meetings):
    """For each span, the largest distance from its rows to those listed from it up to `ends`."""

    cdef const Span* spans
    cdef const int64_t* ends
    cdef double* out
    cdef readonly object found

    def __init__(self, points, form, double p, listed, spans, ends):
        self.set_up(points, listed, form, p, (ends - spans[:, 0]).max(initial=1))
        self.spans, self.n_tasks = <Span*>self.hold(spans, "int64"), len(spans)
        self.ends = <int64_t*>self.hold(ends, "int64")
        self.found = np.zeros(len(spans))
        self.out = <double*>self.hold(self.found, "float64")
        self.cost = self.cost_of(spans[:, 1] - spans[:, 0], ends - spans[:, 0])

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Workspace space = self.sizes
        cdef Span span = self.spans[task]
        cdef Listed queries = self.between(span.start, span.stop)
        cdef Py_ssize_t lane
        cdef double largest[PANEL]
        give_memory(&space, scratch)
        fill(largest, PANEL, 0)
        self.meet(&space, queries, self.between(span.start, self.ends[task]), keep_largest, largest)
        for lane in range(PANEL):
            self.out[task] = max(self.out[task], largest[lane])


cdef class Balls(Job):
    """Sets `radii[row]` to the row's distance from its group's centre, which is about its mean.

    Any centre gives true bounds, so a sample of the rows finds it. `centres` may be None.
    """

    cdef Rows rows
    cdef const int64_t* listed
    cdef const int64_t* starts
    cdef double* centres
    cdef double* radii

    def __init__(self, points, groups, radii, centres=None):
        self.rows = hold_rows(self, points, None)
        self.listed = <int64_t*>self.hold(groups.rows, "int64")
        self.starts, self.n_tasks = <int64_t*>self.hold(groups.starts, "int64"), len(groups.sizes)
        self.centres = <double*>self.hold(centres, "float64")
        self.radii = <double*>self.hold(radii, "float64")
        self.cost = len(groups.rows) * (4 + 0.5 * self.rows.d)
        self.scratch_bytes = 2 * self.rows.d * sizeof(double)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef const int64_t* listed = self.listed + self.starts[task]
        cdef Py_ssize_t i, f, d = self.rows.d, count = self.starts[task + 1] - self.starts[task]
        cdef Py_ssize_t n_sampled = min(count, <Py_ssize_t>CENTRE_SAMPLE)
        cdef double* x = <double*>scratch
        cdef double* centre = self.centres + task * d if self.centres else x + d
        read_row(&self.rows, listed[0], centre)
        for i in range(1, n_sampled):
            read_row(&self.rows, listed[i * count // n_sampled], x)
            for f in range(d):
                centre[f] += (x[f] - centre[f]) * (1.0 / (i + 1))
        for i in range(count):
            if self.cancelled:
                return
            prefetch_row(&self.rows, listed[min(i + AHEAD, count - 1)])
            read_row(&self.rows, listed[i], x)
            for f in range(d):
                x[f] -= centre[f]
            self.radii[listed[i]] = sqrt(dot(x, x, d))
