"""Each feature's count, sum and sum of squares in each cluster, with NaN skipped.

Values are taken about a pivot, the first that the cluster has of the feature, so that nothing
cancels far from the origin. Each cell gets its values from one task, in the order of the rows.
"""

from libc.math cimport fabs

from clusterval._kernels.jobs cimport OUTPUT, divide_up

from clusterval._kernels import arguments

include "core/matrix.pxi"

cdef enum:
    # Values converted to float64 at a time.
    RUN = 256
    # Features in a task. In a row-major X they fill a cache line or two.
    STRIP = 16
    # The tasks that share out the clusters of a sparse X. Each reads every label.
    SPARSE_TASKS = 16


cdef struct FeatureSums:
    double count  # Of the values that are present.
    double missing
    double pivot
    double total  # Of each value less the pivot.
    double squares  # Of the same.
    double largest  # In magnitude.


cdef inline void add_value(FeatureSums* sums, double value) noexcept nogil:
    if value != value:
        sums.missing += 1
        return
    if sums.count == 0:
        sums.pivot = value
    cdef double offset = value - sums.pivot
    sums.count += 1
    sums.total += offset
    sums.squares += offset * offset
    sums.largest = max(sums.largest, fabs(value))


cdef Matrix hold_vector(Job job, values, Py_ssize_t n) except *:
    """A 1-D array of any real dtype and stride."""
    require(values.shape == (n,) and values.dtype.kind in "biuf", "a vector of real numbers")
    job.held.append(values)
    return Matrix(
        <const char*><size_t>values.__array_interface__["data"][0], n, 0, values.strides[0],
        values.itemsize, ord(values.dtype.kind), False, not values.dtype.isnative,
    )


cdef void read_run(
    const Matrix* vector, Py_ssize_t start, Py_ssize_t count, double* out
) noexcept nogil:
    cdef const char* at = vector.data + start * vector.stride
    cdef char packed[16 * RUN]
    cdef Py_ssize_t i
    if vector.stride != vector.itemsize or vector.swapped:
        for i in range(count):
            copy_entry(packed + i * vector.itemsize, at + i * vector.stride, vector)
        at = packed
    convert_entries(vector, at, count, out)


cdef class SumFeatures(Job):
    """Adds each value, times its feature's unit, to out[cluster, feature]."""

    cdef Py_ssize_t n, d
    cdef const int32_t* codes
    cdef const double* units
    cdef FeatureSums* out

    cdef set_up(self, codes, units, out):
        self.n, self.d = len(codes), len(units)
        self.codes = <int32_t*>self.hold(codes, "int32")
        self.units = <double*>self.hold(units, "float64")
        self.out = <FeatureSums*>self.hold(out, arguments.FEATURE_SUMS, len(out) * self.d, OUTPUT)


cdef class SumColumns(SumFeatures):
    """For a list of columns, which may be views of one matrix."""

    cdef Matrix* columns

    def __init__(self, columns, *, codes, units, out):
        self.set_up(codes, units, out)
        require(len(columns) == self.d, "a unit for each column")
        self.columns = <Matrix*>self.allocate(self.d * sizeof(Matrix))
        for f, column in enumerate(columns):
            self.columns[f] = hold_vector(self, column, self.n)
        self.n_tasks, self.cost = divide_up(self.d, STRIP), 3.0 * self.n * self.d

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t f, i, count, start = 0, d = self.d
        cdef const int32_t* codes
        cdef double values[RUN]
        while start < self.n and not self.cancelled:
            count, codes = min(RUN, self.n - start), self.codes + start
            for f in range(task * d // self.n_tasks, (task + 1) * d // self.n_tasks):
                read_run(&self.columns[f], start, count, values)
                for i in range(count):
                    if codes[i] >= 0:
                        add_value(self.out + codes[i] * d + f, values[i] * self.units[f])
            start += count


cdef class SumSparse(SumFeatures):
    """For the stored values of a CSR matrix."""

    cdef const int64_t* starts
    cdef Matrix features, values

    def __init__(self, matrix, *, codes, units, out):
        self.set_up(codes, units, out)
        require(matrix.shape == (self.n, self.d), "a label for each row and a unit for each column")
        self.starts = <int64_t*>self.hold(matrix.indptr.astype("int64"), "int64", self.n + 1)
        self.features = hold_vector(self, matrix.indices, matrix.nnz)
        self.values = hold_vector(self, matrix.data, matrix.nnz)
        self.n_tasks, self.cost = min(len(out), SPARSE_TASKS), 5.0 * matrix.nnz + 20.0 * self.n

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t row
        for row in range(self.n):
            if self.codes[row] >= 0 and self.codes[row] % SPARSE_TASKS == task:
                if self.cancelled:
                    return
                self.add_row(row, self.out + self.codes[row] * self.d)

    cdef void add_row(self, Py_ssize_t row, FeatureSums* line) noexcept nogil:
        cdef Py_ssize_t f, i, count, start = self.starts[row]
        cdef double features[RUN]
        cdef double values[RUN]
        while start < self.starts[row + 1]:
            count = min(RUN, self.starts[row + 1] - start)
            read_run(&self.features, start, count, features)
            read_run(&self.values, start, count, values)
            for i in range(count):
                f = <Py_ssize_t>features[i]
                add_value(line + f, values[i] * self.units[f])
            start += count
