# The least distance from a cluster to any other. For DBCV, a pair counts as no nearer than the
# core distance of either row.
#
# The rows come in cells, each inside a ball, and a task takes one cell to the others. Under the
# squared distance, a cell is passed over if its ball is out of reach. Otherwise both cells are
# projected on the line through their centres, and only the rows within reach along it are
# measured. A task tightens its own reach alone, so the threads cannot change a bit.

cdef enum:
    # Rows of each cell that a first guess measures.
    GUESS_ROWS = 64
    MIXED = -1

# Bounds are widened by this share of the lengths that they come from, to cover rounding.
cdef double SLACK = 2.0 ** -36
# A distance between centres whose square is safe from underflow.
cdef double LEAST_APART = 2.0 ** -480


cdef struct Side:
    # The rows of a cell that are to be measured.
    Py_ssize_t count
    int64_t* place  # In the job's `row_ids`.
    int64_t* row
    double* code
    double* core  # Its core distance, or 0.
    double* lead  # How far it lies from its centre, towards the other.


cdef struct CellPair:
    Side queries
    Side targets
    double* least  # For each query.
    double* direction


cdef Side carve_side(char* scratch, size_t* used, Py_ssize_t count) noexcept nogil:
    cdef Side side
    side.count = 0
    side.place = <int64_t*>carve_lanes(scratch, used, count)
    side.row = <int64_t*>carve_lanes(scratch, used, count)
    side.code = carve_lanes(scratch, used, count)
    side.core = carve_lanes(scratch, used, count)
    side.lead = carve_lanes(scratch, used, count)
    return side


cdef void keep_leaders(Side* side, double least_lead) noexcept nogil:
    cdef Py_ssize_t i, kept = 0
    for i in range(side.count):
        side.place[kept] = side.place[i]
        kept += side.lead[i] >= least_lead
    side.count = kept


cdef void keep_least(void* state, Strip strip) noexcept nogil:
    cdef CellPair* both = <CellPair*>state
    cdef Py_ssize_t j, v
    cdef vec x, core, code
    cdef vec own[VECTORS]
    cdef vec least[VECTORS]
    for v in range(VECTORS):
        own[v] = load(both.queries.code + strip.query + v * LANES)
        least[v] = load(both.least + strip.query + v * LANES)
    for j in range(strip.count):
        core = splat(both.targets.core[strip.target + j])
        code = splat(both.targets.code[strip.target + j])
        for v in range(VECTORS):
            x = vmin(least[v], vmax(distances_in(strip, j, v), core))
            least[v] = if_less(splat(0), vabs(own[v] - code), x, least[v])
    for v in range(VECTORS):
        store(both.least + strip.query + v * LANES, least[v])


cdef class Separations(ExtremesJob):
    """Lowers least[i] to the distance from cells.groups.rows[i] to another cluster's row.

    Only the least value in each cluster is sure to be right, or if `overall` only the least of
    all. A `guess` measures a few likely pairs, so that the full search starts with a short reach.
    """

    cdef const int64_t* starts
    cdef const int32_t* owners  # Each cell's one cluster, or MIXED.
    cdef const double* centres
    cdef const double* radii
    cdef const int32_t* codes
    cdef const double* core_distances
    cdef double* least
    cdef Py_ssize_t max_size
    cdef bint overall, guess

    def __init__(self, pairs, *, cells, codes, core_distances, least, overall, guess):
        sizes, self.overall, self.guess = cells.groups.sizes, overall, guess
        self.max_size, self.n_tasks = sizes.max(), len(sizes)
        self.set_up(pairs, cells.groups.rows, self.max_size)
        self.starts = hold_groups(self, cells.groups).starts
        self.owners = <int32_t*>self.hold(cells.owners, "int32", self.n_tasks)
        self.centres = <double*>self.hold(cells.centres, "float64", self.n_tasks * self.rows.d)
        self.radii = <double*>self.hold(cells.radii, "float64", self.n_tasks)
        self.codes = <int32_t*>self.hold(codes, "int32", self.rows.n)
        self.core_distances = <double*>self.hold(core_distances, "float64", self.rows.n, OPTIONAL)
        self.least = <double*>self.hold(least, "float64", len(cells.groups.rows), OUTPUT)
        self.cost = self.cost_of(sizes, GUESS_ROWS if guess else len(least) / 8)
        self.carve_pair(NULL, &self.scratch_bytes)

    cdef CellPair carve_pair(self, char* scratch, size_t* used) noexcept nogil:
        cdef CellPair both
        both.queries = carve_side(scratch, used, self.max_size)
        both.targets = carve_side(scratch, used, self.max_size)
        both.least = carve_lanes(scratch, used, self.max_size)
        both.direction = carve_lanes(scratch, used, self.rows.d)
        return both

    cdef void work(self, Py_ssize_t cell, char* scratch) noexcept nogil:
        cdef Workspace space = self.sizes
        cdef size_t used = give_memory(&space, scratch)
        cdef CellPair both = self.carve_pair(scratch, &used)
        cdef Py_ssize_t turn, other, n = self.n_tasks
        cdef double bound = self.bound_of(cell)
        if self.guess:
            self.guess_from(&space, &both, cell)
            return
        # For the least of all, each pair of cells need be seen from only one of them.
        for turn in range(n // 2 + 1 if self.overall else n):
            other = cell + turn - (n if cell + turn >= n else 0)
            if bound == 0 or self.cancelled:
                return
            if self.overall and 2 * turn == n and other < cell or not self.differ(cell, other):
                continue
            if self.choose_rows(&space, &both, cell, other, bound):
                self.measure(&space, &both)
                bound = self.bound_of(cell)

    cdef inline bint differ(self, Py_ssize_t cell, Py_ssize_t other) noexcept nogil:
        return self.owners[cell] != self.owners[other] or self.owners[cell] == MIXED

    cdef double bound_of(self, Py_ssize_t cell) noexcept nogil:
        """The distance that a pair must be under to lower a result that the cell's rows need."""
        cdef Py_ssize_t i
        cdef double low = INFINITY, high = 0
        for i in range(self.starts[cell], self.starts[cell + 1]):
            low, high = min(low, self.least[i]), max(high, self.least[i])
        return low if self.overall or self.owners[cell] != MIXED else high

    cdef double aim(self, double* direction, Py_ssize_t cell, Py_ssize_t other) noexcept nogil:
        """Set the direction from one centre to another, and return its length."""
        cdef Py_ssize_t f, d = self.rows.d
        for f in range(d):
            direction[f] = self.centres[other * d + f] - self.centres[cell * d + f]
        return sqrt(dot(direction, direction, d))

    cdef void list_rows(self, Side* side, Py_ssize_t cell, double bound) noexcept nogil:
        cdef Py_ssize_t i, count = 0
        for i in range(self.starts[cell], self.starts[cell + 1]):
            side.place[count] = i
            count += self.core_distances == NULL or self.core_distances[self.row_ids[i]] < bound
        side.count = count

    cdef double project(
        self, Workspace* space, Side* side, Py_ssize_t cell, const double* direction, double unit
    ) noexcept nogil:
        """Find each row's lead along `direction` times `unit`, and return the greatest."""
        cdef Py_ssize_t i, f, d = self.rows.d
        cdef const double* centre = self.centres + cell * d
        cdef double* x = space.row
        cdef double greatest = -INFINITY
        for i in range(side.count):
            prefetch_row(&self.rows, self.row_ids[side.place[min(i + AHEAD, side.count - 1)]])
            read_row(&self.rows, self.row_ids[side.place[i]], x)
            for f in range(d):
                x[f] -= centre[f]
            side.lead[i] = dot(x, direction, d) * unit
            greatest = max(greatest, side.lead[i])
        return greatest

    cdef bint choose_rows(
        self, Workspace* space, CellPair* both, Py_ssize_t cell, Py_ssize_t other, double bound
    ) noexcept nogil:
        """List the rows of two cells that may make a pair under `bound`; return whether any do."""
        cdef double apart = self.aim(both.direction, cell, other)
        cdef double radii = self.radii[cell] + self.radii[other]
        # What the leads of two rows must add up to.
        cdef double needed = apart - sqrt(bound) - SLACK * (apart + radii)
        cdef double greatest
        if space.form == SQUARED and radii < needed:
            return False
        self.list_rows(&both.queries, cell, bound)
        if both.queries.count == 0:
            return False
        self.list_rows(&both.targets, other, bound)
        # Projecting is of no use where the cells overlap much, or their centres coincide.
        if space.form == SQUARED and needed > -radii / 4 and apart > SLACK * radii + LEAST_APART:
            greatest = self.project(space, &both.queries, cell, both.direction, 1 / apart)
            if greatest + self.radii[other] < needed:
                return False
            keep_leaders(
                &both.queries,
                needed - self.project(space, &both.targets, other, both.direction, -1 / apart),
            )
            keep_leaders(&both.targets, needed - greatest)
        return both.queries.count and both.targets.count

    cdef void guess_from(self, Workspace* space, CellPair* both, Py_ssize_t cell) noexcept nogil:
        """Measure the rows that face each other in this cell and the nearest that differs."""
        cdef Py_ssize_t other, nearest = cell
        cdef double apart, least_apart = INFINITY
        for other in range(self.n_tasks):
            if self.differ(cell, other):
                apart = self.aim(both.direction, cell, other)
                if apart < least_apart:
                    nearest, least_apart = other, apart
        self.aim(both.direction, cell, nearest)
        self.list_front_rows(space, &both.queries, cell, both.direction, 1)
        self.list_front_rows(space, &both.targets, nearest, both.direction, -1)
        self.measure(space, both)

    cdef void list_front_rows(
        self, Workspace* space, Side* side, Py_ssize_t cell, const double* direction, double sign
    ) noexcept nogil:
        self.list_rows(side, cell, INFINITY)
        keep_leaders(side, 0.6 * self.project(space, side, cell, direction, sign))
        side.count = min(side.count, <Py_ssize_t>GUESS_ROWS)

    cdef void describe(self, Side* side) noexcept nogil:
        """Look up the id, cluster and core distance of each row that was kept."""
        cdef Py_ssize_t i, row
        for i in range(side.count):
            row = self.row_ids[side.place[i]]
            side.row[i], side.code[i] = row, self.codes[row]
            side.core[i] = self.core_distances[row] if self.core_distances else 0

    cdef void measure(self, Workspace* space, CellPair* both) noexcept nogil:
        cdef Side* queries = &both.queries
        cdef Py_ssize_t i, place
        self.describe(queries)
        self.describe(&both.targets)
        fill(both.least, queries.count + PANEL, INFINITY)
        self.measure_pairs(
            space, RowList(queries.row, queries.count),
            RowList(both.targets.row, both.targets.count), keep_least, both,
        )
        for i in range(queries.count):
            place = queries.place[i]
            self.least[place] = min(self.least[place], max(both.least[i], queries.core[i]))
