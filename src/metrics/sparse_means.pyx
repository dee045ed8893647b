"""The centroids of sparse rows, which are sparse too."""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from clusterval._kernels.jobs cimport Job


cdef struct Tally:
    double pivot  # The value in the cluster's first row.
    double offset  # The weighted sum of the stored values, less the pivot from each.
    double weight  # Of the rows that store one; 0 between tasks.


cdef class SparseMeans(Job):
    """Each centroid as a pivot plus an offset, so that equal rows give their value exactly.

    Cluster c fills `lengths[c]` places from `places[c]`, with its features in no special order.
    """

    cdef const int64_t* starts
    cdef const int32_t* features
    cdef const double* values
    cdef const double* weights
    cdef const double* counts
    cdef const int64_t* members
    cdef const int64_t* member_starts
    cdef const int64_t* places
    cdef int64_t* length_list
    cdef int32_t* feature_list
    cdef double* pivot_list
    cdef double* offset_list
    cdef readonly object lengths, found_features, pivots, offsets

    def __init__(self, rare, weights, counts, members, places):
        self.starts = <int64_t*>self.hold(rare.starts, "int64")
        self.features = <int32_t*>self.hold(rare.features, "int32")
        self.values = <double*>self.hold(rare.values, "float64")
        self.weights = <double*>self.hold(weights, "float64")
        self.counts, self.n_tasks = <double*>self.hold(counts, "float64"), len(counts)
        self.members = <int64_t*>self.hold(members.rows, "int64")
        self.member_starts = <int64_t*>self.hold(members.starts, "int64")
        self.places = <int64_t*>self.hold(places, "int64")
        room = places[self.n_tasks]
        self.lengths, self.found_features = np.zeros(self.n_tasks, "int64"), np.empty(room, "int32")
        self.pivots, self.offsets = np.empty(room), np.empty(room)
        self.length_list = <int64_t*>self.hold(self.lengths, "int64")
        self.feature_list = <int32_t*>self.hold(self.found_features, "int32")
        self.pivot_list = <double*>self.hold(self.pivots, "float64")
        self.offset_list = <double*>self.hold(self.offsets, "float64")
        self.scratch_bytes, self.cost = rare.n_features * sizeof(Tally), 3 * len(rare.values)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Tally* tallies = <Tally*>scratch
        cdef Tally* tally
        cdef Py_ssize_t i, at, row, first = self.member_starts[task], stop = self.places[task]
        cdef double weight, count = self.counts[task]
        for i in range(first, self.member_starts[task + 1]):
            if self.cancelled:
                return
            row = self.members[i]
            weight = self.weights[row] if self.weights else 1
            for at in range(self.starts[row], self.starts[row + 1]):
                tally = tallies + self.features[at]
                if tally.weight == 0:
                    tally.pivot, tally.offset = self.values[at] if i == first else 0, 0
                    self.feature_list[stop] = self.features[at]
                    stop += 1
                tally.offset += weight * (self.values[at] - tally.pivot)
                tally.weight += weight
        for at in range(self.places[task], stop):
            tally = tallies + self.feature_list[at]
            self.pivot_list[at] = tally.pivot
            self.offset_list[at] = (tally.offset - (count - tally.weight) * tally.pivot) / count
            tally.weight = 0
        self.length_list[task] = stop - self.places[task]
