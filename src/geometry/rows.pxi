# Reading the rows of X. Every kernel sees them through `read_row`, so that scaling them, or
# normalising them for an angular distance, needs no copy.

from libc.stdint cimport int32_t, int64_t

from clusterval._kernels.jobs cimport Job
from geometry.simd cimport prefetch


cdef struct Normalizer:
    # A row's values become ((x * unit - first) - mean) * inverse_norm.
    double unit
    double first
    double mean
    double inverse_norm


cdef struct Rows:
    const char* data
    Py_ssize_t d
    Py_ssize_t stride  # In bytes.
    bint single
    double scale  # A power of two.
    const Normalizer* normalizers  # One a row, in place of `scale`; or NULL.
    const double* weights  # Or NULL.


ctypedef fused stored:
    float
    double


cdef Rows hold_rows(Job job, object points, object weights) except *:
    cdef Rows rows
    values = points.values
    rows.single = values.itemsize == 4
    rows.data = <char*>job.hold(values, "float32" if rows.single else "float64")
    rows.d = values.shape[1]
    rows.stride = rows.d * (4 if rows.single else 8)
    rows.scale = points.scale
    rows.normalizers = <Normalizer*>job.hold(points.normalizers, "float64")
    rows.weights = <double*>job.hold(weights, "float64")
    return rows


cdef inline double weight_of(const Rows* rows, int64_t row) noexcept nogil:
    return rows.weights[row] if rows.weights else 1


cdef inline void prefetch_features(
    const Rows* rows, int64_t row, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t at, size = 4 if rows.single else 8
    cdef const char* start = rows.data + row * rows.stride + first * size
    for at in range(0, count * size, 64):
        prefetch(start + at)
    prefetch(start + count * size - 1)


cdef inline void prefetch_row(const Rows* rows, int64_t row) noexcept nogil:
    """Ask for the start of a row; the hardware follows from there."""
    prefetch_features(rows, row, 0, min(rows.d, 32))


cdef inline void convert(
    const Rows* rows, int64_t row, const stored* x, Py_ssize_t count, double* out
) noexcept nogil:
    cdef Py_ssize_t f
    cdef double scale = rows.scale
    cdef Normalizer by
    if rows.normalizers:
        by = rows.normalizers[row]
        for f in range(count):
            out[f] = ((x[f] * by.unit - by.first) - by.mean) * by.inverse_norm
    else:
        for f in range(count):
            out[f] = x[f] * scale


cdef inline void read_features(
    const Rows* rows, int64_t row, Py_ssize_t first, Py_ssize_t count, double* out
) noexcept nogil:
    cdef const char* start = rows.data + row * rows.stride
    if rows.single:
        convert(rows, row, <const float*>start + first, count, out)
    else:
        convert(rows, row, <const double*>start + first, count, out)


cdef inline void read_row(const Rows* rows, int64_t row, double* out) noexcept nogil:
    read_features(rows, row, 0, rows.d, out)


cdef inline Py_ssize_t divide_up(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline void* carve(char* scratch, size_t* used, size_t n_bytes) noexcept nogil:
    """Take the next aligned piece of a thread's scratch. With NULL, only count its size."""
    cdef void* piece = <void*>(<size_t>scratch + used[0])
    used[0] += divide_up(n_bytes, 64) * 64
    return piece


cdef inline double dot(const double* a, const double* b, Py_ssize_t d) noexcept nogil:
    """Eight running sums, since the compiler may not reorder one to vectorise it."""
    cdef Py_ssize_t first, f, whole = d - d % 8
    cdef double sums[8]
    cdef double rest = 0
    for f in range(whole, d):
        rest += a[f] * b[f]
    if whole == 0:
        return rest
    for f in range(8):
        sums[f] = 0
    for first in range(0, whole, 8):
        for f in range(8):
            sums[f] += a[first + f] * b[first + f]
    for f in range(4):
        sums[f] += sums[f + 4]
    return rest + ((sums[0] + sums[2]) + (sums[1] + sums[3]))
