# Each cluster's minimum spanning tree under mutual reachability, max(distance, both cores).
#
# This is Prim's algorithm, with one economy. No edge of a row is lighter than its core distance,
# so a row cannot be next while a lighter edge is on offer, and until then is not looked at. Rows
# are admitted in batches, by core distance. A batch catches up with the tree on whole tiles, and
# each row stops at the first edge as light as its core. Only the few rows that are admitted and
# not yet joined, the frontier, are measured against each new node one at a time.

from libc.stdlib cimport calloc, free

cdef enum:
    # Nodes that a batch meets before it sheds its settled rows. Fewer means more loading.
    CATCH_UP = 4 * STRIP

# Weights within this share of each other differ by rounding alone, and count as equal.
cdef double TIE = 2.0 ** -40


cdef struct Waiting:
    # Rows outside the tree. Whole numbers are held as floats, to be chosen between lane by lane.
    Py_ssize_t count
    double* node  # Its place in the cluster.
    double* core  # Infinite in spare lanes.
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
    Listed cluster
    Tree tree
    Waiting frontier
    real* coordinates  # Of the frontier, laid out as panels.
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
    """Of the coordinates, only as much is ever touched as the frontier needs."""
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
    prim.coordinates = carve_lanes(memory, &used, divide_up(n, PANEL) * PANEL * d)
    return used


cdef inline Py_ssize_t batch_size(Py_ssize_t n) noexcept nogil:
    """Larger batches load the tree less often, and swell the frontier."""
    return divide_up(<Py_ssize_t>(3 * sqrt(n)), PANEL) * PANEL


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


cdef double offer_newest(Prim* prim, const real* point, Py_ssize_t d) noexcept nogil:
    """Offer the frontier its edges to the newest node, and return its lightest weight."""
    cdef Waiting frontier = prim.frontier
    cdef Py_ssize_t first, f, v, at, rank = prim.tree.count - 1
    cdef vec edge, weight, parent, core = splat(prim.tree.core[rank]), lightest = splat(INFINITY)
    cdef vec total[VECTORS]
    cdef const real* panel
    for first from 0 <= first < frontier.count by PANEL:
        panel = prim.coordinates + first * d
        for v in range(VECTORS):
            total[v] = splat(0)
        for f in range(d):
            for v in range(VECTORS):
                total[v] = step(SQUARED, total[v], load(panel + (v * d + f) * LANES), point + f, d)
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


cdef void join_from_frontier(Prim* prim, Py_ssize_t node, Py_ssize_t d) noexcept nogil:
    """The frontier's last row takes the slot that is freed."""
    cdef Waiting* frontier = &prim.frontier
    cdef Py_ssize_t f, slot = prim.slot[node], last = frontier.count - 1
    cdef real* freed = lane_of(prim.coordinates, d, slot)
    cdef const real* moved = lane_of(prim.coordinates, d, last)
    join(
        &prim.tree, prim.cluster.rows[node],
        frontier.core[slot], frontier.weight[slot], <int64_t>frontier.parent[slot],
    )
    move(frontier, last, frontier, slot)
    for f in range(d):
        freed[f * LANES] = moved[f * LANES]
    prim.slot[<Py_ssize_t>frontier.node[slot]] = slot
    frontier.core[last] = frontier.weight[last] = INFINITY
    frontier.count = last


cdef double prune_leaves(Tree* tree, uint8_t* internal) noexcept nogil:
    """Mark the internal rows, and return the heaviest edge between two of them.

    A tree with no such row, or no such edge, uses all that it has.
    """
    cdef Py_ssize_t rank
    cdef double heaviest = 0, heaviest_inside = -1
    for rank in range(1, tree.count):
        tree.degree[rank] += 1
        tree.degree[tree.parent[rank]] += 1
    for rank in range(tree.count):
        internal[tree.row[rank]] = tree.degree[rank] > 1 or tree.count == 2
    for rank in range(1, tree.count):
        heaviest = max(heaviest, tree.weight[rank])
        if tree.degree[rank] > 1 and tree.degree[tree.parent[rank]] > 1:
            heaviest_inside = max(heaviest_inside, tree.weight[rank])
    return heaviest if heaviest_inside < 0 else heaviest_inside


cdef class SpanningTrees(Meetings):
    """Finds each group's `sparseness`, and which rows are `internal`, on squared distances.

    Of equal choices, the row that is listed first is taken.
    """

    cdef const int64_t* starts
    cdef const int64_t* largest_first
    cdef const double* cores
    cdef double* heaviest
    cdef uint8_t* marks
    cdef double* n_joined
    cdef object joined
    cdef double n_pairs
    cdef readonly object sparseness, internal
    cdef readonly bint out_of_memory

    def __init__(self, points, groups, cores):
        sizes = groups.sizes
        self.set_up(points, groups.rows, "sqeuclidean", 0, sizes.max())
        self.starts, self.n_tasks = <int64_t*>self.hold(groups.starts, "int64"), len(sizes)
        self.largest_first = <int64_t*>self.hold(np.argsort(-sizes).astype("int64"), "int64")
        self.cores = <double*>self.hold(cores, "float64")
        self.sparseness, self.internal = np.empty(len(sizes)), np.zeros(len(cores), "bool")
        self.heaviest = <double*>self.hold(self.sparseness, "float64")
        self.marks = <uint8_t*>self.hold(self.internal, "bool")
        self.joined, self.n_pairs = np.zeros(len(sizes)), np.square(sizes, dtype=float).sum()
        self.n_joined = <double*>self.hold(self.joined, "float64")
        self.cost = self.cost_of(sizes, sizes / 2) + 100 * len(groups.rows)

    @property
    def fraction_done(self):
        return float(np.square(self.joined).sum()) / self.n_pairs

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Workspace space = self.sizes
        cdef Py_ssize_t cluster = self.largest_first[task]
        cdef Prim prim
        prim.cluster = self.between(self.starts[cluster], self.starts[cluster + 1])
        # Not scratch: every thread would be given room for the largest cluster.
        cdef char* memory = <char*>calloc(give_prim_memory(&prim, NULL, space.d) + 64, 1)
        if memory == NULL:
            self.out_of_memory = True
            return
        give_memory(&space, scratch)
        give_prim_memory(&prim, memory, space.d)
        self.plant(&prim)
        self.grow(&space, &prim, self.n_joined + cluster)
        self.heaviest[cluster] = prune_leaves(&prim.tree, self.marks)
        free(memory)

    cdef void plant(self, Prim* prim) noexcept nogil:
        """Queue the nodes, and start the tree with the first of least core distance."""
        cdef Keyed* queue = prim.queue
        cdef Py_ssize_t i, root = 0, n = prim.cluster.count
        for i in range(n):
            queue[i] = Keyed(self.cores[prim.cluster.rows[i]], i, NULL)
        qsort(queue, n, sizeof(Keyed), compare)
        for i in range(1, n):
            if queue[i].key <= queue[0].key * (1 + TIE) and queue[i].item < queue[root].item:
                root = i
        join(&prim.tree, prim.cluster.rows[queue[root].item], queue[root].key, 0, 0)
        for i in range(root, 0, -1):
            queue[i] = queue[i - 1]
        fill(prim.frontier.core, n + PANEL, INFINITY)
        fill(prim.frontier.weight, n + PANEL, INFINITY)

    cdef void grow(self, Workspace* space, Prim* prim, double* n_joined) noexcept nogil:
        cdef Py_ssize_t count, admitted = 1, n = prim.cluster.count
        cdef double lightest = INFINITY
        while prim.tree.count < n and not self.cancelled:
            if admitted < n and prim.queue[admitted].key <= lightest * (1 + TIE):
                count = min(batch_size(n), n - admitted)
                lightest = min(lightest, self.admit(space, prim, prim.queue + admitted, count))
                admitted += count
                continue
            join_from_frontier(prim, first_within(&prim.frontier, lightest * (1 + TIE)), space.d)
            read_row(&self.rows, prim.tree.row[prim.tree.count - 1], space.row)
            lightest = offer_newest(prim, space.row, space.d)
            if prim.tree.count % 256 == 0 or prim.tree.count == n:
                n_joined[0] = prim.tree.count

    cdef double admit(
        self, Workspace* space, Prim* prim, const Keyed* nodes, Py_ssize_t count
    ) noexcept nogil:
        """Bring some nodes into the frontier, and return the lightest of their edges."""
        cdef Waiting* batch = &prim.batch
        cdef Py_ssize_t i, kept, stride
        cdef double lightest = INFINITY
        for i in range(count):
            batch.node[i], batch.core[i], batch.weight[i] = nodes[i].item, nodes[i].key, INFINITY
            prim.batch_rows[i] = prim.cluster.rows[nodes[i].item]
        prim.caught_up = 0
        while count and not self.cancelled:
            stride = max(prim.caught_up // 2, <Py_ssize_t>CATCH_UP)
            stride = min(stride, prim.tree.count - prim.caught_up)
            self.meet(
                space, Listed(prim.batch_rows, count),
                Listed(prim.tree.row + prim.caught_up, stride), offer_strip, prim,
            )
            prim.caught_up += stride
            kept = 0
            for i in range(count):
                if batch.weight[i] <= batch.core[i] or prim.caught_up == prim.tree.count:
                    lightest = min(lightest, batch.weight[i])
                    self.enter_frontier(space, prim, i)
                else:
                    move(batch, i, batch, kept)
                    prim.batch_rows[kept] = prim.batch_rows[i]
                    kept += 1
            count = kept
        return lightest

    cdef void enter_frontier(self, Workspace* space, Prim* prim, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t f, slot = prim.frontier.count
        cdef real* lane = lane_of(prim.coordinates, space.d, slot)
        move(&prim.batch, i, &prim.frontier, slot)
        read_row(&self.rows, prim.batch_rows[i], space.row)
        for f in range(space.d):
            lane[f * LANES] = space.row[f]
        prim.slot[<Py_ssize_t>prim.batch.node[i]] = slot
        prim.frontier.count += 1
