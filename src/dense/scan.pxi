# The base of the kernels that reduce each query's distances to one list of targets.

cdef enum:
    # Tasks wanted, so that threads finish together.
    SCAN_TASKS = 64
    # Queries in a task: enough to spread the cost of loading the targets.
    MIN_QUERIES = 256
    MAX_QUERIES = 4096


cdef struct Scanning:
    void* job
    char* states  # One for each panel of the task.


cdef class Scan(PairJob):
    """Shows every strip of the distances between `row_ids` and `targets` to `reduce`."""

    cdef RowList targets
    cdef Py_ssize_t n_queries, height, state_bytes

    cdef set_up_scan(self, pairs, queries, targets, Py_ssize_t state_bytes):
        """`begin`, `reduce` and `end` get `state_bytes` of memory for each panel of queries."""
        self.set_up(pairs, queries, len(targets))
        self.targets = RowList(<int64_t*>self.hold(targets, "int64"), len(targets))
        self.n_queries = len(queries)
        self.height = max(self.n_queries // SCAN_TASKS, <Py_ssize_t>MIN_QUERIES)
        self.height = min(self.height, <Py_ssize_t>MAX_QUERIES, divide_up(self.n_queries + 1, 2))
        self.height = divide_up(self.height, PANEL) * PANEL
        self.n_tasks = divide_up(self.n_queries, self.height)
        self.cost = self.n_queries * (self.targets.count + 2.0 * PAIRS_PER_ROW)
        self.cost *= pair_cost(&self.sizes)
        self.state_bytes = state_bytes
        self.scratch_bytes += self.height // PANEL * state_bytes

    cdef void begin(self, void* state, Py_ssize_t position, Py_ssize_t count) noexcept nogil:
        """Start on the panel of `count` queries from row_ids[position]."""

    cdef void reduce(self, void* state, Strip strip) noexcept nogil:
        """Take in a strip of that panel."""

    cdef void end(self, void* state, Py_ssize_t position, Py_ssize_t count) noexcept nogil:
        """Finish the panel, which has now met every target."""

    cdef inline void* state_of(self, char* states, Py_ssize_t query) noexcept nogil:
        return states + query // PANEL * self.state_bytes

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Workspace space = self.sizes
        cdef Scanning scanning = Scanning(<void*>self, scratch + give_memory(&space, scratch))
        cdef Py_ssize_t query, count, start = task * self.height
        cdef RowList queries = self.between(start, min(start + self.height, self.n_queries))
        for query from 0 <= query < queries.count by PANEL:
            count = min(queries.count - query, <Py_ssize_t>PANEL)
            self.begin(self.state_of(scanning.states, query), start + query, count)
        self.measure_pairs(&space, queries, self.targets, reduce_scan, &scanning)
        for query from 0 <= query < queries.count by PANEL:
            count = min(queries.count - query, <Py_ssize_t>PANEL)
            self.end(self.state_of(scanning.states, query), start + query, count)


cdef void reduce_scan(void* state, Strip strip) noexcept nogil:
    cdef Scanning* scanning = <Scanning*>state
    (<Scan>scanning.job).reduce((<Scan>scanning.job).state_of(scanning.states, strip.query), strip)
