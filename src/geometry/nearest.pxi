# Each query's nearest cluster, from one scan of whole clusters or of their centroids.

from blocks cimport keep_nearer


cdef struct NearestLanes:
    double total[PANEL]
    double own[PANEL]
    double nearest[PANEL]
    int64_t neighbor[PANEL]
    int64_t code[PANEL]
    int64_t cluster  # The one being totalled, counted from the job's first.
    int64_t first_target  # Of those that the panel meets.


cdef class Nearest(Scan):
    """Updates each query's nearest other cluster from a run of whole clusters.

    Cluster `first_cluster + c` has targets up to `stops[c]`. Its mean distance is their total
    over `counts[c]`, plus `extras[c]` if given. A query's mean to its own cluster goes to `own`.
    """

    cdef const int32_t* codes
    cdef const int64_t* stops
    cdef const double* counts
    cdef const double* extras
    cdef int64_t first_cluster
    cdef double tie
    cdef double* own
    cdef double* nearest
    cdef int64_t* neighbor

    def __init__(
        self, points, queries, codes, target_points, target_rows, weights, form, double p,
        int64_t first_cluster, stops, counts, extras, found,
    ):
        self.set_up_scan(
            points, queries, target_points, target_rows, weights, form, p, sizeof(NearestLanes)
        )
        self.codes = <int32_t*>self.hold(codes, "int32")
        self.stops = <int64_t*>self.hold(stops, "int64")
        self.counts = <double*>self.hold(counts, "float64")
        self.extras = <double*>self.hold(extras, "float64")
        self.first_cluster = first_cluster
        self.tie = found.tie
        self.own = <double*>self.hold(found.own, "float64")
        self.nearest = <double*>self.hold(found.nearest, "float64")
        self.neighbor = <int64_t*>self.hold(found.neighbor, "int64")

    cdef void begin(self, void* state, Py_ssize_t position, Py_ssize_t count) noexcept nogil:
        cdef NearestLanes* lanes = <NearestLanes*>state
        cdef Py_ssize_t i, row
        lanes.cluster = lanes.first_target = 0
        for i in range(PANEL):
            row = self.listed[position + min(i, count - 1)]
            lanes.total[i], lanes.own[i], lanes.code[i] = 0, self.own[row], self.codes[row]
            lanes.nearest[i], lanes.neighbor[i] = self.nearest[row], self.neighbor[row]

    cdef void reduce(self, void* state, Strip strip) noexcept nogil:
        cdef NearestLanes* lanes = <NearestLanes*>state
        cdef Py_ssize_t stop, j = 0, first = lanes.first_target + strip.target
        while j < strip.count:
            stop = min(self.stops[lanes.cluster] - first, strip.count)
            add_to_lanes(strip.distances + j * PANEL, strip.weights + j, stop - j, lanes.total)
            j = stop
            if first + j == self.stops[lanes.cluster]:
                close_cluster(
                    lanes,
                    self.first_cluster + lanes.cluster,
                    1 / self.counts[lanes.cluster],
                    self.extras[lanes.cluster] if self.extras else 0,
                    self.tie,
                )
                lanes.cluster += 1

    cdef void end(self, void* state, Py_ssize_t position, Py_ssize_t count) noexcept nogil:
        cdef NearestLanes* lanes = <NearestLanes*>state
        cdef Py_ssize_t i, row
        for i in range(count):
            row = self.listed[position + i]
            self.own[row] = lanes.own[i]
            self.nearest[row], self.neighbor[row] = lanes.nearest[i], lanes.neighbor[i]


cdef inline void close_cluster(
    NearestLanes* lanes, int64_t cluster, double inverse_count, double extra, double tie
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double mean, own
    for i in range(PANEL):
        mean, own = lanes.total[i] * inverse_count + extra, lanes.own[i]
        lanes.total[i] = 0
        lanes.own[i] = mean if lanes.code[i] == cluster else own
        mean = INFINITY if lanes.code[i] == cluster else mean
        keep_nearer(mean, cluster, tie, &lanes.nearest[i], &lanes.neighbor[i])
