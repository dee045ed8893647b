# Each row's mean distances so far, and the one rule by which its nearest cluster changes.

from libc.stdint cimport int64_t

from clusterval._kernels.jobs cimport OUTPUT, Job


cdef struct Means:
    # See `arguments.MeanArrays`.
    double* own
    double* nearest
    int64_t* neighbor
    double tie


cdef inline Means hold_means(Job job, object means, Py_ssize_t n) except *:
    return Means(
        <double*>job.hold(means.own, "float64", n, OUTPUT),
        <double*>job.hold(means.nearest, "float64", n, OUTPUT),
        <int64_t*>job.hold(means.neighbor, "int64", n, OUTPUT),
        means.tie,
    )


cdef inline void offer(Means means, Py_ssize_t row, int64_t cluster, double mean) noexcept nogil:
    keep_nearer(mean, cluster, means.tie, means.nearest + row, means.neighbor + row)


cdef inline void keep_nearer(
    double mean, int64_t cluster, double tie, double* nearest, int64_t* neighbor
) noexcept nogil:
    """Means within a factor 1 + tie of each other are equal, and the first cluster wins."""
    cdef double best = nearest[0]
    cdef int64_t holder = neighbor[0]
    cdef int64_t on_a_tie = cluster if cluster < holder else holder
    holder = holder if best * (1 + tie) < mean else on_a_tie
    neighbor[0] = cluster if mean * (1 + tie) < best else holder
    nearest[0] = mean if mean < best else best
