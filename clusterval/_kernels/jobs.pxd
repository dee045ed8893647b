# Cython finds this file by its module name, so it lies here and not beside src/jobs.pyx.

cdef class Job:
    cdef readonly Py_ssize_t n_tasks
    cdef readonly double cost  # Roughly, nanoseconds on one core.
    cdef size_t scratch_bytes  # Per thread.
    cdef list held
    cdef bint cancelled
    cdef Py_ssize_t n_started

    cdef void* hold(self, object array, str dtype) except? NULL
    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil
