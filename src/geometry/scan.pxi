# The base of the kernels that reduce each query's distances to a list of targets.

from blocks cimport PAIRS_PER_ROW

cdef enum:
    # Queries in a task: enough to spread the cost of loading the targets.
    MIN_QUERIES = 256
    MAX_QUERIES = 4096


cdef class Scan(Job):
    """Shows every strip of `queries` x `target_rows` to `reduce`, in the order of the targets.

    A task takes some queries, and keeps `state_bytes` for each of their panels.
    """

    cdef Rows rows, target_source
    cdef Workspace sizes
    cdef const int64_t* queries
    cdef const int64_t* target_rows
    cdef Py_ssize_t n_queries, n_targets, height, state_bytes

    cdef set_up(
        self, points, queries, target_points, target_rows, weights, form, double p,
        Py_ssize_t state_bytes,
    ):
        self.rows = hold_rows(self, points, None)
        self.target_source = hold_rows(self, target_points, weights)
        self.queries, self.n_queries = <int64_t*>self.hold(queries, "int64"), len(queries)
        self.target_rows = <int64_t*>self.hold(target_rows, "int64")
        self.n_targets = len(target_rows)
        self.sizes = new_workspace(form, p, self.rows.d, self.n_targets)
        self.height = max(self.n_queries // (2 * MIN_PIECES), <Py_ssize_t>MIN_QUERIES)
        self.height = min(self.height, <Py_ssize_t>MAX_QUERIES) // PANEL * PANEL
        self.n_tasks = divide_up(self.n_queries, self.height)
        self.cost = pair_cost(&self.sizes) * self.n_queries * (self.n_targets + 2 * PAIRS_PER_ROW)
        self.state_bytes = state_bytes
        self.scratch_bytes = give_memory(&self.sizes, NULL) + self.height // PANEL * state_bytes

    cdef void begin(self, void* state, Py_ssize_t position, Py_ssize_t count) noexcept nogil:
        """Start on the panel of `count` queries from queries[position]."""

    cdef void reduce(
        self, void* state, const real* strip, const real* weights,
        Py_ssize_t first, Py_ssize_t count,
    ) noexcept nogil:
        """Take in the distances to `count` targets from target_rows[first]."""

    cdef void end(self, void* state, Py_ssize_t position, Py_ssize_t count) noexcept nogil:
        """Finish a panel, which has now met every target."""

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Workspace space = self.sizes
        cdef char* states = scratch + give_memory(&space, scratch)
        cdef char* state
        cdef Py_ssize_t start = task * self.height, stop = min(start + self.height, self.n_queries)
        cdef Py_ssize_t done = 0, loaded, position, count, first, length
        while done < self.n_targets:
            loaded = min(space.capacity, self.n_targets - done)
            load_targets(&space, &self.target_source, self.target_rows + done, loaded)
            for position from start <= position < stop by PANEL:
                if self.cancelled:
                    return
                state = states + (position - start) // PANEL * self.state_bytes
                count = load_panel(&space, &self.rows, self.queries + position, stop - position)
                if done == 0:
                    self.begin(state, position, count)
                for first from 0 <= first < loaded by STRIP:
                    length = min(loaded - first, <Py_ssize_t>STRIP)
                    measure_strip(&space, first, length, False)
                    self.reduce(
                        state, space.strip, space.target_weights + first, done + first, length
                    )
                if done + loaded == self.n_targets:
                    self.end(state, position, count)
            done += loaded
