# Each cluster's minimum spanning tree, where an edge weighs max(distance, both core distances).
#
# This is Prim's algorithm, with one economy. No edge of a row is lighter than its core distance,
# so a row cannot be next while a lighter edge is on offer, and until then is not looked at. Rows
# are admitted in batches, by core distance. A batch catches up with the tree on whole tiles, and
# each row stops at the first edge as light as its core distance. Only the few rows that are
# admitted and not yet joined, the frontier, are measured against each new node one at a time.

from libc.stdlib cimport calloc, free

cdef enum:
    # Nodes that a batch meets before it sheds its settled rows. Fewer means more loading.
    CATCH_UP = 4 * STRIP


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


cdef class SpanningTrees(ExtremesJob):
    """Finds each group's `sparseness`, and which rows are `internal`.

    Distances are squared Euclidean, Manhattan or given. Of equal choices, the row that comes first
    in its group is taken.
    """

    cdef const int64_t* starts
    cdef const int64_t* largest_first
    cdef const double* core_distances
    cdef double* heaviest
    cdef uint8_t* marks
    cdef double* n_joined
    cdef object joined
    cdef double n_pairs
    cdef readonly object sparseness, internal
    cdef readonly bint out_of_memory

    def __init__(self, pairs, groups, *, core_distances):
        sizes = groups.sizes
        self.set_up(pairs, groups.rows, sizes.max())
        require(self.sizes.form in (SQUARED, MANHATTAN), "squared or Manhattan distances")
        self.starts, self.n_tasks = hold_groups(self, groups).starts, len(sizes)
        self.largest_first = <int64_t*>self.hold(np.argsort(-sizes).astype("int64"), "int64")
        self.core_distances = <double*>self.hold(core_distances, "float64", self.rows.n)
        self.sparseness, self.internal = np.empty(len(sizes)), np.zeros(self.rows.n, "bool")
        self.heaviest = <double*>address_of(self.sparseness)
        self.marks = <uint8_t*>address_of(self.internal)
        self.joined, self.n_pairs = np.zeros(len(sizes)), np.square(sizes, dtype=float).sum()
        self.n_joined = <double*>address_of(self.joined)
        self.cost = self.cost_of(sizes, sizes / 2) + 100 * len(groups.rows)

    @property
    def fraction_done(self):
        return float(np.square(self.joined).sum()) / self.n_pairs

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Workspace space = self.sizes
        cdef Py_ssize_t cluster = self.largest_first[task]
        cdef Prim prim
        prim.form, prim.matrix = space.form, &self.matrix if self.matrix.data else NULL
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
        cdef SortOrder order = SortOrder(NULL, &self.cancelled)
        cdef Py_ssize_t i, root = 0, n = prim.cluster.count
        for i in range(n):
            queue[i] = Keyed(self.core_distances[prim.cluster.rows[i]], i, &order)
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
        cdef Py_ssize_t count, node, admitted = 1, n = prim.cluster.count
        cdef double lightest = INFINITY
        while prim.tree.count < n and not self.cancelled:
            if admitted < n and prim.queue[admitted].key <= lightest * (1 + TIE):
                count = min(batch_size(n), n - admitted)
                lightest = min(lightest, self.admit(space, prim, prim.queue + admitted, count))
                admitted += count
                continue
            node = first_within(&prim.frontier, lightest * (1 + TIE))
            join_from_frontier(prim, &self.rows, node, space.row)
            lightest = offer_newest(prim, &self.rows, space.row)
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
            self.measure_pairs(
                space, RowList(prim.batch_rows, count),
                RowList(prim.tree.row + prim.caught_up, stride), offer_strip, prim,
            )
            prim.caught_up += stride
            kept = 0
            for i in range(count):
                if batch.weight[i] <= batch.core[i] or prim.caught_up == prim.tree.count:
                    lightest = min(lightest, batch.weight[i])
                    take_slot(prim, &self.rows, batch, i, prim.frontier.count, space.row)
                    prim.frontier.count += 1
                else:
                    move(batch, i, batch, kept)
                    prim.batch_rows[kept] = prim.batch_rows[i]
                    kept += 1
            count = kept
        return lightest
