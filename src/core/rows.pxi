# The rows of X. No other file knows how they are stored: kernels read them through the functions
# here, which convert, scale or normalise the values on the way, so that X need not be copied.
#
# Either each row's values lie side by side, or every feature is a `Line` with a type and a stride
# of its own. A pass in row order should go through `read_block`, which streams both layouts.

import numpy as np

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from clusterval._kernels import arguments

from clusterval._kernels.jobs cimport *
from core.simd cimport *

cdef enum:
    # Bytes of two rows that are compared at once, to pass quickly over equal features.
    EQUAL_RUN = 256
    # The most rows and values in a block. Longer runs of each column stream better from memory,
    # but the block should stay in the second-level cache.
    BLOCK_ROWS = 512
    BLOCK_VALUES = 1 << 16
    # Values taken from one column before the next has its turn.
    TURNED_ROWS = 32


cdef enum Kind:  # In the order of `arguments.STORED_TYPES`.
    FLOAT64, FLOAT32, FLOAT16, BOOL, INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, UINT64


cdef struct Line:
    # A value for each row.
    const char* data
    Py_ssize_t stride, size  # Bytes from one row's value to the next's, and in a value.
    Kind kind


cdef struct Normalizer:
    # A row's values become ((x * unit - first) - mean) * inverse_norm.
    double unit
    double first
    double mean
    double inverse_norm


cdef struct Rows:
    Py_ssize_t n, d
    Line first  # The first feature. The others follow it in each row, unless there are `columns`.
    const Line* columns  # One for each feature, or NULL.
    double scale  # A power of two.
    const Normalizer* normalizers  # One a row, in place of `scale`; or NULL.
    const double* weights  # Or NULL.


ctypedef fused stored:
    double
    float
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t


cdef struct Extremes:
    # Without their signs, floats order as their bits do, and NaN comes after infinity.
    uint64_t largest
    uint64_t least  # Less 1, so that zero wraps around.


cdef Line hold_line(Job job, object array, Py_ssize_t n) except *:
    """A column of n values, or the first column of a matrix."""
    require(len(array) == n and arguments.is_readable(array), "aligned columns of one length")
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef Line line = Line(
        <char*>view.buf, view.strides[0], view.itemsize, arguments.STORED_TYPES[array.dtype]
    )
    PyBuffer_Release(&view)
    job.held.append(array)
    return line


cdef Rows hold_rows(Job job, object source, object weights) except *:
    """From an `arguments.Rows`, and a weight for each row or None."""
    cdef Rows rows
    cdef Line* columns = NULL
    cdef Py_ssize_t f, step
    values = source.stored
    rows.n, rows.d = source.shape
    if isinstance(values, np.ndarray) and not values.flags.aligned:  # As Dask may deliver.
        values = values.copy()
    rows.first = hold_line(job, values[0] if isinstance(values, list) else values, rows.n)
    if isinstance(values, list):
        columns = <Line*>job.allocate(rows.d * sizeof(Line))
        for f in range(rows.d):
            columns[f] = hold_line(job, values[f], rows.n)
    elif rows.d > 1 and values.strides[1] != rows.first.size:
        columns, step = <Line*>job.allocate(rows.d * sizeof(Line)), values.strides[1]
        for f in range(rows.d):
            columns[f] = rows.first
            columns[f].data += f * step
    rows.columns = columns
    rows.scale = source.scale
    rows.normalizers = <Normalizer*>job.hold(
        source.normalizers, arguments.NORMALIZER, rows.n, OPTIONAL
    )
    rows.weights = <double*>job.hold(weights, "float64", rows.n, OPTIONAL)
    return rows


cdef inline double weight_of(const Rows* rows, int64_t row) noexcept nogil:
    return rows.weights[row] if rows.weights else 1


cdef inline const char* place_in(const Line* line, int64_t row) noexcept nogil:
    return line.data + row * line.stride


cdef inline bint is_plain(const Rows* rows) noexcept nogil:
    """Whether each row is float64 or float32 values, side by side."""
    return rows.columns == NULL and rows.first.kind <= FLOAT32


cdef inline bint is_single(const Rows* rows) noexcept nogil:
    """Whether plain rows are float32."""
    return rows.first.kind == FLOAT32


cdef inline Rows some_features(const Rows* rows, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    cdef Rows part = rows[0]
    part.d = count
    if rows.columns:
        part.columns += first
    else:
        part.first.data += first * part.first.size
    return part


cdef inline void prefetch_features(
    const Rows* rows, int64_t row, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t at, size = rows.first.size
    if rows.columns:
        return
    cdef const char* start = place_in(&rows.first, row) + first * size
    for at in range(0, count * size, 64):
        prefetch(start + at)
    prefetch(start + count * size - 1)


cdef inline void prefetch_row(const Rows* rows, int64_t row) noexcept nogil:
    """Ask for the start of a row; the hardware follows from there."""
    prefetch_features(rows, row, 0, min(rows.d, 32))


cdef inline void widen(const stored* x, Py_ssize_t count, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = <double>x[i]


cdef inline float from_half(uint32_t half) noexcept nogil:
    cdef uint32_t magnitude = half & 0x7FFFU, bits = (magnitude << 13) + (112U << 23)
    cdef float value, subnormal = <float><int32_t>magnitude * <float>(1.0 / (1 << 24))
    bits |= (255U << 23) * <uint32_t>(magnitude >= 0x7C00U)  # Infinity and NaN.
    memcpy(&value, &bits, 4)
    value = subnormal if magnitude < 0x400U else value
    return -value if half >> 15 else value


cdef inline void decode(Kind kind, const void* x, Py_ssize_t count, double* out) noexcept nogil:
    """Turn values that lie side by side into float64."""
    cdef Py_ssize_t i
    if kind == FLOAT64:
        widen(<const double*>x, count, out)
    elif kind == FLOAT32:
        widen(<const float*>x, count, out)
    elif kind == FLOAT16:
        for i in range(count):
            out[i] = from_half((<const uint16_t*>x)[i])
    elif kind == BOOL:
        for i in range(count):
            out[i] = min((<const uint8_t*>x)[i], <uint8_t>1)
    elif kind == INT8:
        widen(<const int8_t*>x, count, out)
    elif kind == UINT8:
        widen(<const uint8_t*>x, count, out)
    elif kind == INT16:
        widen(<const int16_t*>x, count, out)
    elif kind == UINT16:
        widen(<const uint16_t*>x, count, out)
    elif kind == INT32:
        widen(<const int32_t*>x, count, out)
    elif kind == UINT32:
        widen(<const uint32_t*>x, count, out)
    elif kind == INT64:
        widen(<const int64_t*>x, count, out)
    else:
        widen(<const uint64_t*>x, count, out)


cdef inline double value_in(const Line* line, int64_t row) noexcept nogil:
    cdef const char* at = place_in(line, row)
    cdef double value
    if line.kind <= FLOAT32:  # Tested first, to spare the commonest types a jump.
        return (<const double*>at)[0] if line.kind == FLOAT64 else (<const float*>at)[0]
    decode(line.kind, at, 1, &value)
    return value


cdef void decode_line(const Line* line, int64_t row, Py_ssize_t count, double* out) noexcept nogil:
    """The values of `count` rows, from this one on."""
    cdef Py_ssize_t i
    if line.stride == line.size:
        decode(line.kind, place_in(line, row), count, out)
    else:
        for i in range(count):
            out[i] = value_in(line, row + i)


cdef void decode_features(
    const Rows* rows, int64_t row, Py_ssize_t first, Py_ssize_t count, double* out
) noexcept nogil:
    cdef Py_ssize_t f
    if rows.columns:
        for f in range(count):
            out[f] = value_in(rows.columns + first + f, row)
    else:
        decode(rows.first.kind, place_in(&rows.first, row) + first * rows.first.size, count, out)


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
    cdef const char* start = place_in(&rows.first, row)
    if not is_plain(rows):
        decode_features(rows, row, first, count, out)
        convert(rows, row, <const double*>out, count, out)
    elif is_single(rows):
        convert(rows, row, <const float*>start + first, count, out)
    else:
        convert(rows, row, <const double*>start + first, count, out)


cdef inline void read_row(const Rows* rows, int64_t row, double* out) noexcept nogil:
    read_features(rows, row, 0, rows.d, out)


cdef inline double read_value(const Rows* rows, int64_t row, Py_ssize_t feature) noexcept nogil:
    cdef double x
    read_features(rows, row, feature, 1, &x)
    return x


cdef inline Py_ssize_t block_height(const Rows* rows) noexcept nogil:
    """The most rows to ask of `read_block`. Very wide ones outgrow the cache, up to 16 times."""
    cdef Py_ssize_t d = max(rows.d, 1), fit = min(BLOCK_VALUES // d, <Py_ssize_t>BLOCK_ROWS)
    return max(fit, min(16 * BLOCK_VALUES // d, 32), 1)


cdef inline Py_ssize_t block_stride(const Rows* rows) noexcept nogil:
    """Values from one row of a block to the next.

    Columns are turned into whole vectors: an odd number, so that rows spread over the cache's sets.
    """
    return (divide_up(rows.d, LANES) | 1) * LANES if rows.columns else rows.d


cdef inline size_t block_bytes(const Rows* rows) noexcept nogil:
    cdef Py_ssize_t height = min(block_height(rows), rows.n)
    return 0 if is_plain(rows) else height * block_stride(rows) * sizeof(double)


cdef inline Rows read_block(
    const Rows* rows, Py_ssize_t start, Py_ssize_t stop, double* block
) noexcept nogil:
    """Plain rows, which keep their numbers, and of which only these may be read.

    Any that were not plain are written to `block`, which has `block_bytes`.
    """
    cdef Rows plain = rows[0]
    cdef Py_ssize_t f, row, stride = block_stride(rows)
    if is_plain(rows):
        return plain
    if rows.columns:
        for f from 0 <= f < rows.d by LANES:
            turn_columns(rows, f, start, stop - start, <real*>block + f, stride)
    elif rows.first.stride == rows.d * rows.first.size:
        decode_features(rows, start, 0, (stop - start) * rows.d, block)
    else:
        for row in range(start, stop):
            decode_features(rows, row, 0, rows.d, block + (row - start) * stride)
    plain.columns = NULL
    plain.first = Line(<char*>(<size_t>block - start * stride * 8), stride * 8, 8, FLOAT64)
    return plain


cdef inline void turn_columns(
    const Rows* rows, Py_ssize_t first, int64_t start, Py_ssize_t count,
    real* out, Py_ssize_t stride,
) noexcept nogil:
    """Write LANES features of `count` rows, a vector to a row. Those past the last are 0."""
    cdef double lines[LANES][TURNED_ROWS]
    cdef vec turned[LANES]
    cdef Py_ssize_t done, length, i, lane
    memset(lines, 0, sizeof(lines))
    for done from 0 <= done < count by TURNED_ROWS:
        length = min(count - done, <Py_ssize_t>TURNED_ROWS)
        for lane in range(min(rows.d - first, <Py_ssize_t>LANES)):
            prefetch_next_turn(rows, first + lane, start + done, length, count)
            decode_line(rows.columns + first + lane, start + done, length, lines[lane])
        for i from 0 <= i < length by LANES:
            load_transposed(lines[0] + i, TURNED_ROWS, turned)
            for lane in range(LANES):
                if i + lane < length:
                    store(out + (done + i + lane) * stride, turned[lane])


cdef inline void prefetch_next_turn(
    const Rows* rows, Py_ssize_t f, int64_t row, Py_ssize_t count, Py_ssize_t height
) noexcept nogil:
    """Ask for what follows these values of column f, since its run is too short to stream."""
    cdef bint is_last = f + LANES >= rows.d
    cdef const Line* line = rows.columns + (f % LANES if is_last else f + LANES)
    cdef size_t at, start = <size_t>line.data + (row + is_last * height) * line.stride
    for at in range(0, count * line.size, 64):
        prefetch(<char*>(start + at))


cdef inline double read_plain(const Rows* rows, int64_t row, Py_ssize_t f) noexcept nogil:
    """`read_value`, for a plain row."""
    cdef const char* at = place_in(&rows.first, row)
    cdef double x = (<const float*>at)[f] if is_single(rows) else (<const double*>at)[f]
    convert(rows, row, &x, 1, &x)
    return x


cdef inline vec read_lanes(const Rows* rows, int64_t row, Py_ssize_t f) noexcept nogil:
    """LANES features of a plain row, from f on, straight into a register."""
    cdef const char* at = place_in(&rows.first, row)
    cdef vec x = load_floats(<float*>at + f) if is_single(rows) else load_doubles(<double*>at + f)
    if not rows.normalizers:
        return x * splat(rows.scale)
    cdef Normalizer by = rows.normalizers[row]
    return ((x * splat(by.unit) - splat(by.first)) - splat(by.mean)) * splat(by.inverse_norm)


cdef inline Py_ssize_t equal_features(const Rows* rows, int64_t a, int64_t b) noexcept nogil:
    """How many of two rows' first features are sure to be equal."""
    cdef const char* x = place_in(&rows.first, a)
    cdef const char* y = place_in(&rows.first, b)
    cdef Py_ssize_t at, n_bytes = rows.d * rows.first.size
    if rows.columns:
        return 0
    for at from 0 <= at < n_bytes by EQUAL_RUN:
        if memcmp(x + at, y + at, min(n_bytes - at, <Py_ssize_t>EQUAL_RUN)):
            return 0 if rows.normalizers else at // rows.first.size
    return rows.d


cdef inline void find_magnitudes(
    const Rows* rows, Py_ssize_t start, Py_ssize_t stop, double* out
) noexcept nogil:
    """Write the largest stored magnitude in some rows, and their least other than 0 (else 0)."""
    cdef Py_ssize_t i
    cdef Line line = rows.first
    cdef Extremes found = Extremes(0, <uint64_t>-1)
    line.data, line.stride = place_in(&rows.first, start), line.size
    if rows.columns:
        for i in range(rows.d):
            add_extremes(rows.columns + i, start, stop - start, &found)
    elif rows.first.stride == rows.d * line.size:
        add_extremes(&line, 0, (stop - start) * rows.d, &found)
    else:
        for i in range(start, stop):
            line.data = place_in(&rows.first, i)
            add_extremes(&line, 0, rows.d, &found)
    found.least += 1
    memcpy(out, &found, sizeof(found))


cdef inline void add_extremes(
    const Line* line, int64_t start, Py_ssize_t count, Extremes* found
) noexcept nogil:
    cdef double decoded[BLOCK_ROWS]
    cdef const double* values
    cdef Py_ssize_t first, i, length
    cdef uint64_t magnitude, largest = found.largest, least = found.least
    for first from 0 <= first < count by BLOCK_ROWS:
        length = min(count - first, <Py_ssize_t>BLOCK_ROWS)
        values = <const double*>place_in(line, start + first)
        if line.kind != FLOAT64 or line.stride != 8:
            decode_line(line, start + first, length, decoded)
            values = decoded
        for i in range(length):
            memcpy(&magnitude, values + i, 8)
            magnitude &= <uint64_t>-1 >> 1
            largest, least = max(largest, magnitude), min(least, magnitude - <uint64_t>1)
    found[0] = Extremes(largest, least)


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
