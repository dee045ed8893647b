"""The centroids of sparse rows, which are sparse too."""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from clusterval._kernels.jobs cimport OPTIONAL, Groups, Job, address_of, hold_groups


cdef struct FeatureSum:
    double pivot  # The value in the cluster's first row.
    double offset  # The weighted sum of the stored values, less the pivot from each.
    double weight  # Of the rows that store one; 0 between tasks.


cdef class SparseCentroids(Job):
    """Each centroid as a pivot plus an offset, so that equal rows give their value exactly.

    `rare` holds the rows. Cluster c fills `lengths[c]` places of `features`, `pivots` and `offsets`
    from `places[c]` on, with its features in no special order.
    """

    cdef const int64_t* starts
    cdef const int32_t* row_features
    cdef const double* values
    cdef const double* weights
    cdef const double* counts
    cdef Groups members
    cdef const int64_t* place_list
    cdef int64_t* length_list
    cdef int32_t* feature_list
    cdef double* pivot_list
    cdef double* offset_list
    cdef readonly object places, lengths, features, pivots, offsets

    def __init__(self, rare, *, weights, counts, members):
        cdef Py_ssize_t n = len(rare.starts) - 1
        self.starts = <int64_t*>self.hold(rare.starts, "int64", 1)
        self.row_features = <int32_t*>self.hold(rare.features, "int32", self.starts[n])
        self.values = <double*>self.hold(rare.values, "float64", self.starts[n])
        self.weights = <double*>self.hold(weights, "float64", n, OPTIONAL)
        self.members = hold_groups(self, members)
        self.n_tasks = self.members.k
        self.counts = <double*>self.hold(counts, "float64", self.n_tasks)
        stored = np.add.reduceat(np.diff(rare.starts)[members.rows], members.starts[:self.n_tasks])
        self.places = np.append(0, np.minimum(stored, rare.n_features).cumsum())
        room = self.places[self.n_tasks]
        self.lengths, self.features = np.zeros(self.n_tasks, "int64"), np.empty(room, "int32")
        self.pivots, self.offsets = np.empty(room), np.empty(room)
        self.place_list = <int64_t*>self.hold(self.places, "int64")
        self.length_list = <int64_t*>address_of(self.lengths)
        self.feature_list = <int32_t*>address_of(self.features)
        self.pivot_list = <double*>address_of(self.pivots)
        self.offset_list = <double*>address_of(self.offsets)
        self.scratch_bytes = rare.n_features * sizeof(FeatureSum)
        self.cost = 3 * len(rare.values)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef FeatureSum* totals = <FeatureSum*>scratch
        cdef FeatureSum* total
        cdef Py_ssize_t i, at, row, first = self.members.starts[task], stop = self.place_list[task]
        cdef double weight, count = self.counts[task]
        for i in range(first, self.members.starts[task + 1]):
            if self.cancelled:
                return
            row = self.members.rows[i]
            weight = self.weights[row] if self.weights else 1
            for at in range(self.starts[row], self.starts[row + 1]):
                total = totals + self.row_features[at]
                if total.weight == 0:
                    total.pivot, total.offset = self.values[at] if i == first else 0, 0
                    self.feature_list[stop] = self.row_features[at]
                    stop += 1
                total.offset += weight * (self.values[at] - total.pivot)
                total.weight += weight
        for at in range(self.place_list[task], stop):
            total = totals + self.feature_list[at]
            self.pivot_list[at] = total.pivot
            self.offset_list[at] = (total.offset - (count - total.weight) * total.pivot) / count
            total.weight = 0
        self.length_list[task] = stop - self.place_list[task]
