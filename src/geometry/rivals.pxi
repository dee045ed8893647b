# Each cluster's rival, for Davies-Bouldin: the one with most scatter for its distance.

from libc.float cimport DBL_MAX


cdef struct RivalLanes:
    double scatter[PANEL]
    double worst[PANEL]
    int64_t rival[PANEL]
    int64_t position


cdef class Rivals(Scan):
    """Finds for each i the j that maximises (scatter[i] + scatter[j]) / |c[i] - c[j]|."""

    cdef const double* scatters
    cdef int64_t* out
    cdef readonly object found

    def __init__(self, centroids, scatters):
        clusters = np.arange(len(scatters), dtype="int64")
        self.set_up_scan(
            centroids, clusters, centroids, clusters, None, "euclidean", 0, sizeof(RivalLanes)
        )
        self.scatters = <double*>self.hold(scatters, "float64")
        self.found = np.empty_like(clusters)
        self.out = <int64_t*>self.hold(self.found, "int64")

    cdef void begin(self, void* state, Py_ssize_t position, Py_ssize_t count) noexcept nogil:
        cdef RivalLanes* lanes = <RivalLanes*>state
        cdef Py_ssize_t i
        lanes.position = position
        for i in range(PANEL):
            lanes.scatter[i], lanes.worst[i] = self.scatters[position + min(i, count - 1)], -1

    cdef void reduce(self, void* state, Strip strip) noexcept nogil:
        cdef RivalLanes* lanes = <RivalLanes*>state
        cdef int64_t i, j, rival, position = lanes.position, first = strip.target
        cdef double scatter, both, gap, ratio, worst, at_no_gap
        for j in range(first, first + strip.count):
            scatter = self.scatters[j]
            for i in range(PANEL):
                both, gap = lanes.scatter[i] + scatter, strip.distances[(j - first) * PANEL + i]
                worst, rival = lanes.worst[i], lanes.rival[i]
                ratio = both / gap
                at_no_gap = DBL_MAX if both > 0 else INFINITY  # 0/0 outranks every other pair.
                ratio = ratio if gap > 0 else at_no_gap
                ratio = -1 if position + i == j else ratio
                lanes.rival[i] = j if ratio > worst else rival
                lanes.worst[i] = ratio if ratio > worst else worst

    cdef void end(self, void* state, Py_ssize_t position, Py_ssize_t count) noexcept nogil:
        memcpy(self.out + position, (<RivalLanes*>state).rival, count * sizeof(int64_t))
