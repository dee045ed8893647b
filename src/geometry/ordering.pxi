# Rearranging the rows inside each group: by a key, by their coordinates, or into compact cells.

from libc.stdint cimport uint8_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcmp

cdef enum:
    # Rows that choose where a cell is cut. More cuts better, and reads more.
    CUT_SAMPLE = 32
    # Bytes of two rows that are compared at once, to pass quickly over equal features.
    EQUAL_RUN = 256
    # The most items given to qsort, which cannot be cancelled.
    SORT_RUN = 1 << 15


cdef struct Keyed:
    double key
    int64_t item
    const Rows* rows  # If not NULL, `item` is a row, whose coordinates break ties.


cdef inline double coordinate(const Rows* rows, int64_t row, Py_ssize_t f) noexcept nogil:
    cdef double x
    cdef Rows column = rows[0]
    column.data, column.d = rows.data + f * (4 if rows.single else 8), 1
    read_row(&column, row, &x)
    return x


cdef inline double steady(const Rows* rows, double x) noexcept nogil:
    """A coordinate without the last digits, if normalising has left its rounding in them."""
    return <float>x if rows.normalizers else x


cdef inline Py_ssize_t equal_features(const Rows* rows, int64_t a, int64_t b) noexcept nogil:
    """How many of two rows' first features are sure to be equal."""
    cdef const char* x = rows.data + a * rows.stride
    cdef const char* y = rows.data + b * rows.stride
    cdef Py_ssize_t at
    for at from 0 <= at < rows.stride by EQUAL_RUN:
        if memcmp(x + at, y + at, min(rows.stride - at, <Py_ssize_t>EQUAL_RUN)):
            return 0 if rows.normalizers else at // (4 if rows.single else 8)
    return rows.d


cdef int compare(const void* left, const void* right) noexcept nogil:
    cdef const Keyed* a = <const Keyed*>left
    cdef const Keyed* b = <const Keyed*>right
    cdef Py_ssize_t f
    cdef double x, y
    cdef int by_last_digits = 0
    if a.key != b.key:
        return (a.key > b.key) - (a.key < b.key)
    if a.rows == NULL:
        return (a.item > b.item) - (a.item < b.item)
    for f in range(equal_features(a.rows, a.item, b.item), a.rows.d):
        x, y = coordinate(a.rows, a.item, f), coordinate(a.rows, b.item, f)
        if steady(a.rows, x) != steady(a.rows, y):
            return (x > y) - (x < y)
        by_last_digits = by_last_digits or (x > y) - (x < y)
    return by_last_digits or (a.item > b.item) - (a.item < b.item)


cdef void sort_keyed(Job job, Keyed* keyed, Py_ssize_t count) noexcept nogil:
    """Quicksort down to short runs. No two items are equal, so pivots do not change the order."""
    cdef Py_ssize_t i, below
    cdef uint64_t draw = count
    cdef Keyed pivot, item
    while count > SORT_RUN and not job.cancelled:
        draw = draw * 6364136223846793005ULL + 1
        i, count, below = (draw >> 16) % count, count - 1, 0
        pivot = keyed[i]
        keyed[i] = keyed[count]
        for i in range(count):
            if job.cancelled:
                return
            item = keyed[i]
            keyed[i] = keyed[below]
            keyed[below] = item
            below += compare(&item, &pivot) < 0
        keyed[count] = keyed[below]
        keyed[below] = pivot
        sort_keyed(job, keyed, below)
        keyed, count = keyed + below + 1, count - below
    if not job.cancelled:
        qsort(keyed, count, sizeof(Keyed), compare)


cdef class Rearrangement(Job):
    """A task for each group. `found` starts as a copy of the groups' rows."""

    cdef Rows rows
    cdef const int64_t* starts
    cdef int64_t* listed
    cdef readonly object found

    cdef set_up(self, points, groups):
        self.rows = hold_rows(self, points, None)
        self.starts, self.n_tasks = <int64_t*>self.hold(groups.starts, "int64"), len(groups.sizes)
        self.found = groups.rows.copy()
        self.listed = <int64_t*>self.hold(self.found, "int64")


cdef class Sort(Rearrangement):
    """Sorts each group by `keys[row]`, or without them by the rows' coordinates."""

    cdef const double* keys
    cdef Keyed* keyed

    def __init__(self, points, groups, keys):
        self.set_up(points, groups)
        self.keys = <double*>self.hold(keys, "float64")
        self.keyed = <Keyed*>self.hold(np.empty(len(self.found) * sizeof(Keyed), "uint8"), "uint8")
        self.cost = 80 * len(self.found)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, row, start = self.starts[task], stop = self.starts[task + 1]
        cdef const Rows* rows = &self.rows
        for i in range(start, stop):
            if self.cancelled:
                return
            row = self.listed[i]
            if self.keys:
                self.keyed[i] = Keyed(self.keys[row], row, NULL)
            else:
                self.keyed[i] = Keyed(steady(rows, coordinate(rows, row, 0)), row, rows)
        sort_keyed(self, self.keyed + start, stop - start)
        for i in range(start, stop):
            self.listed[i] = self.keyed[i].item


cdef class Cut(Rearrangement):
    """Cuts each group into cells of at most `most` rows, and marks in `opens` where each starts."""

    cdef Py_ssize_t most
    cdef uint8_t* opens

    def __init__(self, points, groups, Py_ssize_t most, opens):
        self.set_up(points, groups)
        self.most, self.opens = most, <uint8_t*>self.hold(opens, "bool")
        self.cost = 30 * groups.sizes[groups.sizes > most].sum()

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        self.cut(self.starts[task], self.starts[task + 1])

    cdef void cut(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t middle, count = stop - start
        if count <= self.most or self.cancelled:
            self.opens[start] = True
            return
        middle = part(&self.rows, self.listed + start, count)
        if not count // 8 < middle < count - count // 8:
            middle = count // 2
        self.cut(start, start + middle)
        self.cut(start + middle, stop)


cdef Py_ssize_t part(const Rows* rows, int64_t* listed, Py_ssize_t count) noexcept nogil:
    """Put first the rows that are below the mean of the widest feature, and count them."""
    cdef Py_ssize_t i, f, row, widest = 0, below = 0
    cdef double x, low, high, total, width = -1, mean = 0
    for f in range(rows.d):
        low, high, total = INFINITY, -INFINITY, 0
        for i in range(CUT_SAMPLE):
            x = coordinate(rows, listed[i * count // CUT_SAMPLE], f)
            low, high, total = min(low, x), max(high, x), total + x
        if high - low > width:
            widest, width, mean = f, high - low, total / <double>CUT_SAMPLE
    for i in range(count):
        row = listed[i]
        listed[i], listed[below] = listed[below], row
        below += coordinate(rows, row, widest) < mean
    return below
