# The loop that shows every distance between two lists of rows to a reducer, a strip at a time.

from silhouette.blocks cimport PAIRS_PER_ROW


cdef struct RowList:
    const int64_t* rows
    Py_ssize_t count


cdef struct Strip:
    const real* distances  # Indexed by target, then lane.
    const real* weights  # Of its targets.
    Py_ssize_t query  # The place of its first lane in the list of queries.
    Py_ssize_t target  # The place of its first target in the list of targets.
    Py_ssize_t count  # Of targets.


ctypedef void (*Reducer)(void* state, Strip strip) noexcept nogil


cdef inline vec distances_in(Strip strip, Py_ssize_t j, Py_ssize_t v) noexcept nogil:
    return load(strip.distances + j * PANEL + v * LANES)


cdef inline double least_lane(vec x) noexcept nogil:
    cdef Py_ssize_t lane
    cdef real lanes[LANES]
    store(lanes, x)
    for lane in range(1, LANES):
        lanes[0] = min(lanes[0], lanes[lane])
    return lanes[0]


cdef inline void fill(double* values, Py_ssize_t count, double value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        values[i] = value


cdef inline double* carve_lanes(char* scratch, size_t* used, Py_ssize_t count) noexcept nogil:
    """Room for `count` values, and for the spare lanes of their last panel."""
    return <double*>carve(scratch, used, (count + PANEL) * sizeof(double))


cdef class PairJob(Job):
    """The base of the jobs that measure an `arguments.Pairs`, with queries from `row_ids`.

    A thread's scratch starts with its workspace; subclasses add to `scratch_bytes` for the rest.
    """

    cdef Rows rows, target_rows
    cdef Workspace sizes
    cdef const int64_t* row_ids
    cdef readonly object undefined  # Always None: only the general kernel has undefined distances.

    cdef set_up(self, pairs, row_ids, Py_ssize_t most_targets):
        self.rows = hold_rows(
            self, pairs.queries, pairs.weights if pairs.targets is pairs.queries else None
        )
        self.target_rows = hold_rows(self, pairs.targets, pairs.weights)
        self.row_ids = <int64_t*>self.hold(row_ids, "int64")
        self.sizes = new_workspace(pairs, most_targets)
        self.sizes.lifts = <double*>self.hold(pairs.lifts, "float64", self.target_rows.n, OPTIONAL)
        self.scratch_bytes = give_memory(&self.sizes, NULL)
        n_parts = 2 if self.sizes.form == SQUARED_TO_CENTROID else 1
        require(self.target_rows.d == n_parts * self.rows.d, "targets as wide as the queries")

    cdef double cost_of(self, queries, targets):
        """The nanoseconds to measure lists of queries and targets with these arrays of lengths."""
        pairs = (queries + float(PAIRS_PER_ROW)) * (targets + PAIRS_PER_ROW)
        return pair_cost(&self.sizes) * pairs.sum()

    cdef inline RowList between(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        return RowList(self.row_ids + start, stop - start)

    cdef void measure_pairs(
        self, Workspace* space, RowList queries, RowList targets, Reducer reduce, void* state
    ) noexcept nogil:
        """Show every strip to `reduce`. Each query sees the targets in their order."""
        cdef Py_ssize_t done = 0, loaded, query, first, count
        cdef const real* weights
        while done < targets.count and queries.count:
            loaded = targets.count - done
            loaded = divide_up(loaded, divide_up(loaded, space.capacity))
            load_targets(space, &self.target_rows, targets.rows + done, loaded)
            for query from 0 <= query < queries.count by PANEL:
                if self.cancelled:
                    return
                load_panel(space, &self.rows, queries.rows + query, queries.count - query)
                for first from 0 <= first < loaded by STRIP:
                    count = min(loaded - first, <Py_ssize_t>STRIP)
                    measure_strip(space, first, count, False)
                    weights = space.target_weights + first
                    reduce(state, Strip(space.strip, weights, query, done + first, count))
            done += loaded
