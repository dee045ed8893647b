# Rearranging the rows inside each group: by a key, by their coordinates, or into compact cells.

from libc.stdlib cimport qsort

cdef enum:
    # Rows that choose where a cell is cut. More cuts better, and reads more.
    CUT_SAMPLE = 32


cdef struct SortOrder:
    const Rows* rows  # If not NULL, items are rows, and their coordinates break ties of the key.
    const bint* cancelled


cdef struct Keyed:
    double key
    int64_t item
    const SortOrder* order  # Here, since qsort passes nothing else to its comparison.


cdef inline double steady(const Rows* rows, double x) noexcept nogil:
    """A coordinate without the last digits, if normalising has left its rounding in them."""
    return <float>x if rows.normalizers else x


cdef int compare(const void* left, const void* right) noexcept nogil:
    cdef const Keyed* a = <const Keyed*>left
    cdef const Keyed* b = <const Keyed*>right
    cdef const Rows* rows = a.order.rows
    cdef Py_ssize_t f
    cdef double x, y
    cdef int by_last_digits = 0
    if a.order.cancelled[0]:  # qsort cannot be stopped, but ends soon once all items are equal.
        return 0
    if a.key != b.key:
        return (a.key > b.key) - (a.key < b.key)
    if rows == NULL:
        return (a.item > b.item) - (a.item < b.item)
    for f in range(equal_features(rows, a.item, b.item), rows.d):
        x, y = read_value(rows, a.item, f), read_value(rows, b.item, f)
        if steady(rows, x) != steady(rows, y):
            return (x > y) - (x < y)
        by_last_digits = by_last_digits or (x > y) - (x < y)
    return by_last_digits or (a.item > b.item) - (a.item < b.item)


cdef class Rearrangement(Job):
    """A task for each group, which reorders its range of `order`, a copy of the groups' rows."""

    cdef Rows rows
    cdef const int64_t* starts
    cdef int64_t* row_ids
    cdef readonly object order

    cdef set_up(self, rows, groups):
        self.rows, self.order = hold_rows(self, rows, None), groups.rows.copy()
        self.starts, self.n_tasks = hold_groups(self, groups).starts, len(groups.sizes)
        self.row_ids = <int64_t*>address_of(self.order)


cdef class Sort(Rearrangement):
    """Sorts each group by `keys[row]`, or without them by the rows' coordinates."""

    cdef const double* keys
    cdef Keyed* keyed

    def __init__(self, rows, groups, *, keys=None):
        self.set_up(rows, groups)
        self.keys = <double*>self.hold(keys, "float64", self.rows.n, OPTIONAL)
        self.keyed = <Keyed*>self.allocate(len(self.order) * sizeof(Keyed))
        self.cost = 80 * len(self.order)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t i, row, start = self.starts[task], stop = self.starts[task + 1]
        cdef const Rows* rows = &self.rows
        cdef SortOrder order = SortOrder(rows, &self.cancelled)
        cdef double key
        if self.keys:
            order.rows = NULL
        for i in range(start, stop):
            if self.cancelled:
                return
            row = self.row_ids[i]
            key = self.keys[row] if self.keys else steady(rows, read_value(rows, row, 0))
            self.keyed[i] = Keyed(key, row, &order)
        qsort(self.keyed + start, stop - start, sizeof(Keyed), compare)
        for i in range(start, stop):
            self.row_ids[i] = self.keyed[i].item


cdef class Cut(Rearrangement):
    """Cuts each group into cells of at most `max_size` rows. `is_start` marks where each starts."""

    cdef Py_ssize_t max_size
    cdef uint8_t* marks
    cdef readonly object is_start

    def __init__(self, rows, groups, *, Py_ssize_t max_size):
        self.set_up(rows, groups)
        self.max_size, self.is_start = max_size, np.zeros(len(self.order) + 1, "bool")
        self.marks = <uint8_t*>address_of(self.is_start)
        self.marks[<Py_ssize_t>len(self.order)] = True  # Where the last cell ends.
        self.cost = 30 * groups.sizes[groups.sizes > max_size].sum()

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        self.cut(self.starts[task], self.starts[task + 1])

    cdef void cut(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t middle, count = stop - start
        if count <= self.max_size or self.cancelled:
            self.marks[start] = True
            return
        middle = part(&self.rows, self.row_ids + start, count)
        if not count // 8 < middle < count - count // 8:
            middle = count // 2
        self.cut(start, start + middle)
        self.cut(start + middle, stop)


cdef Py_ssize_t part(const Rows* rows, int64_t* row_ids, Py_ssize_t count) noexcept nogil:
    """Put first the rows that are below the mean of the widest feature, and count them."""
    cdef Py_ssize_t i, f, row, widest = 0, below = 0
    cdef double x, low, high, total, width = -1, mean = 0
    for f in range(rows.d):
        low, high, total = INFINITY, -INFINITY, 0
        for i in range(CUT_SAMPLE):
            x = read_value(rows, row_ids[i * count // CUT_SAMPLE], f)
            low, high, total = min(low, x), max(high, x), total + x
        if high - low > width:
            widest, width, mean = f, high - low, total / <double>CUT_SAMPLE
    for i in range(count):
        row = row_ids[i]
        row_ids[i], row_ids[below] = row_ids[below], row
        below += read_value(rows, row, widest) < mean
    return below
