# Sums of distances over the planner's blocks, for dense rows.

cdef enum:
    # Pieces wanted, so that threads finish together; and the side below which loading dominates.
    MIN_PIECES = 32
    MIN_SIDE = 256
    # Panels added into a target's sums, one a lane, before those move to float64.
    PANELS_PER_FLUSH = 32


cdef inline void add_to_targets(
    const Workspace* space, Py_ssize_t count, real* lane_sums
) noexcept nogil:
    cdef Py_ssize_t j, v
    cdef vec total
    cdef vec weights[VECTORS]
    cdef const real* strip = space.strip
    for v in range(VECTORS):
        weights[v] = load(space.panel_weights + v * LANES)
    for j in range(count):
        total = load(strip + j * PANEL) * weights[0]
        for v in range(1, VECTORS):
            total = total + load(strip + j * PANEL + v * LANES) * weights[v]
        store(lane_sums + j * LANES, load(lane_sums + j * LANES) + total)


cdef void flush_targets(real* lane_sums, Py_ssize_t count, double* sums) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        sums[j] += add_lanes(load(lane_sums + j * LANES))
        store(lane_sums + j * LANES, splat(0))


cdef void sum_panel(
    Workspace* space, Py_ssize_t start, Py_ssize_t stop, bint diagonal,
    double* totals, real* lane_sums,
) noexcept nogil:
    """Add targets to the lanes' totals and, unless it is NULL, the lanes to `lane_sums`."""
    cdef Py_ssize_t first, count
    for first from start <= first < stop by STRIP:
        count = min(stop - first, <Py_ssize_t>STRIP)
        measure_strip(space, first, count, diagonal)
        add_to_lanes(space.strip, space.target_weights + first, count, totals)
        if lane_sums:
            add_to_targets(space, count, lane_sums + first * LANES)


cdef class BlockSums(PairJob):
    """Adds to `sums`, which runs parallel to `row_ids`. Run it while `next_wave()` is true."""

    cdef Waves waves

    def __init__(self, pairs, *, row_ids, blocks, sums):
        self.waves = hold_blocks(self, blocks, len(row_ids), sums)
        longest = (blocks["target_stop"] - blocks["target_start"]).max(initial=1)
        self.set_up(pairs, row_ids, longest + PANEL)
        self.scratch_bytes += self.sizes.capacity * LANES * sizeof(real)
        cdef Py_ssize_t side = <Py_ssize_t>sqrt(self.waves.n_pairs / <double>MIN_PIECES)
        side = min(max(side, <Py_ssize_t>MIN_SIDE), <Py_ssize_t>MAX_TARGETS)
        side = TABLE_SIDE if self.sizes.table.is_used else side
        cdef PartSize width = PartSize(min(side, self.sizes.capacity) // PANEL * PANEL, PANEL)
        size_pieces(self, &self.waves, PartSize(side // PANEL * PANEL, PANEL), width)
        self.waves.cuts_triangles = True

    def next_wave(self):
        """Add up the wave that was just run, cut the next, and return whether there is one."""
        cdef Py_ssize_t task
        self.n_tasks, self.cost = cut_wave(&self.waves), 0
        for task in range(self.n_tasks):
            self.cost += pairs_in(&self.waves.pieces[task].block) * pair_cost(&self.sizes)
        return self.n_tasks > 0

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Piece piece = self.waves.pieces[task]
        cdef const Block* block = &piece.block
        cdef Py_ssize_t n_queries = block.query_stop - block.query_start
        cdef Py_ssize_t n_targets = block.target_stop - block.target_start
        cdef Workspace space = self.sizes
        cdef real* lane_sums = <real*>(scratch + give_memory(&space, scratch))
        cdef Py_ssize_t first, count, start = 0
        cdef double totals[PANEL]

        space.table.is_triangle = is_triangle(block)
        load_targets(&space, &self.target_rows, self.row_ids + block.target_start, n_targets)
        if block.shared:
            memset(piece.target_sums, 0, n_targets * sizeof(double))
        else:
            lane_sums = NULL
        for first from 0 <= first < n_queries by PANEL:
            if self.cancelled:
                return
            count = load_panel(
                &space, &self.rows, self.row_ids + block.query_start + first, n_queries - first
            )
            memset(totals, 0, sizeof(totals))
            if is_triangle(block):
                start = first + count
                sum_panel(&space, first, start, True, totals, NULL)
            sum_panel(&space, start, n_targets, False, totals, lane_sums)
            memcpy(piece.query_sums + first, totals, count * sizeof(double))
            if block.shared and (
                first + count == n_queries or (first // PANEL + 1) % PANELS_PER_FLUSH == 0
            ):
                flush_targets(lane_sums, n_targets, piece.target_sums)
