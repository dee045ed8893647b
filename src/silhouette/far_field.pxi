# Sums of distances between two trees of boxes (box_tree.pxi), in near-linear time.
#
# Where two boxes are far enough apart, the targets are replaced by their box's grid, with the
# weights spread over its nodes, and the queries by theirs, from which their sums are interpolated.
# Either way, what is measured is a weighted block of pairs, by the register tile.

cdef enum:
    # Blocks of targets that a box collects before it measures them.
    RUNS_HELD = 256
    # Boxes of targets that may be waiting for the boxes of queries on one path down the tree.
    WAITING_ROOM = 1 << 16


cdef struct Basis:
    vec at[AXES][MAX_ORDER][VECTORS]


cdef struct Targets:
    const real* coordinates
    const real* weights
    Py_ssize_t stride
    Py_ssize_t count


cdef struct Side:
    # The points of a box of queries, or the nodes of its grid, and what they have yet to measure.
    const real* coordinates
    Py_ssize_t stride
    Py_ssize_t count
    double* totals
    bint is_used
    Py_ssize_t n_runs
    Targets runs[RUNS_HELD]


cdef struct Descent:
    Basis basis
    real strip[STRIP * PANEL]
    real grid[AXES * (MAX_GRID + PANEL)]
    double grid_totals[MAX_GRID]
    real grid_values[MAX_GRID]
    Side points
    Side nodes
    int64_t waiting[WAITING_ROOM]
    Py_ssize_t n_waiting


cdef void write_nodes(const Box* box, Py_ssize_t d, real* out, Py_ssize_t stride) noexcept nogil:
    """Write the coordinates of a box's grid, with the first axis changing fastest."""
    cdef Py_ssize_t axis, k, i, at, p, repeats = 1
    cdef real x
    for axis in range(d):
        p = box.order[axis]
        for k in range(p):
            x = box.centre[axis] + box.half_width[axis] * CHEBYSHEV_GRIDS.node[p][k]
            for at from k * repeats <= at < box.n_nodes by p * repeats:
                for i in range(repeats):
                    out[axis * stride + at + i] = x
        repeats *= p


cdef inline void find_basis(
    const Box* box, const real* coordinates, Py_ssize_t stride, Basis* basis
) noexcept nogil:
    """The Lagrange polynomials of each axis at a panel of points, as products of differences."""
    cdef Py_ssize_t axis, k, v, p
    cdef vec t[VECTORS]
    cdef vec product[VECTORS]
    for axis in range(AXES):
        p = box.order[axis]
        for v in range(VECTORS):
            basis.at[axis][0][v] = product[v] = splat(1)
        if p == 1:
            continue
        for v in range(VECTORS):
            t[v] = load(coordinates + axis * stride + v * LANES) - splat(box.centre[axis])
            t[v] = vmax(vmin(t[v] * splat(1 / box.half_width[axis]), splat(1)), splat(-1))
        for k in range(p):
            for v in range(VECTORS):
                basis.at[axis][k][v] = product[v] * splat(CHEBYSHEV_GRIDS.factor[p][k])
                product[v] = product[v] * (t[v] - splat(CHEBYSHEV_GRIDS.node[p][k]))
        for v in range(VECTORS):
            product[v] = splat(1)
        for k in range(p - 1, -1, -1):
            for v in range(VECTORS):
                basis.at[axis][k][v] = basis.at[axis][k][v] * product[v]
                product[v] = product[v] * (t[v] - splat(CHEBYSHEV_GRIDS.node[p][k]))


cdef struct Spreading:
    Basis basis
    vec partial_sums[MAX_GRID]
    double sums[MAX_GRID]


cdef class Grids(Job):
    """Spreads the weights of each box of targets over the nodes of its grid, if it has one."""

    cdef Forest targets
    cdef const int64_t* chosen
    cdef real* coordinates
    cdef real* weights
    cdef Py_ssize_t stride

    def __init__(self, Forest targets):
        n_nodes = targets.tree_boxes["n_nodes"]
        targets.tree_boxes["grid"], chosen = n_nodes.cumsum() - n_nodes, np.flatnonzero(n_nodes)
        require(targets.is_of_targets, "a forest of targets")
        self.targets, self.chosen = targets, <int64_t*>self.hold(chosen, "int64")
        self.stride = n_nodes.sum() + TILE
        self.coordinates = <real*>self.hold(np.zeros((targets.rows.d, self.stride), REAL), REAL)
        self.weights = <real*>self.hold(np.zeros(self.stride, REAL), REAL)
        self.n_tasks, self.cost = len(chosen), 50 * targets.stride
        self.scratch_bytes = sizeof(Spreading)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Spreading* space = <Spreading*>scratch
        cdef const Box* box = self.targets.boxes + self.chosen[task]
        cdef Py_ssize_t first, i, n_panels = 0
        cdef real weights[PANEL]
        cdef double total = 0, spread = 0
        fill(space.sums, box.n_nodes, 0)
        for first from box.start <= first < box.stop by PANEL:
            for i in range(PANEL):
                weights[i] = self.targets.weights[first + i] if first + i < box.stop else 0
            total += add_panel(weights)
            find_basis(box, self.targets.coordinates + first, self.targets.stride, &space.basis)
            spread_panel(box, &space.basis, weights, space.partial_sums)
            if self.cancelled:
                return
            n_panels += 1
            if first + PANEL >= box.stop or n_panels % PANELS_PER_FLUSH == 0:
                flush_targets(<real*>space.partial_sums, box.n_nodes, space.sums)
        for i in range(box.n_nodes):
            spread += space.sums[i]
        for i in range(box.n_nodes):  # Rounding must not change the total weight.
            self.weights[box.grid + i] = space.sums[i] * (total / spread)
        write_nodes(box, self.targets.rows.d, self.coordinates + box.grid, self.stride)


cdef inline double add_panel(const real* values) noexcept nogil:
    cdef Py_ssize_t v
    cdef vec total = splat(0)
    for v in range(VECTORS):
        total = total + load(values + v * LANES)
    return add_lanes(total)


cdef inline void spread_panel(
    const Box* box, const Basis* basis, const real* weights, vec* sums
) noexcept nogil:
    cdef Py_ssize_t i, j, k, v
    cdef vec total
    cdef vec outer[VECTORS]
    for k in range(box.order[2]):
        for j in range(box.order[1]):
            for v in range(VECTORS):
                outer[v] = load(weights + v * LANES) * basis.at[2][k][v] * basis.at[1][j][v]
            for i in range(box.order[0]):
                total = sums[i]
                for v in range(VECTORS):
                    total = total + outer[v] * basis.at[0][i][v]
                sums[i] = total
            sums += box.order[0]


cdef inline void interpolate_panel(
    const Box* box, const Basis* basis, const real* values, real* out
) noexcept nogil:
    cdef Py_ssize_t i, j, k, v
    cdef vec total[VECTORS]
    cdef vec inner[VECTORS]
    for v in range(VECTORS):
        total[v] = splat(0)
    for k in range(box.order[2]):
        for j in range(box.order[1]):
            for v in range(VECTORS):
                inner[v] = splat(0)
            for i in range(box.order[0]):
                for v in range(VECTORS):
                    inner[v] = inner[v] + basis.at[0][i][v] * splat(values[i])
            for v in range(VECTORS):
                total[v] = total[v] + inner[v] * (basis.at[2][k][v] * basis.at[1][j][v])
            values += box.order[0]
    for v in range(VECTORS):
        store(out + v * LANES, total[v])


cdef class FarSums(Job):
    """Adds each query's sum over its block's targets to `sums`, which runs parallel to `row_ids`.

    A task takes one box of queries, `branches[task]`, against the tree at `roots[task]`.
    """

    cdef Forest queries, targets
    cdef Grids grids
    cdef const int64_t* branches
    cdef const int64_t* roots
    cdef double* sums
    cdef double* totals  # In the order of the queries' leaves.
    cdef Py_ssize_t d

    def __init__(self, Forest queries, Grids grids, *, branches, roots, sums, double cost):
        self.queries, self.targets, self.grids = queries, grids.targets, grids
        self.branches = <int64_t*>self.hold(branches, "int64")
        self.roots = <int64_t*>self.hold(roots, "int64", len(branches))
        self.sums = <double*>self.hold(sums, "float64", queries.last_place, OUTPUT)
        self.totals = <double*>self.hold(np.zeros(queries.stride), "float64")
        self.d, self.n_tasks, self.cost = queries.rows.d, len(branches), cost
        self.scratch_bytes = sizeof(Descent)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Descent* descent = <Descent*>scratch
        cdef const Box* box = self.queries.boxes + self.branches[task]
        cdef Py_ssize_t i
        descent.waiting[0] = self.roots[task]
        self.descend(descent, box, 0, 1)
        for i in range(box.start, box.stop):
            self.sums[self.queries.places[i]] += self.totals[i]

    cdef void descend(
        self, Descent* descent, const Box* box, Py_ssize_t first, Py_ssize_t stop
    ) noexcept nogil:
        """Measure a box against those waiting from `first` to `stop`, or pass them down."""
        cdef Py_ssize_t i
        if self.cancelled or first == stop:
            return
        open_side(
            &descent.points, self.queries.coordinates + box.start, self.queries.stride,
            box.stop - box.start, self.totals + box.start,
        )
        open_side(&descent.nodes, descent.grid, MAX_GRID + PANEL, box.n_nodes, descent.grid_totals)
        descent.n_waiting = stop
        for i in range(first, stop):
            self.meet(descent, box, self.targets.boxes + descent.waiting[i])
        self.measure(descent, &descent.points)
        self.measure(descent, &descent.nodes)
        if descent.nodes.is_used:
            self.interpolate(descent, box)
        first, stop = stop, descent.n_waiting
        for i in range(2 if box.child else 0):
            self.descend(descent, self.queries.boxes + box.child + i, first, stop)

    cdef void meet(self, Descent* descent, const Box* box, const Box* other) noexcept nogil:
        """Halve whichever of two boxes is too large for its grid, until neither is."""
        cdef bint on_grid = is_smooth_for(box, other, self.d)
        cdef bint from_grid = is_smooth_for(other, box, self.d)
        cdef bint can_wait = box.child and not on_grid and descent.n_waiting < WAITING_ROOM
        cdef bint can_halve = other.child and not from_grid
        if can_halve and not (can_wait and widest_side(box) >= widest_side(other)):
            self.meet(descent, box, self.targets.boxes + other.child)
            self.meet(descent, box, self.targets.boxes + other.child + 1)
        elif can_wait:
            descent.waiting[descent.n_waiting] = other - self.targets.boxes
            descent.n_waiting += 1
        else:
            if on_grid and not descent.nodes.is_used:
                write_nodes(box, self.d, descent.grid, MAX_GRID + PANEL)
                fill(descent.grid_totals, box.n_nodes, 0)
            self.collect(
                descent, &descent.nodes if on_grid else &descent.points,
                self.targets_in(other, from_grid),
            )

    cdef inline Targets targets_in(self, const Box* box, bint from_grid) noexcept nogil:
        if from_grid:
            return Targets(
                self.grids.coordinates + box.grid, self.grids.weights + box.grid,
                self.grids.stride, box.n_nodes,
            )
        return Targets(
            self.targets.coordinates + box.start, self.targets.weights + box.start,
            self.targets.stride, box.stop - box.start,
        )

    cdef inline void collect(self, Descent* descent, Side* side, Targets run) noexcept nogil:
        cdef Targets* last = &side.runs[max(side.n_runs - 1, 0)]
        side.is_used = True
        if side.n_runs and last.weights + last.count == run.weights:
            last.count += run.count
            return
        if side.n_runs == RUNS_HELD:
            self.measure(descent, side)
        side.runs[side.n_runs] = run
        side.n_runs += 1

    cdef void measure(self, Descent* descent, Side* side) noexcept nogil:
        cdef Py_ssize_t query, r, first, count, i
        cdef double totals[PANEL]
        cdef Targets run
        for query from 0 <= query < (side.count if side.n_runs else 0) by PANEL:
            if self.cancelled:
                break
            fill(totals, PANEL, 0)
            for r in range(side.n_runs):
                run = side.runs[r]
                for first from 0 <= first < run.count by STRIP:
                    count = min(run.count - first, <Py_ssize_t>STRIP)
                    fill_tiles(
                        EUCLIDEAN, Operand(side.coordinates + query, LANES, side.stride),
                        Operand(run.coordinates + first, 1, run.stride),
                        count, self.d, 0, descent.strip,
                    )
                    add_to_lanes(descent.strip, run.weights + first, count, totals)
            for i in range(min(side.count - query, <Py_ssize_t>PANEL)):
                side.totals[query + i] += totals[i]
        side.n_runs = 0

    cdef void interpolate(self, Descent* descent, const Box* box) noexcept nogil:
        """Hand the totals at the nodes to the points. Only their differences are rounded."""
        cdef Py_ssize_t first, i
        cdef real values[PANEL]
        cdef double base = descent.grid_totals[box.n_nodes // 2]
        for i in range(box.n_nodes):
            descent.grid_values[i] = descent.grid_totals[i] - base
        for first from box.start <= first < box.stop by PANEL:
            find_basis(box, self.queries.coordinates + first, self.queries.stride, &descent.basis)
            interpolate_panel(box, &descent.basis, descent.grid_values, values)
            for i in range(min(box.stop - first, <Py_ssize_t>PANEL)):
                self.totals[first + i] += base + values[i]


cdef inline void open_side(
    Side* side, const real* coordinates, Py_ssize_t stride, Py_ssize_t count, double* totals
) noexcept nogil:
    side.coordinates, side.stride, side.count, side.totals = coordinates, stride, count, totals
    side.is_used, side.n_runs = False, 0


cdef inline double widest_side(const Box* box) noexcept nogil:
    return max(box.half_width[0], box.half_width[1], box.half_width[2])
