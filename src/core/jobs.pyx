"""The base of every kernel, and the only OpenMP region in the library.

A job is a list of tasks. How the work is cut into tasks depends on the input alone, and no two
tasks add into the same float, so neither the thread count nor the schedule changes a bit.

Threads take tasks from one counter. So it makes no difference whether they are a team of OpenMP's
or plain threads that each call `execute`.
"""

from mmap import mmap

import numpy as np

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cython.parallel cimport parallel, threadid


cdef extern from *:
    """
    #ifdef _OPENMP
    #include <omp.h>
    /* LLVM's and Intel's runtimes define this, and take over the calls meant for GNU's if they
     * were loaded first, as by PyTorch. They can hang in a forked child, so they are not used. */
    extern void __kmpc_fork_call(void) __attribute__((weak));
    #define OPENMP_VERSION (__kmpc_fork_call ? 0 : _OPENMP)
    #else
    #define OPENMP_VERSION 0
    #define omp_get_max_threads() 1
    #endif
    #define take_number(counter) __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED)
    """
    const int OPENMP_VERSION
    int omp_get_max_threads()
    Py_ssize_t take_number(Py_ssize_t* counter) noexcept nogil

cdef enum:
    # Scratch starts on a boundary that suits any vector and shares no cache line.
    ALIGNMENT = 128
    # A thread's usual stack, and a little for its guard page and its local variables.
    THREAD_BYTES = 9 << 20

# Parsing a type's name would be most of the cost of holding an array.
cdef dict DTYPES = {name: np.dtype(name) for name in ("float64", "int64", "int32", "uint8")}


def openmp_version():
    """The year and month of the OpenMP standard in use, or 0 where jobs run on plain threads."""
    return OPENMP_VERSION


def openmp_thread_limit():
    """The calling thread's limit, as OMP_NUM_THREADS or threadpoolctl set it."""
    return omp_get_max_threads()


def check_room_for_threads(Py_ssize_t count):
    """Raise MemoryError if new threads would not fit. OpenMP itself would end the process."""
    try:
        mmap(-1, count * THREAD_BYTES).close()
    except OSError:
        raise MemoryError("cannot allocate the stacks of new threads; lower n_jobs") from None


cdef Py_buffer view_of(object array) except *:
    """The address and size of a C-contiguous array, which the caller must keep alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    PyBuffer_Release(&view)
    return view


cdef class Job:
    """Subclasses set `n_tasks`, `cost` and `scratch_bytes`, and override `work`."""

    def __cinit__(self):
        self.held = []

    cdef void* hold(self, array, dtype, Py_ssize_t least_size=0, int flags=0) except? NULL:
        """Check an argument, keep it alive as long as the job, and return its data.

        It must be a C-contiguous array of that dtype, with at least `least_size` elements. An
        input that is not aligned, as Dask may deliver, is read from a copy.
        """
        if array is None and flags & OPTIONAL:
            return NULL
        if array is None or array.dtype != DTYPES.get(dtype, dtype):
            raise TypeError(f"a kernel expected {dtype} and got {getattr(array, 'dtype', None)}")
        cdef Py_buffer view = view_of(array)
        if view.len < least_size * view.itemsize:
            raise ValueError(f"a kernel expected {least_size:,} elements and got {array.size:,}")
        cdef bint is_aligned = <size_t>view.buf % min(view.itemsize, 8) == 0
        if flags & OUTPUT:
            require(is_aligned and not view.readonly, "a writable, aligned output")
        elif not is_aligned:
            return self.hold(array.copy(), dtype)
        self.held.append(array)
        return view.buf

    cdef void* allocate(self, size_t n_bytes) except? NULL:
        """Memory that lasts as long as the job. It is not cleared."""
        return self.hold(np.empty(n_bytes, "uint8"), "uint8")

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        """Do one task. `scratch` is zero at first, then as the thread's last task left it."""

    def rewind(self):
        """Mark every task as still to do. Some jobs are run several times."""
        self.n_started = 0

    def execute(self, int team_size):
        """Do tasks until none is left, without the GIL. Several threads may call this at once.

        A `team_size` over 1 adds threads of OpenMP's to the caller, in a build that has it.
        """
        cdef size_t stride = (self.scratch_bytes // ALIGNMENT + 1) * ALIGNMENT
        cdef char* scratch = NULL
        if self.scratch_bytes:  # numpy asks for huge pages, which are quicker to touch at first.
            memory = np.zeros(team_size * stride + ALIGNMENT, "uint8")
            scratch = <char*>view_of(memory).buf
            scratch += ALIGNMENT - <size_t>scratch % ALIGNMENT
        if team_size == 1:
            with nogil:
                take_tasks(self, scratch)
        else:
            check_room_for_threads(team_size - 1)
            with nogil, parallel(num_threads=team_size):
                take_tasks(self, <char*>(<size_t>scratch + threadid() * stride))

    def cancel(self):
        """Skip the tasks that have not started. Long tasks may watch `cancelled` too."""
        self.cancelled = True

    @property
    def fraction_done(self):
        return min(max(self.n_started - 1, 0) / <double>max(self.n_tasks, 1), 1.0)


cdef void take_tasks(Job job, char* scratch) noexcept nogil:
    cdef Py_ssize_t task = take_number(&job.n_started)
    while task < job.n_tasks and not job.cancelled:
        job.work(task, scratch)
        task = take_number(&job.n_started)
