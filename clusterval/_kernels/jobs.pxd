# Cython finds this file by its module name, so it lies here and not beside src/core/jobs.pyx.

from libc.stdint cimport int64_t

cdef enum:  # Flags for `Job.hold`.
    OUTPUT = 1  # The kernel writes to the array.
    OPTIONAL = 2  # None is allowed, and gives NULL.


cdef struct Groups:
    # See `arguments.Groups`.
    const int64_t* rows
    const int64_t* starts
    Py_ssize_t k


cdef Py_buffer view_of(object array) except *


cdef class Job:
    cdef readonly Py_ssize_t n_tasks
    cdef readonly double cost  # Roughly, nanoseconds on one core.
    cdef size_t scratch_bytes  # Per thread.
    cdef list held
    cdef bint cancelled
    cdef Py_ssize_t n_started

    cdef void* hold(self, array, dtype, Py_ssize_t least_size=*, int flags=*) except? NULL
    cdef void* allocate(self, size_t n_bytes) except? NULL
    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil


cdef inline void* address_of(object array) except? NULL:
    """The data of an array that a job made itself, and keeps as an attribute."""
    return view_of(array).buf


cdef inline Groups hold_groups(Job job, object groups) except *:
    cdef const int64_t* starts = <int64_t*>job.hold(groups.starts, "int64", 1)
    cdef Py_ssize_t k = len(groups.starts) - 1
    return Groups(<int64_t*>job.hold(groups.rows, "int64", starts[k]), starts, k)


cdef inline int require(bint condition, str what) except -1:
    """Refuse arguments whose sizes do not fit together, which `hold` alone cannot see."""
    if not condition:
        raise ValueError(f"a kernel expected {what}")
    return 0


cdef inline Py_ssize_t divide_up(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (a + b - 1) // b
