# The largest distance inside a cluster, and the radii that bound it.

cdef enum:
    # Rows averaged for a centre. More gives slightly tighter bounds.
    CENTRE_SAMPLE = 1024


cdef struct Span:
    # Some of a cluster's rows, and all of them, as ranges of one list of row ids.
    int64_t start
    int64_t stop
    int64_t cluster_start
    int64_t cluster_stop


cdef const Span* hold_spans(Job job, spans, Py_ssize_t n_row_ids) except? NULL:
    """Each span is a task."""
    cdef const Span* held = <Span*>job.hold(spans, arguments.SPAN)
    cdef Py_ssize_t i
    job.n_tasks = len(spans)
    for i in range(job.n_tasks):
        require(
            0 <= held[i].cluster_start <= held[i].start < held[i].stop <= n_row_ids
            and held[i].start < held[i].cluster_stop <= n_row_ids,
            "spans that are ranges of row_ids",
        )
    return held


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


cdef class Farthest(ExtremesJob):
    """For each span, the `largest` distance from its rows to those up to its `cluster_stop`.

    Rows before the span are not measured, since their own spans cover those pairs.
    """

    cdef const Span* spans
    cdef double* out
    cdef readonly object largest

    def __init__(self, pairs, *, row_ids, spans):
        self.spans = hold_spans(self, spans, len(row_ids))
        heights, widths = spans["stop"] - spans["start"], spans["cluster_stop"] - spans["start"]
        self.set_up(pairs, row_ids, widths.max(initial=1))
        self.largest, self.cost = np.zeros(len(spans)), self.cost_of(heights, widths)
        self.out = <double*>address_of(self.largest)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Workspace space = self.sizes
        cdef Span span = self.spans[task]
        cdef RowList queries = self.between(span.start, span.stop)
        cdef RowList targets = self.between(span.start, span.cluster_stop)
        cdef Py_ssize_t lane
        cdef double largest[PANEL]
        give_memory(&space, scratch)
        fill(largest, PANEL, 0)
        self.measure_pairs(&space, queries, targets, keep_largest, largest)
        for lane in range(PANEL):
            self.out[task] = max(self.out[task], largest[lane])


cdef class Balls(Job):
    """Sets `radii[row]` to the row's distance from its group's centre, which is about its mean.

    Any centre gives true bounds, so a sample of the rows finds it. If they are asked for, the
    `centres` are kept, in shape (groups, d).
    """

    cdef Rows rows
    cdef Groups groups
    cdef double* centre_list
    cdef double* radius_list
    cdef readonly object radii, centres

    def __init__(self, rows, groups, *, bint keep_centres=False):
        self.rows, self.groups = hold_rows(self, rows, None), hold_groups(self, groups)
        self.n_tasks, self.radii = self.groups.k, np.zeros(self.rows.n)
        self.radius_list = <double*>address_of(self.radii)
        if keep_centres:
            self.centres = np.zeros((self.n_tasks, self.rows.d))
            self.centre_list = <double*>address_of(self.centres)
        self.cost = len(groups.rows) * (4 + 0.5 * self.rows.d)
        self.scratch_bytes = 2 * self.rows.d * sizeof(double)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef const int64_t* row_ids = self.groups.rows + self.groups.starts[task]
        cdef Py_ssize_t count = self.groups.starts[task + 1] - self.groups.starts[task]
        cdef Py_ssize_t i, f, d = self.rows.d, n_sampled = min(count, <Py_ssize_t>CENTRE_SAMPLE)
        cdef double* x = <double*>scratch
        cdef double* centre = self.centre_list + task * d if self.centre_list else x + d
        read_row(&self.rows, row_ids[0], centre)
        for i in range(1, n_sampled):
            read_row(&self.rows, row_ids[i * count // n_sampled], x)
            for f in range(d):
                centre[f] += (x[f] - centre[f]) * (1.0 / (i + 1))
        for i in range(count):
            if self.cancelled:
                return
            prefetch_row(&self.rows, row_ids[min(i + AHEAD, count - 1)])
            read_row(&self.rows, row_ids[i], x)
            for f in range(d):
                x[f] -= centre[f]
            self.radius_list[row_ids[i]] = sqrt(dot(x, x, d))
