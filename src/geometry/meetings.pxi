# The loop that shows every distance between two lists of rows to a reducer, a strip at a time.

from blocks cimport PAIRS_PER_ROW


cdef struct Listed:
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


cdef class Meetings(Job):
    """Holds a list of rows. A thread's own scratch follows its workspace."""

    cdef Rows rows
    cdef Rows target_source  # The same rows, unless a subclass changes it.
    cdef Workspace sizes
    cdef const int64_t* listed

    cdef set_up(self, points, listed, form, double p, Py_ssize_t most_targets):
        self.rows = self.target_source = hold_rows(self, points, None)
        self.listed = <int64_t*>self.hold(listed, "int64")
        self.sizes = new_workspace(form, p, self.rows.d, most_targets)
        self.scratch_bytes = give_memory(&self.sizes, NULL)

    cdef double cost_of(self, queries, targets):
        """Of meetings between lists of these lengths."""
        pairs = (queries + float(PAIRS_PER_ROW)) * (targets + PAIRS_PER_ROW)
        return pair_cost(&self.sizes) * pairs.sum()

    cdef inline Listed between(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        return Listed(self.listed + start, stop - start)

    cdef void meet(
        self, Workspace* space, Listed queries, Listed targets, Reducer reduce, void* state
    ) noexcept nogil:
        """Show every strip to `reduce`. Each query sees the targets in their order."""
        cdef Py_ssize_t done = 0, loaded, query, first, count
        cdef const real* weights
        while done < targets.count and queries.count:
            loaded = targets.count - done
            loaded = divide_up(loaded, divide_up(loaded, space.capacity))
            load_targets(space, &self.target_source, targets.rows + done, loaded)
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
