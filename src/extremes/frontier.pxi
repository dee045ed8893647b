# The state of Prim's algorithm: the tree so far, and the rows that wait to join it. Each row in
# the frontier has a slot, its index in the frontier's arrays.

cdef enum:
    # Bytes of the frontier that are kept as panels. Other rows are read where they lie, and slower.
    FRONTIER_BYTES = 1 << 24

# Weights within this share of each other differ by rounding alone, and count as equal.
cdef double TIE = 2.0 ** -40


cdef struct Waiting:
    # Rows outside the tree. Whole numbers are held as floats, to be chosen between lane by lane.
    Py_ssize_t count
    double* node  # Its place in the cluster.
    double* core  # Its core distance; infinite in spare lanes.
    double* weight  # Of its lightest edge to the tree.
    double* parent  # The rank of the earliest node at the end of such an edge.


cdef struct Tree:
    # Indexed by rank: the order of joining.
    Py_ssize_t count
    int64_t* row
    double* core
    double* weight
    int64_t* parent
    int64_t* degree


cdef struct Prim:
    Form form
    const Matrix* matrix  # Or NULL, if distances are measured.
    RowList cluster
    Tree tree
    Waiting frontier
    real* coordinates  # Of the frontier's first `capacity` slots, laid out as panels.
    Py_ssize_t capacity
    double* newest  # The coordinates of the last node to join.
    int64_t* slot  # Of each node, in the frontier.
    Waiting batch
    int64_t* batch_rows
    Py_ssize_t caught_up  # The ranks that the batch has met.
    Keyed* queue  # Nodes by core distance.


cdef Waiting carve_waiting(char* memory, size_t* used, Py_ssize_t count) noexcept nogil:
    cdef Waiting waiting
    waiting.count = 0
    waiting.node = carve_lanes(memory, used, count)
    waiting.core = carve_lanes(memory, used, count)
    waiting.weight = carve_lanes(memory, used, count)
    waiting.parent = carve_lanes(memory, used, count)
    return waiting


cdef size_t give_prim_memory(Prim* prim, char* memory, Py_ssize_t d) noexcept nogil:
    """Point the arrays into `memory`, and return the number of bytes used."""
    cdef size_t used = -<size_t>memory % 64
    cdef Py_ssize_t n = prim.cluster.count
    prim.tree.count = 0
    prim.tree.row = <int64_t*>carve_lanes(memory, &used, n)
    prim.tree.core = carve_lanes(memory, &used, n)
    prim.tree.weight = carve_lanes(memory, &used, n)
    prim.tree.parent = <int64_t*>carve_lanes(memory, &used, n)
    prim.tree.degree = <int64_t*>carve_lanes(memory, &used, n)
    prim.frontier = carve_waiting(memory, &used, n)
    prim.slot = <int64_t*>carve_lanes(memory, &used, n)
    prim.batch = carve_waiting(memory, &used, batch_size(n))
    prim.batch_rows = <int64_t*>carve_lanes(memory, &used, batch_size(n))
    prim.queue = <Keyed*>carve(memory, &used, n * sizeof(Keyed))
    prim.newest = carve_lanes(memory, &used, d)
    prim.capacity = min(divide_up(n, PANEL), FRONTIER_BYTES // (8 * d * PANEL)) * PANEL
    if prim.matrix:
        prim.capacity = 0
    prim.coordinates = carve_lanes(memory, &used, prim.capacity * d)
    return used


cdef inline Py_ssize_t batch_size(Py_ssize_t n) noexcept nogil:
    """Larger batches load the tree less often, and swell the frontier."""
    return divide_up(<Py_ssize_t>(2 * sqrt(n)), PANEL) * PANEL


cdef inline void move(Waiting* source, Py_ssize_t i, Waiting* to, Py_ssize_t j) noexcept nogil:
    to.node[j], to.core[j] = source.node[i], source.core[i]
    to.weight[j], to.parent[j] = source.weight[i], source.parent[i]


cdef inline void offer(vec edge, Py_ssize_t rank, vec* weight, vec* parent) noexcept nogil:
    """Only a strictly lighter edge replaces a parent."""
    cdef vec to_beat = weight[0] * splat(1 - TIE)
    parent[0] = if_less(edge, to_beat, splat(rank), parent[0])
    weight[0] = if_less(edge, to_beat, edge, weight[0])


cdef void offer_strip(void* state, Strip strip) noexcept nogil:
    cdef Prim* prim = <Prim*>state
    cdef Py_ssize_t j, v, at, rank
    cdef vec edge
    cdef vec core[VECTORS]
    cdef vec weight[VECTORS]
    cdef vec parent[VECTORS]
    for v in range(VECTORS):
        at = strip.query + v * LANES
        core[v] = load(prim.batch.core + at)
        weight[v], parent[v] = load(prim.batch.weight + at), load(prim.batch.parent + at)
    for j in range(strip.count):
        rank = prim.caught_up + strip.target + j
        for v in range(VECTORS):
            edge = vmax(vmax(distances_in(strip, j, v), core[v]), splat(prim.tree.core[rank]))
            offer(edge, rank, &weight[v], &parent[v])
    for v in range(VECTORS):
        store(prim.batch.weight + strip.query + v * LANES, weight[v])
        store(prim.batch.parent + strip.query + v * LANES, parent[v])


cdef inline double distance_to_newest(
    const Prim* prim, const Rows* rows, Py_ssize_t slot, double* x
) noexcept nogil:
    """From a row that is in no panel; or infinity, if core distances rule out a lighter edge."""
    cdef Py_ssize_t f, row, rank = prim.tree.count - 1
    cdef double total = 0, lower = max(prim.frontier.core[slot], prim.tree.core[rank])
    cdef const double* newest = prim.newest
    if lower >= prim.frontier.weight[slot]:
        return INFINITY
    row = prim.cluster.rows[<Py_ssize_t>prim.frontier.node[slot]]
    if prim.matrix:
        return given_distance(prim.matrix, rows, row, prim.tree.row[rank])
    read_row(rows, row, x)
    for f in range(rows.d):
        x[f] -= newest[f]
    if prim.form == SQUARED:
        return squared_norm(x, rows.d)
    for f in range(rows.d):
        total += abs(x[f])
    return total


cdef inline void measure_frontier(
    Form form, const Prim* prim, const Rows* rows, Py_ssize_t first, double* spare_row, vec* total
) noexcept nogil:
    """The distances from a panel of the frontier to the newest node."""
    cdef Py_ssize_t i, f, v, d = rows.d
    cdef const real* panel
    cdef vec x
    cdef real lanes[PANEL]
    if first >= prim.capacity:
        for i in range(PANEL):
            lanes[i] = distance_to_newest(prim, rows, first + i, spare_row)
        for v in range(VECTORS):
            total[v] = load(lanes + v * LANES)
        return
    panel = prim.coordinates + first * d
    for v in range(VECTORS):
        total[v] = splat(0)
    for f in range(d):
        for v in range(VECTORS):
            x = load(panel + (v * d + f) * LANES)
            total[v] = step(form, total[v], x, prim.newest + f, d)


cdef double offer_newest(Prim* prim, const Rows* rows, double* spare_row) noexcept nogil:
    """Offer the frontier its edges to the newest node, and return its lightest weight."""
    cdef Waiting frontier = prim.frontier
    cdef Py_ssize_t first, v, at, rank = prim.tree.count - 1
    cdef vec edge, weight, parent, core = splat(prim.tree.core[rank]), lightest = splat(INFINITY)
    cdef vec total[VECTORS]
    read_row(rows, prim.tree.row[rank], prim.newest)
    for first from 0 <= first < frontier.count by PANEL:
        if prim.form == SQUARED:  # Each branch is compiled with its form as a constant.
            measure_frontier(SQUARED, prim, rows, first, spare_row, total)
        else:
            measure_frontier(MANHATTAN, prim, rows, first, spare_row, total)
        for v in range(VECTORS):
            at = first + v * LANES
            edge = vmax(vmax(total[v], load(frontier.core + at)), core)
            weight, parent = load(frontier.weight + at), load(frontier.parent + at)
            offer(edge, rank, &weight, &parent)
            store(frontier.weight + at, weight)
            store(frontier.parent + at, parent)
            lightest = vmin(lightest, weight)
    return least_lane(lightest)


cdef Py_ssize_t first_within(const Waiting* frontier, double limit) noexcept nogil:
    """The first node, in the cluster's order, whose weight is at most `limit`."""
    cdef Py_ssize_t at
    cdef vec node, first = splat(INFINITY)
    for at from 0 <= at < frontier.count by LANES:
        node = load(frontier.node + at)
        node = if_less(splat(limit), load(frontier.weight + at), splat(INFINITY), node)
        first = vmin(first, node)
    return <Py_ssize_t>least_lane(first)


cdef void join(Tree* tree, int64_t row, double core, double weight, int64_t parent) noexcept nogil:
    cdef Py_ssize_t rank = tree.count
    tree.row[rank], tree.core[rank] = row, core
    tree.weight[rank], tree.parent[rank] = weight, parent
    tree.count += 1


cdef void take_slot(
    Prim* prim, const Rows* rows, Waiting* source, Py_ssize_t i, Py_ssize_t slot, double* spare_row
) noexcept nogil:
    """Put a waiting row in a slot of the frontier."""
    cdef Py_ssize_t f, node = <Py_ssize_t>source.node[i]
    cdef real* lane
    move(source, i, &prim.frontier, slot)
    prim.slot[node] = slot
    if slot < prim.capacity:
        lane = lane_of(prim.coordinates, rows.d, slot)
        read_row(rows, prim.cluster.rows[node], spare_row)
        for f in range(rows.d):
            lane[f * LANES] = spare_row[f]


cdef void join_from_frontier(
    Prim* prim, const Rows* rows, Py_ssize_t node, double* spare_row
) noexcept nogil:
    """The frontier's last row takes the slot that is freed."""
    cdef Waiting* frontier = &prim.frontier
    cdef Py_ssize_t slot = prim.slot[node], last = frontier.count - 1
    join(
        &prim.tree, prim.cluster.rows[node],
        frontier.core[slot], frontier.weight[slot], <int64_t>frontier.parent[slot],
    )
    take_slot(prim, rows, frontier, last, slot, spare_row)
    frontier.core[last] = frontier.weight[last] = INFINITY
    frontier.count = last
