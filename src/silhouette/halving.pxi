# Cutting cells of rows in two, across the direction in which each spreads most.

cdef enum:
    # Rows that choose the direction. More cuts better, and reads more.
    DIRECTION_ROWS = 24
    POWER_STEPS = 2
    # How far ahead rows are prefetched, and how much of each.
    ROWS_AHEAD = 12
    FEATURES_AHEAD = 128


cdef struct Cell:
    int64_t start
    int64_t stop  # Its range of `row_ids`.
    int64_t outermost  # A row far from its middle, so that rare outliers are cut off too.
    double weight
    double scatter  # The weighted sum of squared distances to its centroid.


cdef class Halve(Job):
    """Reorders each cell's range of `row_ids` into two halves, which `halves[cell]` describe.

    A cell whose rows all lie on one side is cut in the middle of its range.
    """

    cdef Rows rows
    cdef int64_t* row_ids
    cdef const Cell* cells
    cdef Cell* out
    cdef readonly object halves

    def __init__(self, rows, *, weights, row_ids, cells):
        sizes = cells["stop"] - cells["start"]
        require(cells["start"].min() >= 0 and sizes.min() > 1, "cells of two rows or more")
        self.rows = hold_rows(self, rows, weights)
        self.row_ids = <int64_t*>self.hold(row_ids, "int64", cells["stop"].max(), OUTPUT)
        self.cells = <Cell*>self.hold(cells, arguments.CELL)
        self.halves = np.zeros((len(cells), 2), arguments.CELL)
        self.out = <Cell*>address_of(self.halves)
        self.n_tasks = len(cells)
        self.cost = (sizes.sum() + 4 * <int>DIRECTION_ROWS * len(cells)) * (8 + self.rows.d / 2)
        self.scratch_bytes = (DIRECTION_ROWS + 6) * self.rows.d * sizeof(double)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Cell cell = self.cells[task]
        cdef Cell* halves = self.out + 2 * task
        cdef double* centre = <double*>scratch
        cdef double* direction = centre + self.rows.d
        self.choose_cut(&cell, centre, direction, direction + self.rows.d)
        self.cut(&cell, centre, direction, direction + self.rows.d, halves)
        cdef Py_ssize_t whole = halves[0].weight == 0
        if halves[0].weight == 0 or halves[1].weight == 0:
            cell.weight, cell.scatter = halves[whole].weight / 2, halves[whole].scatter / 2
            cell.outermost = halves[whole].outermost
            halves[0] = halves[1] = cell
            halves[0].stop = halves[1].start = (cell.start + cell.stop) // 2

    cdef void choose_cut(
        self, const Cell* cell, double* centre, double* direction, double* room
    ) noexcept nogil:
        """The mean and the principal axis of a few rows, and of the outermost at its own weight."""
        cdef Py_ssize_t i, f, _step, d = self.rows.d, size = cell.stop - cell.start
        cdef Py_ssize_t count = min(size, <Py_ssize_t>DIRECTION_ROWS)
        cdef double* following = room
        cdef double* sample = room + d
        cdef double along, share = <double>size / count
        for i in range(count):
            read_row(&self.rows, self.row_ids[cell.start + i * size // count], sample + i * d)
        read_row(&self.rows, cell.outermost, sample + count * d)
        memset(centre, 0, d * sizeof(double))
        for i in range(1, count + 1):  # About the first row, so that equal rows cancel exactly.
            for f in range(d):
                centre[f] += (sample[i * d + f] - sample[f]) * (share if i < count else 1)
        for f in range(d):
            centre[f] = sample[f] + centre[f] / (size + 1)
        for i in range(count + 1):
            for f in range(d):
                sample[i * d + f] -= centre[f]
        for f in range(d):
            following[f] = sample[count * d + f] + sample[f] / 16
        for _step in range(POWER_STEPS + 1):
            along = sqrt(dot(following, following, d))
            for f in range(d):
                direction[f], following[f] = following[f] / along if along else 0, 0
            for i in range(count + 1 if _step < POWER_STEPS else 0):
                along = dot(sample + i * d, direction, d) * (share if i < count else 1)
                for f in range(d):
                    following[f] += along * sample[i * d + f]

    cdef void cut(
        self, const Cell* cell, const double* centre, const double* direction, double* room,
        Cell* halves,
    ) noexcept nogil:
        cdef Py_ssize_t i, f, side, d = self.rows.d, middle = cell.start
        cdef int64_t row, ahead
        cdef double* y = room
        cdef double* sums = room + d
        cdef double weight, squared
        cdef double farthest[2]
        cdef Cell found[2]
        memset(sums, 0, 2 * d * sizeof(double))
        memset(found, 0, sizeof(found))
        farthest[0] = farthest[1] = -1
        for i in range(cell.start, cell.stop):
            if self.cancelled:
                return
            row = self.row_ids[i]
            ahead = self.row_ids[min(i + ROWS_AHEAD, cell.stop - 1)]
            prefetch_features(&self.rows, ahead, 0, min(d, <Py_ssize_t>FEATURES_AHEAD))
            read_row(&self.rows, row, y)
            for f in range(d):
                y[f] -= centre[f]
            side, squared = dot(y, direction, d) > 0, dot(y, y, d)
            weight = weight_of(&self.rows, row)
            for f in range(d):
                sums[side * d + f] += weight * y[f]
            found[side].weight += weight
            found[side].scatter += weight * squared
            if squared > farthest[side]:
                farthest[side], found[side].outermost = squared, row
            self.row_ids[i], self.row_ids[middle] = self.row_ids[middle], row
            middle += 1 - side
        for side in range(2):
            if found[side].weight:
                squared = dot(sums + side * d, sums + side * d, d) / found[side].weight
                found[side].scatter = max(found[side].scatter - squared, 0)
            halves[side] = found[side]
        halves[0].start, halves[0].stop = cell.start, middle
        halves[1].start, halves[1].stop = middle, cell.stop
