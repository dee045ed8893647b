"""The general kernel: pairs of sparse rows, and the distances that the dense kernel lacks."""

include "core/rows.pxi"
include "core/powers.pxi"
include "forms.pxi"
include "workspace.pxi"
include "silhouette/waves.pxi"
include "silhouette/nearest_lanes.pxi"

cdef enum:
    # Common values of the loaded queries, which should stay in the second-level cache.
    LOADED_VALUES = 1 << 16
    # Queries are loaded in multiples of this, which is whole chunks on every instruction set.
    HEIGHT_STEP = 32
    # Tasks wanted, so that threads finish together.
    MIN_TASKS = 16
    # Targets in a piece of a block.
    PIECE_WIDTH = 1 << 13


cdef struct Costs:
    # Roughly, nanoseconds to load a query, to read a target, and to measure a pair.
    double query, target, pair


cdef Costs costs_of(pairs) except *:
    queries, targets = pairs.queries, pairs.targets
    (n, d), m = queries.common.shape, targets.common.shape[0]
    query = 20 + 2 * d + 10 * len(queries.rare.values) / n
    target = 20 + d + 4 * len(targets.rare.values) / m
    shared = (queries.rare.frequencies / n * targets.rare.frequencies).sum() / m
    if pairs.form == "chebyshev":  # A pair that shares a rare feature is measured directly.
        shared = min(shared, 1) * target
    return Costs(query, target, 0.4 + d * pairs.feature_cost + shared)


def nanoseconds_per_pair(pairs):
    return costs_of(pairs).pair


cdef Py_ssize_t height_for(pairs, double n_queries) except -1:
    """How many of so many queries a task loads.

    Looking up a target's rare features takes as long for any number, so sparse rows load more.
    """
    least, most = (256, 2048) if pairs.queries.rare.n_features else (64, 512)
    fit = max(LOADED_VALUES // pairs.queries.common.shape[1] // HEIGHT_STEP, 1)
    wanted = <Py_ssize_t>ceil(n_queries / <double>(MIN_TASKS * HEIGHT_STEP))
    return min(max(wanted * HEIGHT_STEP, least), most, fit * HEIGHT_STEP)


cdef class GeneralJob(Job):
    """Each task loads at most `height` queries, and measures targets against them one by one."""

    cdef Workspace sizes
    cdef Costs costs
    cdef Py_ssize_t height
    cdef bint same  # Whether the targets are rows of the same array as the queries.
    cdef int64_t* undefined_pairs
    cdef object undefined_array  # For each task: the rows of a pair with no distance, or -1.

    cdef set_up(self, pairs, Py_ssize_t height, Py_ssize_t max_tasks):
        """A thread's scratch is its workspace, and then a total for each query."""
        cdef Workspace* space = &self.sizes
        queries, targets = pairs.queries, pairs.targets
        self.costs, self.height, self.same = costs_of(pairs), height, queries is targets
        space.form, space.p, space.width = FORMS[pairs.form], pairs.p, queries.width
        space.queries = hold_source(self, queries, pairs.weights)
        space.targets = hold_source(self, targets, pairs.weights)
        space.d, space.n_rare = space.queries.common.d, queries.rare.n_features
        require(
            space.targets.common.d in (space.d, 2 * space.d)
            and targets.rare.n_features == space.n_rare
            and (space.form != HAVERSINE or space.targets.common.d == space.d == 3),
            "targets as wide as the queries",
        )
        if space.form == GOWER:
            space.factors = <double*>self.hold(pairs.factors, "float64", 2 * space.d)
        else:
            space.factors = <double*>self.hold(
                pairs.factors, "float64", space.d + space.n_rare, OPTIONAL
            )
        space.capacity = divide_up(height, CHUNK) * CHUNK
        space.max_postings = min(height * queries.rare.longest, len(queries.rare.values))
        space.max_length = queries.rare.longest + targets.rare.longest
        self.scratch_bytes = give_memory(space, NULL) + space.capacity * sizeof(double)
        self.undefined_array = np.full((max_tasks, 2), -1, "int64")
        self.undefined_pairs = <int64_t*>address_of(self.undefined_array)

    @property
    def undefined(self):
        """The rows of a pair whose distance came out as NaN or infinite; None if none did."""
        pairs = self.undefined_array[:self.n_tasks]
        return tuple(pairs[(pairs >= 0).argmax() // 2]) if pairs.max(initial=-1) >= 0 else None

    cdef double cost_of(self, double height, double width) noexcept:
        return height * (self.costs.query + self.costs.pair * width) + self.costs.target * width

    cdef double* load(
        self, Workspace* space, const int64_t* row_ids, Py_ssize_t count, char* scratch
    ) noexcept nogil:
        """Give the workspace memory and its queries, and return their totals, set to 0."""
        space[0] = self.sizes
        cdef double* totals = <double*>(scratch + give_memory(space, scratch))
        load_queries(space, row_ids, count)
        return <double*>memset(totals, 0, space.padded * sizeof(double))

    cdef inline double add_target(
        self, const Workspace* space, int64_t target, double* totals, Py_ssize_t task
    ) noexcept nogil:
        """Add the weighted target to each lane's total, and return the lanes' weighted sum.

        A row is not measured against itself, but it is against its own repeats.
        """
        cdef Py_ssize_t at
        cdef double weight = weight_of(&space.targets.common, target), total
        cdef vec itself = splat(target if self.same else -1), sums = splat(0), distances, twins
        measure(space, target)
        for at from 0 <= at < space.padded by LANES:
            distances = load(space.distances + at)
            twins = distances * splat((weight - 1) / weight) if weight > 1 else splat(0)
            distances = if_less(
                vabs(load(space.numbers + at) - itself), splat(0.5), twins, distances
            )
            store(totals + at, load(totals + at) + distances * splat(weight))
            sums = sums + distances * load(space.weights + at)
        total = add_lanes(sums)
        if not total < INFINITY and self.undefined_pairs[2 * task] < 0:
            at = 0
            while at < space.size - 1 and totals[at] < INFINITY:
                at += 1
            self.undefined_pairs[2 * task] = space.rows[at]
            self.undefined_pairs[2 * task + 1] = target
        return total


cdef class BlockSums(GeneralJob):
    """Adds to `sums`, which runs parallel to `row_ids`. Run it while `next_wave()` is true."""

    cdef const int64_t* row_ids
    cdef Waves waves

    def __init__(self, pairs, *, row_ids, blocks, sums):
        self.row_ids = <int64_t*>self.hold(row_ids, "int64")
        self.waves = hold_blocks(self, blocks, len(row_ids), sums)
        heights = blocks["query_stop"] - blocks["query_start"]
        area = (heights * (blocks["target_stop"] - blocks["target_start"]).astype(float)).sum()
        cdef Py_ssize_t height = height_for(pairs, 2 * sqrt(area))
        cdef PartSize width = PartSize(PIECE_WIDTH, PIECE_WIDTH)
        size_pieces(self, &self.waves, PartSize(height, height), width)
        self.set_up(pairs, min(height, heights.max(initial=1)), self.waves.max_pieces)

    def next_wave(self):
        """Add up the wave that was just run, cut the next, and return whether there is one."""
        cdef Py_ssize_t task
        cdef Block piece
        self.n_tasks, self.cost = cut_wave(&self.waves), 0
        for task in range(self.n_tasks):
            piece = self.waves.pieces[task].block
            self.cost += self.cost_of(
                piece.query_stop - piece.query_start, piece.target_stop - piece.target_start
            )
        return self.n_tasks > 0

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Workspace space
        cdef Piece piece = self.waves.pieces[task]
        cdef Py_ssize_t j, count = piece.block.query_stop - piece.block.query_start
        cdef const int64_t* targets = self.row_ids + piece.block.target_start
        cdef double* totals = self.load(
            &space, self.row_ids + piece.block.query_start, count, scratch
        )
        cdef double total
        for j in range(piece.block.target_stop - piece.block.target_start):
            if self.cancelled:
                break
            total = self.add_target(&space, targets[j], totals, task)
            if piece.target_sums:
                piece.target_sums[j] = total
        memcpy(piece.query_sums, totals, count * sizeof(double))
        unload_queries(&space)


cdef class Scan(GeneralJob):
    """The base of the jobs in which each task measures some of the queries against every target."""

    cdef const int64_t* queries
    cdef const int64_t* targets
    cdef Py_ssize_t n_queries, n_targets

    cdef set_up_scan(self, pairs, queries, targets):
        self.queries, self.n_queries = <int64_t*>self.hold(queries, "int64"), len(queries)
        self.targets, self.n_targets = <int64_t*>self.hold(targets, "int64"), len(targets)
        cdef Py_ssize_t height = height_for(pairs, self.n_queries)
        self.n_tasks = divide_up(self.n_queries, height)
        self.set_up(pairs, height, self.n_tasks)
        self.cost = self.n_tasks * self.cost_of(height, self.n_targets)

    cdef double* begin(self, Workspace* space, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t first = task * self.height, count = min(self.height, self.n_queries - first)
        return self.load(space, self.queries + first, count, scratch)


cdef class Distances(Scan):
    """Sets distances[j, i] to the distance between targets[j] and queries[i]."""

    cdef double* out
    cdef readonly object distances

    def __init__(self, pairs, *, queries, targets):
        self.set_up_scan(pairs, queries, targets)
        self.distances = np.empty((self.n_targets, self.n_queries))
        self.out = <double*>address_of(self.distances)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Workspace space
        cdef Py_ssize_t j
        cdef double* out = self.out + task * self.height
        self.begin(&space, task, scratch)
        for j in range(self.n_targets):
            if self.cancelled:
                break
            measure(&space, self.targets[j])
            memcpy(out + j * self.n_queries, space.distances, space.size * sizeof(double))
        unload_queries(&space)


cdef class Nearest(Scan):
    """Updates `means` at the rows `queries`, from their distances to every row of `clusters`."""

    cdef NearestSearch search

    def __init__(self, pairs, *, queries, codes, clusters, means):
        self.set_up_scan(pairs, queries, clusters.rows)
        self.search = hold_search(self, self.sizes.queries.common.n, codes, clusters, means)
        self.scratch_bytes += self.sizes.capacity // PANEL * sizeof(NearestLanes)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Workspace space
        cdef double* totals = self.begin(&space, task, scratch)
        cdef NearestLanes* panels = <NearestLanes*>(totals + space.capacity)
        cdef Py_ssize_t i, j, size = space.size, n_panels = divide_up(size, PANEL)
        for i in range(n_panels):
            load_lanes(panels + i, &self.search, space.rows + i * PANEL, size - i * PANEL)
        for j in range(self.n_targets):
            if self.cancelled:
                break
            self.add_target(&space, self.targets[j], totals, task)
            if j + 1 == self.search.stops[panels.cluster]:
                close_cluster(panels, n_panels, totals, &self.search)
        for i in range(n_panels):
            store_lanes(panels + i, self.search.means, space.rows + i * PANEL, size - i * PANEL)
        unload_queries(&space)
