# A precomputed matrix of distances, square or condensed, of any real dtype, byte order and strides.

from libc.math cimport INFINITY, NAN, ldexp
from libc.stdint cimport (
    int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy

from clusterval._kernels.jobs cimport Job, require

ctypedef long double extended

ctypedef fused entry_type:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double
    extended


cdef struct Matrix:
    const char* data
    Py_ssize_t n, row_stride, stride, itemsize
    char kind
    bint condensed, swapped


cdef inline Matrix hold_matrix(Job job, values, Py_ssize_t n) except *:
    require(values.shape in ((n, n), (n * (n - 1) // 2,)), "a square or condensed matrix")
    job.held.append(values)
    return Matrix(
        <const char*><size_t>values.__array_interface__["data"][0], n,
        values.strides[0], values.strides[values.ndim - 1], values.itemsize,
        ord(values.dtype.kind), values.ndim == 1, not values.dtype.isnative,
    )


cdef inline void widen_entries(
    entry_type* _type, const char* x, Py_ssize_t count, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef entry_type value
    for i in range(count):
        memcpy(&value, x + i * sizeof(value), sizeof(value))  # It may not be aligned.
        out[i] = <double>value


cdef inline double half_entry(const char* x) noexcept nogil:
    cdef uint16_t bits
    memcpy(&bits, x, 2)
    cdef uint32_t moved = (bits & 0x7fff) << 13
    cdef float value
    memcpy(&value, &moved, 4)
    if moved >= 0x7c00 << 13:
        return INFINITY if moved == 0x7c00 << 13 else NAN
    return value * ldexp(1, 112) * (1 - 2 * (bits >> 15))


cdef void convert_entries(
    const Matrix* matrix, const char* x, Py_ssize_t count, double* out
) noexcept nogil:
    """Read adjacent entries in the machine's byte order."""
    cdef Py_ssize_t i, size = matrix.itemsize
    if matrix.kind == b"f":
        if size == 2:
            for i in range(count):
                out[i] = half_entry(x + 2 * i)
        elif size == 4:
            widen_entries(<float*>NULL, x, count, out)
        elif size == 8:
            widen_entries(<double*>NULL, x, count, out)
        else:
            widen_entries(<extended*>NULL, x, count, out)
    elif matrix.kind == b"i":
        if size == 1:
            widen_entries(<int8_t*>NULL, x, count, out)
        elif size == 2:
            widen_entries(<int16_t*>NULL, x, count, out)
        elif size == 4:
            widen_entries(<int32_t*>NULL, x, count, out)
        else:
            widen_entries(<int64_t*>NULL, x, count, out)
    elif size == 1:
        widen_entries(<uint8_t*>NULL, x, count, out)
    elif size == 2:
        widen_entries(<uint16_t*>NULL, x, count, out)
    elif size == 4:
        widen_entries(<uint32_t*>NULL, x, count, out)
    else:
        widen_entries(<uint64_t*>NULL, x, count, out)


cdef inline const char* line_of(const Matrix* matrix, int64_t row) noexcept nogil:
    """Where the row's column 0 is. In a condensed matrix, only later columns are really there."""
    if matrix.condensed:
        return matrix.data + (row * (2 * matrix.n - row - 3) // 2 - 1) * matrix.stride
    return matrix.data + row * matrix.row_stride


cdef inline void copy_entry(char* to, const char* entry, const Matrix* matrix) noexcept nogil:
    cdef Py_ssize_t byte, size = min(matrix.itemsize, 16)
    if size == 8 and not matrix.swapped:
        memcpy(to, entry, 8)
    elif size == 4 and not matrix.swapped:
        memcpy(to, entry, 4)
    else:
        for byte in range(size):
            to[byte] = entry[size - 1 - byte if matrix.swapped else byte]


cdef inline double read_entry(const Matrix* matrix, int64_t a, int64_t b) noexcept nogil:
    """The distance between two rows, from above the diagonal."""
    cdef const char* at = line_of(matrix, min(a, b)) + max(a, b) * matrix.stride
    cdef char packed[16]
    cdef double value
    if a == b:
        return 0
    if matrix.kind == b"f" and matrix.itemsize == 8 and not matrix.swapped:
        widen_entries(<double*>NULL, at, 1, &value)
    elif matrix.kind == b"f" and matrix.itemsize == 4 and not matrix.swapped:
        widen_entries(<float*>NULL, at, 1, &value)
    else:
        copy_entry(packed, at, matrix)
        convert_entries(matrix, packed, 1, &value)
    return value
