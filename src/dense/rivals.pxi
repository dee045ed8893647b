# Each cluster's rival, for Davies-Bouldin: the one with most scatter for its distance.

from libc.float cimport DBL_MAX


cdef struct RivalLanes:
    double scatter[PANEL]
    double worst[PANEL]
    int64_t rival[PANEL]
    int64_t position


cdef class Rivals(Scan):
    """Sets rivals[i] to the j that maximises (scatters[i] + scatters[j]) / |c[i] - c[j]|."""

    cdef const double* scatters
    cdef int64_t* out
    cdef readonly object rivals

    def __init__(self, centroids, scatters):
        clusters = np.arange(centroids.shape[0], dtype="int64")
        pairs = arguments.Pairs(centroids, centroids, "euclidean")
        self.set_up_scan(pairs, clusters, clusters, sizeof(RivalLanes))
        self.scatters = <double*>self.hold(scatters, "float64", len(clusters))
        self.rivals = np.empty_like(clusters)
        self.out = <int64_t*>address_of(self.rivals)

    cdef void begin(self, void* state, Py_ssize_t position, Py_ssize_t count) noexcept nogil:
        cdef RivalLanes* lanes = <RivalLanes*>state
        cdef Py_ssize_t i
        lanes.position = position
        for i in range(PANEL):
            lanes.scatter[i], lanes.worst[i] = self.scatters[position + min(i, count - 1)], -1

    cdef void reduce(self, void* state, Strip strip) noexcept nogil:
        cdef RivalLanes* lanes = <RivalLanes*>state
        cdef int64_t i, j, rival, position = lanes.position, first = strip.target
        cdef double scatter, both, apart, ratio, worst, if_equal
        for j in range(first, first + strip.count):
            scatter = self.scatters[j]
            for i in range(PANEL):
                both, apart = lanes.scatter[i] + scatter, strip.distances[(j - first) * PANEL + i]
                worst, rival = lanes.worst[i], lanes.rival[i]
                ratio = both / apart
                if_equal = DBL_MAX if both > 0 else INFINITY  # 0/0 outranks every other pair.
                ratio = ratio if apart > 0 else if_equal
                ratio = -1 if position + i == j else ratio
                lanes.rival[i] = j if ratio > worst else rival
                lanes.worst[i] = ratio if ratio > worst else worst

    cdef void end(self, void* state, Py_ssize_t position, Py_ssize_t count) noexcept nogil:
        memcpy(self.out + position, (<RivalLanes*>state).rival, count * sizeof(int64_t))
