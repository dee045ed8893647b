# The rows of X. No other file knows how they are stored: kernels read them through the functions
# here, which convert, scale or normalise the values on the way, so that X need not be copied.

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from clusterval._kernels import arguments

from clusterval._kernels.jobs cimport *
from core.simd cimport *

cdef enum:
    # Bytes of two rows that are compared at once, to pass quickly over equal features.
    EQUAL_RUN = 256


cdef struct Normalizer:
    # A row's values become ((x * unit - first) - mean) * inverse_norm.
    double unit
    double first
    double mean
    double inverse_norm


cdef struct Rows:
    const char* data
    Py_ssize_t n, d
    Py_ssize_t stride  # In bytes.
    bint single  # Whether the values are float32, or else float64.
    double scale  # A power of two.
    const Normalizer* normalizers  # One a row, in place of `scale`; or NULL.
    const double* weights  # Or NULL.


ctypedef fused stored:
    float
    double

ctypedef fused stored_bits:
    uint32_t
    uint64_t


cdef Rows hold_rows(Job job, object source, object weights) except *:
    """From an `arguments.Rows`, and a weight for each row or None."""
    cdef Rows rows
    values = source.values
    rows.n, rows.d = values.shape
    rows.single = values.itemsize == 4
    rows.data = <char*>job.hold(values, "float32" if rows.single else "float64")
    rows.stride = rows.d * (4 if rows.single else 8)
    rows.scale = source.scale
    rows.normalizers = <Normalizer*>job.hold(
        source.normalizers, arguments.NORMALIZER, rows.n, OPTIONAL
    )
    rows.weights = <double*>job.hold(weights, "float64", rows.n, OPTIONAL)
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


cdef inline double read_value(const Rows* rows, int64_t row, Py_ssize_t feature) noexcept nogil:
    cdef double x
    read_features(rows, row, feature, 1, &x)
    return x


cdef inline vec read_lanes(const Rows* rows, int64_t row, Py_ssize_t f) noexcept nogil:
    """LANES features from f on, straight into a register."""
    cdef const char* at = rows.data + row * rows.stride
    cdef vec x = load_floats(<float*>at + f) if rows.single else load_doubles(<double*>at + f)
    if not rows.normalizers:
        return x * splat(rows.scale)
    cdef Normalizer by = rows.normalizers[row]
    return ((x * splat(by.unit) - splat(by.first)) - splat(by.mean)) * splat(by.inverse_norm)


cdef inline Py_ssize_t equal_features(const Rows* rows, int64_t a, int64_t b) noexcept nogil:
    """How many of two rows' first features are sure to be equal."""
    cdef const char* x = rows.data + a * rows.stride
    cdef const char* y = rows.data + b * rows.stride
    cdef Py_ssize_t at
    for at from 0 <= at < rows.stride by EQUAL_RUN:
        if memcmp(x + at, y + at, min(rows.stride - at, <Py_ssize_t>EQUAL_RUN)):
            return 0 if rows.normalizers else at // (4 if rows.single else 8)
    return rows.d


cdef inline void find_magnitudes(
    const Rows* rows, Py_ssize_t start, Py_ssize_t stop, double* out
) noexcept nogil:
    """Write the largest stored magnitude in some rows, and their least other than 0 (else 0)."""
    cdef const char* at = rows.data + start * rows.stride
    cdef float singles[2]
    if rows.single:
        extreme_bits(<const uint32_t*>at, (stop - start) * rows.d, singles)
        out[0], out[1] = singles[0], singles[1]
    else:
        extreme_bits(<const uint64_t*>at, (stop - start) * rows.d, out)


cdef inline void extreme_bits(const stored_bits* x, Py_ssize_t count, void* out) noexcept nogil:
    """Without their signs, floats order as their bits do, and NaN comes after infinity."""
    cdef Py_ssize_t i
    cdef stored_bits ones = <stored_bits>-1, magnitude, largest = 0, least = ones
    for i in range(count):
        magnitude = x[i] & (ones >> 1)
        largest = max(largest, magnitude)
        least = min(least, <stored_bits>(magnitude - 1))  # Zero wraps around.
    least += 1
    memcpy(out, &largest, sizeof(largest))
    memcpy(<char*>out + sizeof(largest), &least, sizeof(least))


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
