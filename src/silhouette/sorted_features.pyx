"""Sums of Manhattan and Hamming distances to whole clusters, from sorted features and no pairs.

Walking up a sorted feature, the summed distance to a cluster's values so far grows by their count
times each step; walking down gives the rest. No term is negative, so nothing cancels. Each lane of
a vector follows one cluster, and each task adds a slice of the features to a table of its own.
Gower's distance has features of both kinds, each with a factor.

A sparse feature lists only what is not 0. The sum for a value of 0 goes to the table's last line,
which is added to every row at the end, and the rows with other values get the difference.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t

from clusterval._kernels.jobs cimport OPTIONAL, OUTPUT, Groups, Job, hold_groups, require
from core.simd cimport LANES, if_less, load, prefetch, splat, store, vabs, vec
from silhouette.means cimport Means, hold_means, offer

GROUP_WIDTH = LANES  # The most clusters in one table.

cdef enum:
    # How many entries ahead to prefetch a row's line of the table.
    AHEAD = 16


cdef struct Feature:
    const int64_t* rows
    const double* values  # Ascending.
    Py_ssize_t length
    const int32_t* codes
    const double* weights
    double factor  # Of its terms.


cdef struct Table:
    double* sums
    Py_ssize_t width  # The lanes that a line keeps: all of them, unless memory is short.


cdef inline vec share(const Feature* feature, Py_ssize_t i, vec clusters) noexcept nogil:
    """An entry's weight in the lane of its cluster, and 0 in the others."""
    cdef int64_t row = feature.rows[i]
    cdef vec weight = splat(feature.weights[row] if feature.weights else 1)
    return if_less(vabs(clusters - splat(feature.codes[row])), splat(0.5), weight, splat(0))


cdef inline double* line(Table table, int64_t row) noexcept nogil:
    return table.sums + row * table.width


cdef inline void add(Table table, int64_t row, vec sums) noexcept nogil:
    cdef double lanes[LANES]
    cdef Py_ssize_t i
    if table.width == LANES:
        store(line(table, row), load(line(table, row)) + sums)
    else:
        store(lanes, sums)
        for i in range(table.width):
            line(table, row)[i] += lanes[i]


cdef inline void prefetch_entry(const Feature* feature, Py_ssize_t i, Table table) noexcept nogil:
    prefetch(line(table, feature.rows[i]))
    prefetch(feature.codes + feature.rows[i])


cdef inline void walk(
    Job job, Feature feature, int step, vec clusters, vec zeros, vec of_zero, Table table
) noexcept nogil:
    cdef Py_ssize_t _done, i = 0 if step > 0 else feature.length - 1
    cdef vec passed = splat(0), sums = splat(0)
    cdef double value, last = feature.values[i]
    for _done in range(feature.length):
        if job.cancelled:
            return
        if _done + AHEAD < feature.length:
            prefetch_entry(&feature, i + step * AHEAD, table)
        value = feature.values[i]
        sums = sums + passed * splat(fabs(value - last) * feature.factor)
        passed = passed + share(&feature, i, clusters)
        add(table, feature.rows[i], sums + (zeros * splat(fabs(value)) - of_zero))
        last = value
        i += step


cdef inline void count_mismatches(
    Job job, Feature feature, vec clusters, vec others, Table table
) noexcept nogil:
    """Each entry gets `others`, less the weight of the entries that equal it."""
    cdef Py_ssize_t i, stop, start = 0
    cdef vec differing
    while start < feature.length and not job.cancelled:
        differing, stop = others, start
        while stop < feature.length and feature.values[stop] == feature.values[start]:
            differing = differing - share(&feature, stop, clusters)
            stop += 1
        for i in range(start, stop):
            prefetch_entry(&feature, min(i + AHEAD, feature.length - 1), table)
            add(table, feature.rows[i], differing * splat(feature.factor))
        start = stop


cdef class TableJob(Job):
    """The base of the jobs on an `arguments.FeatureTables`."""

    cdef double* tables
    cdef const int32_t* codes
    cdef const double* counts
    cdef Py_ssize_t n, k, first, n_groups, n_slices, width

    cdef set_up(self, tables):
        self.n_groups, self.n_slices, n_lines, self.width = tables.sums.shape
        require(self.width <= LANES, "tables no wider than a vector")
        self.n, self.k, self.first = n_lines - 1, len(tables.counts), tables.first_cluster
        self.tables = <double*>self.hold(tables.sums, "float64", 0, OUTPUT)
        self.codes = <int32_t*>self.hold(tables.codes, "int32", self.n)
        self.counts = <double*>self.hold(tables.counts, "float64", 1)

    cdef inline Table table(self, Py_ssize_t number) noexcept nogil:
        return Table(self.tables + number * (self.n + 1) * self.width, self.width)


cdef class AddFeatures(TableJob):
    """Adds some `arguments.SortedFeatures` to the tables."""

    cdef Groups features
    cdef const double* values
    cdef const double* weights
    cdef const double* factors
    cdef const uint8_t* is_category
    cdef bint hamming, sparse

    def __init__(self, tables, *, features, weights, bint hamming):
        self.set_up(tables)
        self.features = hold_groups(self, features)
        self.values = <double*>self.hold(features.values, "float64", features.rows.size)
        self.weights = <double*>self.hold(weights, "float64", self.n, OPTIONAL)
        cdef Py_ssize_t d = self.features.k
        self.factors = <double*>self.hold(features.factors, "float64", d, OPTIONAL)
        self.is_category = <uint8_t*>self.hold(features.is_category, "bool", d, OPTIONAL)
        self.hamming, self.sparse = hamming, features.sparse
        self.n_tasks = self.n_groups * self.n_slices
        self.cost = 3.0 * self.n_groups * features.values.size

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t f, i, length, first = self.first + task // self.n_slices * self.width
        cdef const int64_t* rows = self.features.rows
        cdef double factor
        cdef double numbers[LANES]
        cdef double counts[LANES]
        for i in range(LANES):
            numbers[i], counts[i] = first + i, self.counts[min(first + i, self.k - 1)]
        for f from task % self.n_slices <= f < self.features.k by self.n_slices:
            i = self.features.starts[f]
            length = self.features.starts[f + 1] - i
            if length and not self.cancelled:
                factor = self.factors[f] if self.factors else 1
                self.add_feature(
                    Feature(rows + i, self.values + i, length, self.codes, self.weights, factor),
                    self.hamming or self.is_category != NULL and self.is_category[f],
                    load(numbers), load(counts), self.table(task),
                )

    cdef inline void add_feature(
        self, Feature feature, bint hamming, vec clusters, vec counts, Table table
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef vec weight, zeros = splat(0), of_zero = splat(0)
        if self.sparse:
            zeros = counts
            for i in range(feature.length):
                weight = share(&feature, i, clusters)
                zeros = zeros - weight
                of_zero = of_zero + weight * splat(1 if hamming else fabs(feature.values[i]))
            add(table, self.n, of_zero)
        if hamming:
            count_mismatches(self, feature, clusters, counts - of_zero, table)
        else:
            walk(self, feature, 1, clusters, zeros, of_zero, table)
            walk(self, feature, -1, clusters, splat(0), splat(0), table)


cdef class ReadTables(TableJob):
    """Updates `means` from the finished tables, and clears all but their last lines."""

    cdef Means means

    def __init__(self, tables, means):
        self.set_up(tables)
        self.means = hold_means(self, means, self.n)
        self.n_tasks, self.cost = self.n // 2048 + 1, tables.sums.size

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t group, row, i, j, first
        cdef double mean
        cdef Table table
        for group in range(self.n_groups):
            first = self.first + group * self.width
            for row in range(task * self.n // self.n_tasks, (task + 1) * self.n // self.n_tasks):
                for i in range(first, min(first + self.width, self.k)):
                    mean = 0
                    for j in range(self.n_slices):
                        table = self.table(group * self.n_slices + j)
                        mean += line(table, row)[i - first] + line(table, self.n)[i - first]
                        line(table, row)[i - first] = 0
                    mean = max(mean, 0.0) / self.counts[i]
                    if i == self.codes[row]:
                        self.means.own[row], mean = mean, INFINITY
                    offer(self.means, row, i, mean)
