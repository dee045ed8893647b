# The rows of each cluster, from each row's code. Rows whose code is negative are left out.

cdef class GroupRows(Job):
    """A stable counting sort of `rows`, or of every row if that is None, into `groups`."""

    cdef const int32_t* codes
    cdef const int64_t* rows
    cdef int64_t* cursors
    cdef int64_t* out
    cdef Py_ssize_t n
    cdef readonly object groups

    def __init__(self, codes, *, rows, sizes):
        starts = np.zeros(len(sizes) + 1, I8)
        sizes.cumsum(out=starts[1:])
        self.groups = arguments.Groups(empty(starts[len(sizes)], I8), starts)
        self.codes = <int32_t*>self.hold(codes, I4)
        self.rows = <int64_t*>self.hold(rows, I8, 0, OPTIONAL)
        self.cursors = <int64_t*>self.hold(starts.copy(), I8)
        self.out = <int64_t*>address_of(self.groups.rows)
        self.n = len(codes if rows is None else rows)
        self.n_tasks, self.cost = 1, self.n / 4

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, row, cluster
        for i in range(self.n):
            row = self.rows[i] if self.rows else i
            cluster = self.codes[row]
            if cluster >= 0 and not self.cancelled:
                self.out[self.cursors[cluster]] = row
                self.cursors[cluster] += 1


cdef class FirstRows(Job):
    """Sets first_rows[c] to the first row of each of k clusters, or to -1 if it has none."""

    cdef const int32_t* codes
    cdef int64_t* out
    cdef Py_ssize_t n, k
    cdef readonly object first_rows

    def __init__(self, codes, Py_ssize_t k):
        self.codes, self.n, self.k = <int32_t*>self.hold(codes, I4), len(codes), k
        self.first_rows = np.full(k, -1, I8)
        self.out = <int64_t*>address_of(self.first_rows)
        self.n_tasks, self.cost = 1, self.n / 100

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t row, missing = self.k
        for row in range(self.n):
            if missing == 0 or self.cancelled:
                return
            if self.codes[row] >= 0 and self.out[self.codes[row]] < 0:
                self.out[self.codes[row]] = row
                missing -= 1
