"""A heaviest matching of a sparse table's rows to its columns, by shortest augmenting paths.

Rows and columns have non-negative prices, and no cell is worth more than its two prices. Matched
cells are worth exactly that and unmatched groups cost nothing, which proves the matching best.
`Peel` first gives most rows one of their best columns. For each row left, Dijkstra's algorithm over
the cells' slacks finds the cheapest way to a free column, or to a row that can give its own up.

A search touches only what it reaches, and the good start leaves few long ones, so the time is close
to linear. scipy's sparse solver resets every column for each search, which is quadratic.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from clusterval._kernels.jobs cimport OUTPUT, Job

include "peeling.pxi"

cdef struct Column:
    double price
    double distance
    int32_t row  # Its partner, or -1.
    int32_t parent  # The row that the search reached it from.
    int32_t reached  # 1 + the root of the last search that gave it a distance,
    int32_t settled  # and of the last that made the distance final.

cdef struct HeapItem:
    double distance
    int32_t column

cdef struct Exit:
    double distance
    int32_t row
    int32_t column  # The free column that the row takes, or -1 if it goes without.


cdef inline void push(HeapItem* heap, Py_ssize_t size, HeapItem item) noexcept nogil:
    while size and heap[(size - 1) // 2].distance > item.distance:
        heap[size] = heap[(size - 1) // 2]
        size = (size - 1) // 2
    heap[size] = item


cdef inline void pop(HeapItem* heap, Py_ssize_t size) noexcept nogil:
    """Remove the top of a heap that then has `size` items."""
    cdef Py_ssize_t hole = 0, child = 1
    while child < size:
        child += child + 1 < size and heap[child + 1].distance < heap[child].distance
        if heap[child].distance >= heap[size].distance:
            break
        heap[hole] = heap[child]
        hole, child = child, 2 * child + 1
    heap[hole] = heap[size]


@cython.final
cdef class Assign(Job):
    """`partners` becomes each row's column, or -1. The table is in compressed sparse rows.

    At the start a row's price is its largest weight, and any partner it has is worth that.
    """

    cdef const int64_t* starts
    cdef const int32_t* cells
    cdef const double* weights
    cdef int32_t* partners
    cdef double* prices
    cdef Column* columns
    cdef HeapItem* heap
    cdef int32_t* queue
    cdef Py_ssize_t n_rows, n_columns, heap_size, n_settled
    cdef Exit best

    def __init__(self, partners, *, starts, columns, weights, prices, Py_ssize_t n_columns):
        self.n_rows, self.n_columns = len(partners), n_columns
        self.partners = <int32_t*>self.hold(partners, "int32", 0, OUTPUT)
        self.starts = <int64_t*>self.hold(starts, "int64", self.n_rows + 1)
        self.cells = <int32_t*>self.hold(columns, "int32", self.starts[self.n_rows])
        self.weights = <double*>self.hold(weights, "float64", len(columns))
        self.prices = <double*>self.hold(prices, "float64", self.n_rows, OUTPUT)
        self.columns = <Column*>self.allocate(n_columns * sizeof(Column))
        self.heap = <HeapItem*>self.allocate(len(columns) * sizeof(HeapItem))
        self.queue = <int32_t*>self.allocate(n_columns * sizeof(int32_t))
        self.n_tasks, self.cost = 1, 50. * len(columns)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef int32_t i
        for i in range(self.n_columns):
            self.columns[i] = Column(0, 0, -1, -1, 0, 0)
        for i in range(self.n_rows):
            if self.partners[i] >= 0:
                self.columns[self.partners[i]].row = i
        for i in range(self.n_rows):
            if self.cancelled:
                return
            if self.partners[i] < 0 and self.prices[i] > 0:
                self.search(i)
                self.reprice(i)
                self.augment(i)

    cdef void search(self, int32_t root) noexcept nogil:
        """Settle columns, nearest first, until none is nearer than the best exit."""
        cdef Py_ssize_t n_scanned = 0
        cdef HeapItem nearest
        cdef Column* column
        self.heap_size = self.n_settled = 0
        self.best = Exit(INFINITY, -1, -1)
        self.scan(root, 0, root + 1)
        while True:
            if n_scanned < self.n_settled:
                column = self.columns + self.queue[n_scanned]
                if column.distance >= self.best.distance:
                    return
                self.scan(column.row, column.distance, root + 1)
                n_scanned += 1
            elif self.heap_size and self.heap[0].distance < self.best.distance:
                nearest = self.heap[0]
                self.heap_size -= 1
                pop(self.heap, self.heap_size)
                if self.columns[nearest.column].settled != root + 1:
                    self.settle(nearest.column, root + 1)
            else:
                return

    cdef inline void settle(self, int32_t column, int32_t mark) noexcept nogil:
        self.columns[column].settled = mark
        self.queue[self.n_settled] = column
        self.n_settled += 1

    cdef void scan(self, int32_t row, double so_far, int32_t mark) noexcept nogil:
        """Follow a row's cells. Those with no slack skip the heap, so ties go breadth first."""
        cdef double distance, reach = so_far + self.prices[row]
        cdef int64_t cell
        cdef Column* column
        if reach < self.best.distance:
            self.best = Exit(reach, row, -1)
        for cell in range(self.starts[row], self.starts[row + 1]):
            if reach - self.weights[cell] >= self.best.distance:
                continue
            column = self.columns + self.cells[cell]
            distance = max(so_far, reach - self.weights[cell] + column.price)
            if distance >= self.best.distance or column.settled == mark:
                continue
            if column.row < 0:
                self.best = Exit(distance, row, self.cells[cell])
            elif column.reached != mark or distance < column.distance:
                column.distance, column.parent, column.reached = distance, row, mark
                if distance == so_far:
                    self.settle(self.cells[cell], mark)
                else:
                    push(self.heap, self.heap_size, HeapItem(distance, self.cells[cell]))
                    self.heap_size += 1

    cdef void reprice(self, int32_t root) noexcept nogil:
        """Take all slack out of the path to the exit."""
        cdef Py_ssize_t i
        cdef Column* column
        self.prices[root] -= self.best.distance
        for i in range(self.n_settled):
            column = self.columns + self.queue[i]
            column.price += self.best.distance - column.distance
            self.prices[column.row] -= self.best.distance - column.distance

    cdef void augment(self, int32_t root) noexcept nogil:
        """From the exit back to the root, each row takes the column that the last one freed."""
        cdef int32_t row = self.best.row, column = self.best.column, freed
        while True:
            freed, self.partners[row] = self.partners[row], column
            if column >= 0:
                self.columns[column].row = row
            if row == root:
                return
            row, column = self.columns[freed].parent, freed
