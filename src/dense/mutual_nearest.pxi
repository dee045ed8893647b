# `Nearest` among all the members of many small clusters, with each pair measured once.
#
# The clusters are taken in groups. When two groups meet, the queries total their strips as in
# `Nearest`, and the targets total them across the lanes. No group meets two others in one round,
# so no two tasks update the same row.

cdef struct GroupPair:
    void* job
    NearestLanes* panels
    Py_ssize_t start, stop  # The queries, as a range of the members.
    bint mutual  # False if a group is measured against itself.
    # One entry a target.
    double* total
    double* nearest
    int64_t* neighbor


cdef void reduce_both_ways(void* state, Strip strip) noexcept nogil:
    cdef GroupPair* groups = <GroupPair*>state
    (<MutualNearest>groups.job).reduce(groups.panels + strip.query // PANEL, strip)
    if groups.mutual:
        (<MutualNearest>groups.job).reduce_across_lanes(groups, strip)


cdef class MutualNearest(Nearest):
    """Group g has the clusters from firsts[g]. Run it while `next_round()` is true."""

    cdef const int64_t* firsts
    cdef Py_ssize_t n_groups, round, largest

    def __init__(self, pairs, *, codes, clusters, firsts, means):
        Nearest.__init__(
            self, pairs, queries=clusters.rows, codes=codes, clusters=clusters, means=means
        )
        self.firsts, self.n_groups = <int64_t*>self.hold(firsts, "int64", 2), len(firsts) - 1
        self.largest = divide_up(np.diff(np.append(0, clusters.stops)[firsts]).max(), PANEL) * PANEL
        self.sizes = new_workspace(pairs, self.largest)
        self.scratch_bytes = give_memory(&self.sizes, NULL)
        self.scratch_bytes += self.largest // PANEL * sizeof(NearestLanes)
        self.scratch_bytes += self.largest * 3 * sizeof(double)
        self.round, self.n_tasks = -1, self.n_groups
        self.cost /= 2 * self.n_groups

    def next_round(self):
        """In round r, groups meet whose numbers add up to r, modulo the number of groups."""
        self.round += 1
        return self.round < self.n_groups

    cdef inline Py_ssize_t start_of(self, Py_ssize_t group) noexcept nogil:
        return self.search.stops[self.firsts[group] - 1] if group else 0

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t other = (self.round + self.n_groups - task) % self.n_groups
        if other < task:
            return
        cdef Workspace space = self.sizes
        cdef RowList targets = self.between(self.start_of(other), self.start_of(other + 1))
        cdef Py_ssize_t i, j, start = self.start_of(task), stop = self.start_of(task + 1)
        cdef Means means = self.search.means
        cdef GroupPair groups
        groups.job, groups.mutual = <void*>self, other != task
        groups.start, groups.stop = start, stop
        groups.panels = <NearestLanes*>(scratch + give_memory(&space, scratch))
        groups.total = <double*>(groups.panels + self.largest // PANEL)
        groups.nearest = groups.total + self.largest
        groups.neighbor = <int64_t*>(groups.nearest + self.largest)
        for i in range(divide_up(stop - start, PANEL)):
            j = start + i * PANEL
            self.begin(groups.panels + i, j, min(stop - j, <Py_ssize_t>PANEL))
            groups.panels[i].cluster = self.firsts[other]
            groups.panels[i].first_target = self.start_of(other)
        for j in range(targets.count):
            groups.total[j], groups.nearest[j] = 0, means.nearest[targets.rows[j]]
            groups.neighbor[j] = means.neighbor[targets.rows[j]]
        self.measure_pairs(&space, self.between(start, stop), targets, reduce_both_ways, &groups)
        for j in range(targets.count):
            means.nearest[targets.rows[j]] = groups.nearest[j]
            means.neighbor[targets.rows[j]] = groups.neighbor[j]
        for i in range(divide_up(stop - start, PANEL)):
            j = start + i * PANEL
            self.end(groups.panels + i, j, min(stop - j, <Py_ssize_t>PANEL))

    cdef void reduce_across_lanes(self, const GroupPair* groups, Strip strip) noexcept nogil:
        cdef Py_ssize_t lane, j, cluster, first = groups.start + strip.query
        cdef double* total = groups.total + strip.target
        cdef double* nearest = groups.nearest + strip.target
        cdef int64_t* neighbor = groups.neighbor + strip.target
        cdef double weight, distance, inverse_count, tie = self.search.means.tie
        for lane in range(min(groups.stop - first, <Py_ssize_t>PANEL)):
            weight = weight_of(&self.rows, self.row_ids[first + lane])
            for j in range(strip.count):
                distance = strip.distances[j * PANEL + lane]
                total[j] += weight * distance
            cluster = groups.panels[strip.query // PANEL].code[lane]
            if first + lane + 1 == self.search.stops[cluster]:
                inverse_count = 1 / self.search.counts[cluster]
                for j in range(strip.count):
                    keep_nearer(total[j] * inverse_count, cluster, tie, nearest + j, neighbor + j)
                    total[j] = 0
