# Each query's nearest cluster, from one scan of whole clusters or of their centroids.

cdef class Nearest(Scan):
    """Updates `means` at the rows `queries`, from their distances to every row of `clusters`."""

    cdef NearestSearch search

    def __init__(self, pairs, *, queries, codes, clusters, means):
        self.set_up_scan(pairs, queries, clusters.rows, sizeof(NearestLanes))
        self.search = hold_search(self, self.rows.n, codes, clusters, means)

    cdef void begin(self, void* state, Py_ssize_t position, Py_ssize_t count) noexcept nogil:
        load_lanes(<NearestLanes*>state, &self.search, self.row_ids + position, count)

    cdef void reduce(self, void* state, Strip strip) noexcept nogil:
        cdef NearestLanes* lanes = <NearestLanes*>state
        cdef Py_ssize_t stop, j = 0, first = lanes.first_target + strip.target
        while j < strip.count:
            stop = min(self.search.stops[lanes.cluster] - first, strip.count)
            add_to_lanes(strip.distances + j * PANEL, strip.weights + j, stop - j, lanes.total)
            j = stop
            if first + j == self.search.stops[lanes.cluster]:
                close_cluster(lanes, 1, lanes.total, &self.search)

    cdef void end(self, void* state, Py_ssize_t position, Py_ssize_t count) noexcept nogil:
        store_lanes(<NearestLanes*>state, self.search.means, self.row_ids + position, count)
