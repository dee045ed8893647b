# Sums of distances over the planner's blocks.
#
# Blocks are cut into pieces, and the pieces measured a wave at a time. Each piece writes to a
# slot of its own, and the slots are added up in order, so the threads cannot change a bit.

from blocks cimport Block, is_triangle, pairs_in

cdef enum:
    # Float64 slots and pieces in a wave. More means fewer waits between waves, and more memory.
    WAVE_SLOTS = 1 << 20
    WAVE_PIECES = 1 << 15
    # Pieces wanted, so that threads finish together; and the side below which loading dominates.
    MIN_PIECES = 32
    MIN_SIDE = 256
    # Panels added into a target's partial sums before those move to float64.
    PANELS_PER_FLUSH = 32


cdef struct Piece:
    Block block
    int64_t slot


cdef inline Py_ssize_t even_side(Py_ssize_t length, Py_ssize_t limit) noexcept nogil:
    """The side, in whole panels, of the fewest equal parts that are within the limit."""
    return divide_up(divide_up(length, divide_up(length, limit)), PANEL) * PANEL


cdef inline void add_to_targets(
    const Workspace* space, Py_ssize_t count, real* partial_sums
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
        store(partial_sums + j * LANES, load(partial_sums + j * LANES) + total)


cdef void flush_targets(real* partial_sums, Py_ssize_t count, double* sums) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        sums[j] += add_lanes(load(partial_sums + j * LANES))
        store(partial_sums + j * LANES, splat(0))


cdef void sum_panel(
    Workspace* space, Py_ssize_t start, Py_ssize_t stop, bint diagonal,
    double* totals, real* partial_sums,
) noexcept nogil:
    """Add targets to the lanes' totals and, unless it is NULL, the lanes to `partial_sums`."""
    cdef Py_ssize_t first, count
    for first from start <= first < stop by STRIP:
        count = min(stop - first, <Py_ssize_t>STRIP)
        measure_strip(space, first, count, diagonal)
        add_to_lanes(space.strip, space.target_weights + first, count, totals)
        if partial_sums:
            add_to_targets(space, count, partial_sums + first * LANES)


cdef class BlockSums(Job):
    """Adds to `sums`, which runs parallel to `listed`. Run it while `next_wave()` is true."""

    cdef Rows rows
    cdef Workspace sizes
    cdef const int64_t* listed
    cdef double* sums
    cdef const Block* block  # The one being cut.
    cdef const Block* blocks_end
    cdef Py_ssize_t query_cut, target_cut, side
    cdef Piece* pieces
    cdef double* slots
    cdef Py_ssize_t n_slots, max_pieces

    def __init__(self, points, weights, form, double p, listed, blocks, sums):
        cdef Py_ssize_t i, longest = 1
        cdef double pairs = 0
        self.rows = hold_rows(self, points, weights)
        self.listed = <int64_t*>self.hold(listed, "int64")
        self.sums = <double*>self.hold(sums, "float64")
        self.block = <Block*>self.hold(blocks, "int64")
        self.blocks_end = self.block + len(blocks)
        for i in range(len(blocks)):
            pairs += pairs_in(self.block + i)
            longest = max(longest, self.block[i].target_stop - self.block[i].target_start)
        self.sizes = new_workspace(form, p, self.rows.d, longest + PANEL)
        self.side = max(<Py_ssize_t>sqrt(pairs / <double>MIN_PIECES), <Py_ssize_t>MIN_SIDE)
        self.side = min(self.side, <Py_ssize_t>MAX_TARGETS)
        self.scratch_bytes = (
            give_memory(&self.sizes, NULL) + self.sizes.capacity * LANES * sizeof(real)
        )
        self.n_slots = <Py_ssize_t>min(<double>WAVE_SLOTS, pairs / 16 + 2 * MAX_TARGETS)
        self.max_pieces = min(self.n_slots // 4, <Py_ssize_t>WAVE_PIECES)
        self.slots = <double*>self.hold(np.empty(self.n_slots), "float64")
        self.pieces = <Piece*>self.hold(np.empty(self.max_pieces * sizeof(Piece), "uint8"), "uint8")

    def next_wave(self):
        """Add up the wave that was just run, cut the next, and return whether there is one."""
        cdef Py_ssize_t task, slot = 0
        cdef Piece* piece
        for task in range(self.n_tasks):
            self.collect(self.pieces + task)
        self.n_tasks, self.n_started, self.cost = 0, 0, 0
        while (
            self.block < self.blocks_end
            and self.n_tasks < self.max_pieces
            and slot + 2 * MAX_TARGETS <= self.n_slots
        ):
            piece = self.pieces + self.n_tasks
            piece.block, piece.slot = self.cut(), slot
            slot += piece.block.query_stop - piece.block.query_start
            slot += piece.block.shared * (piece.block.target_stop - piece.block.target_start)
            self.cost += pairs_in(&piece.block) * pair_cost(&self.sizes)
            self.n_tasks += 1
        return self.n_tasks > 0

    cdef Block cut(self) noexcept:
        """Cut the next piece. Of a triangle, only those on and above the diagonal are cut."""
        cdef Block whole = self.block[0], piece = whole
        cdef Py_ssize_t limit = min(self.side, self.sizes.capacity) // PANEL * PANEL
        cdef Py_ssize_t width = even_side(whole.target_stop - whole.target_start, limit)
        cdef Py_ssize_t height = width
        if not is_triangle(&whole):
            height = even_side(whole.query_stop - whole.query_start, self.side // PANEL * PANEL)
        piece.query_start += self.query_cut
        piece.query_stop = min(piece.query_start + height, whole.query_stop)
        piece.target_start += self.target_cut
        piece.target_stop = min(piece.target_start + width, whole.target_stop)
        self.target_cut += width
        if piece.target_stop == whole.target_stop:
            self.query_cut += height
            if piece.query_stop == whole.query_stop:
                self.block += 1
                self.query_cut = 0
            self.target_cut = self.query_cut if is_triangle(&whole) else 0
        return piece

    cdef void collect(self, const Piece* piece) noexcept:
        cdef Py_ssize_t i
        cdef const double* slot = self.slots + piece.slot
        for i in range(piece.block.query_start, piece.block.query_stop):
            self.sums[i] += slot[i - piece.block.query_start]
        if piece.block.shared:
            slot += piece.block.query_stop - piece.block.query_start
            for i in range(piece.block.target_start, piece.block.target_stop):
                self.sums[i] += slot[i - piece.block.target_start]

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef const Block* block = &self.pieces[task].block
        cdef Py_ssize_t n_queries = block.query_stop - block.query_start
        cdef Py_ssize_t n_targets = block.target_stop - block.target_start
        cdef double* query_sums = self.slots + self.pieces[task].slot
        cdef double* target_sums = query_sums + n_queries
        cdef Workspace space = self.sizes
        cdef real* partial_sums = <real*>(scratch + give_memory(&space, scratch))
        cdef Py_ssize_t first, count, start = 0
        cdef double totals[PANEL]

        load_targets(&space, &self.rows, self.listed + block.target_start, n_targets)
        if block.shared:
            memset(target_sums, 0, n_targets * sizeof(double))
        else:
            partial_sums = NULL
        for first from 0 <= first < n_queries by PANEL:
            if self.cancelled:
                return
            count = load_panel(
                &space, &self.rows, self.listed + block.query_start + first, n_queries - first
            )
            memset(totals, 0, sizeof(totals))
            if is_triangle(block):
                start = first + count
                sum_panel(&space, first, start, True, totals, NULL)
            sum_panel(&space, start, n_targets, False, totals, partial_sums)
            memcpy(query_sums + first, totals, count * sizeof(double))
            if block.shared and (
                first + count == n_queries or (first // PANEL + 1) % PANELS_PER_FLUSH == 0
            ):
                flush_targets(partial_sums, n_targets, target_sums)
