# Distances that are looked up in a precomputed matrix, and shown to the same reducers as others.

# Larger entries count as this, so that no core distance or tolerance made from them overflows.
cdef double LARGEST_ENTRY = 2.0 ** 970


cdef inline double given_distance(
    const Matrix* matrix, const Rows* rows, int64_t a, int64_t b
) noexcept nogil:
    """An entry at the rows' scale. Rounding may have left it a little below 0."""
    return min(max(read_entry(matrix, a, b) * rows.scale, 0.0), LARGEST_ENTRY)


cdef class ExtremesJob(PairJob):
    """A `PairJob` that reads `pairs.matrix`, if there is one, in place of measuring the rows."""

    cdef Matrix matrix  # Its `data` is NULL if there is none.

    cdef set_up(self, pairs, row_ids, Py_ssize_t most_targets):
        PairJob.set_up(self, pairs, row_ids, most_targets)
        if pairs.matrix is not None:
            self.matrix = hold_matrix(self, pairs.matrix, self.rows.n)

    cdef double cost_of(self, queries, targets):
        looking_up = 2.0 * (queries * targets).sum() if self.matrix.data else 0
        return PairJob.cost_of(self, queries, targets) + looking_up

    cdef void measure_pairs(
        self, Workspace* space, RowList queries, RowList targets, Reducer reduce, void* state
    ) noexcept nogil:
        cdef Py_ssize_t query, first, count, lane, j, row
        cdef Matrix matrix = self.matrix
        if matrix.data == NULL:
            PairJob.measure_pairs(self, space, queries, targets, reduce, state)
            return
        for query from 0 <= query < queries.count by PANEL:
            for first from 0 <= first < targets.count by STRIP:
                if self.cancelled:
                    return
                count = min(targets.count - first, <Py_ssize_t>STRIP)
                for lane in range(PANEL):
                    row = queries.rows[min(query + lane, queries.count - 1)]
                    for j in range(count):
                        space.strip[j * PANEL + lane] = given_distance(
                            &matrix, &self.rows, row, targets.rows[first + j]
                        )
                reduce(state, Strip(space.strip, NULL, query, first, count))
