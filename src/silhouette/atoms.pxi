# The mean distances of several labelings from one pass over the pairs.
#
# Rows that share a cluster in every labeling form an atom. A query's sum of distances to an atom
# is measured once, and added to that atom's cluster in each labeling. The clusters of all the
# labelings are numbered in one series, as columns.

from silhouette.means cimport offer


cdef struct AtomPass:
    void* job
    double* tables  # For each panel of the task and each column, a total in each lane.
    # The loaded targets are runs of one atom each.
    int64_t* targets
    int64_t* run_stops
    int64_t* run_atoms
    Py_ssize_t n_targets, n_runs
    # How far the current panel has got.
    Py_ssize_t run
    double totals[PANEL]


cdef void reduce_atoms(void* state, Strip strip) noexcept nogil:
    (<AtomMeans>(<AtomPass*>state).job).reduce(<AtomPass*>state, strip)


cdef class AtomMeans(PairJob):
    """Fills `means`, whose arrays have shape (labelings, n), at the rows of `atoms`.

    Labeling l has the columns from `firsts[l]`, and `columns[a, l]` is that of atom a, or -1 if its
    rows are left out. A task takes `height` rows, and the columns that `needs[task]` marks.
    """

    cdef Groups atoms
    cdef const int32_t* columns
    cdef const int64_t* firsts
    cdef const int64_t* first_atoms  # Of each task.
    cdef const double* counts
    cdef const uint8_t* needs
    cdef Means means
    cdef Py_ssize_t n_labelings, n_columns, height

    def __init__(
        self, pairs, *, atoms, columns, firsts, counts, needs, Py_ssize_t height, means, double cost
    ):
        self.set_up(pairs, atoms.rows, len(atoms.rows))
        self.atoms, self.height, self.cost = hold_groups(self, atoms), height, cost
        self.n_labelings, self.n_columns = len(firsts) - 1, firsts[len(firsts) - 1]
        self.n_tasks = divide_up(len(atoms.rows), height)
        require(height % PANEL == 0 and columns.max() < self.n_columns, "whole panels and columns")
        self.columns = <int32_t*>self.hold(columns, "int32", self.atoms.k * self.n_labelings)
        self.firsts = <int64_t*>self.hold(firsts, "int64")
        first_atoms = atoms.starts.searchsorted(height * np.arange(self.n_tasks), "right") - 1
        self.first_atoms = <int64_t*>self.hold(first_atoms, "int64")
        self.counts = <double*>self.hold(counts, "float64", self.n_columns)
        self.needs = <uint8_t*>self.hold(needs, "bool", self.n_tasks * self.n_columns)
        self.means = hold_means(self, means, self.n_labelings * self.rows.n)
        self.scratch_bytes += (height * self.n_columns + 3 * self.sizes.capacity) * sizeof(double)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Workspace space = self.sizes
        cdef Py_ssize_t atom, at, count, start = task * self.height
        cdef RowList queries = self.between(
            start, min(start + self.height, self.atoms.starts[self.atoms.k])
        )
        cdef const uint8_t* needs = self.needs + task * self.n_columns
        cdef AtomPass state
        state.job, state.n_targets, state.n_runs = <void*>self, 0, 0
        state.tables = <double*>(scratch + give_memory(&space, scratch))
        state.targets = <int64_t*>(state.tables + self.height * self.n_columns)
        state.run_stops = state.targets + space.capacity
        state.run_atoms = state.run_stops + space.capacity
        fill(state.tables, self.height * self.n_columns, 0)
        for atom in range(self.atoms.k):
            at = self.atoms.starts[atom]
            while at < self.atoms.starts[atom + 1] and self.is_needed(atom, needs):
                count = min(self.atoms.starts[atom + 1] - at, space.capacity - state.n_targets)
                memcpy(state.targets + state.n_targets, self.row_ids + at, count * sizeof(int64_t))
                at, state.n_targets = at + count, state.n_targets + count
                state.run_stops[state.n_runs], state.run_atoms[state.n_runs] = state.n_targets, atom
                state.n_runs += 1
                if state.n_targets == space.capacity:
                    self.measure(&space, queries, &state)
        self.measure(&space, queries, &state)
        self.close(task, queries, state.tables)

    cdef inline bint is_needed(self, Py_ssize_t atom, const uint8_t* needs) noexcept nogil:
        cdef Py_ssize_t labeling, column
        for labeling in range(self.n_labelings):
            column = self.columns[atom * self.n_labelings + labeling]
            if column >= 0 and needs[column]:
                return not self.cancelled
        return False

    cdef void measure(self, Workspace* space, RowList queries, AtomPass* state) noexcept nogil:
        cdef RowList targets = RowList(state.targets, state.n_targets)
        self.measure_pairs(space, queries, targets, reduce_atoms, state)
        state.n_targets = state.n_runs = 0

    cdef void reduce(self, AtomPass* state, Strip strip) noexcept nogil:
        cdef Py_ssize_t stop, labeling, lane, j = 0
        cdef double* table = state.tables + strip.query * self.n_columns
        cdef const int32_t* columns
        cdef double* sums
        cdef double totals[PANEL]
        if strip.target == 0:
            state.run = 0
            fill(state.totals, PANEL, 0)
        while j < strip.count:
            stop = min(state.run_stops[state.run] - strip.target, strip.count)
            add_to_lanes(strip.distances + j * PANEL, strip.weights + j, stop - j, state.totals)
            j = stop
            if strip.target + j == state.run_stops[state.run]:
                for lane in range(PANEL):
                    totals[lane], state.totals[lane] = state.totals[lane], 0
                columns = self.columns + state.run_atoms[state.run] * self.n_labelings
                for labeling in range(self.n_labelings):
                    if columns[labeling] >= 0:
                        sums = table + columns[labeling] * PANEL
                        for lane in range(PANEL):
                            sums[lane] += totals[lane]
                state.run += 1

    cdef void close(self, Py_ssize_t task, RowList queries, const double* tables) noexcept nogil:
        """Read each query's own and nearest cluster, in each labeling, from its totals."""
        cdef Py_ssize_t query, labeling, column, own, at, atom = self.first_atoms[task]
        cdef const double* totals
        cdef double mean
        for query in range(queries.count):
            atom += task * self.height + query == self.atoms.starts[atom + 1]
            totals = tables + query // PANEL * PANEL * self.n_columns + query % PANEL
            for labeling in range(self.n_labelings):
                own = self.columns[atom * self.n_labelings + labeling]
                at = labeling * self.rows.n + queries.rows[query]
                for column in range(self.firsts[labeling], self.firsts[labeling + 1]):
                    if self.needs[task * self.n_columns + column] and own >= 0:
                        mean = totals[column * PANEL] / self.counts[column]
                        if column == own:
                            self.means.own[at] = mean
                        else:
                            offer(self.means, at, column - self.firsts[labeling], mean)
