# `Nearest` among all the members of many small clusters, with each pair measured once.
#
# The clusters are taken in groups. When two groups meet, the queries total their strips as in
# `Nearest`, and the targets total them across the lanes. No group meets two others in one round,
# so no two tasks update the same row.

cdef struct Meeting:
    void* job
    NearestLanes* panels
    Py_ssize_t start, stop  # The queries, as a range of the members.
    bint mutual
    # One entry a target.
    double* total
    double* nearest
    int64_t* neighbor


cdef void reduce_both_ways(void* state, Strip strip) noexcept nogil:
    cdef Meeting* meeting = <Meeting*>state
    (<MutualNearest>meeting.job).reduce(meeting.panels + strip.query // PANEL, strip)
    if meeting.mutual:
        (<MutualNearest>meeting.job).reduce_across_lanes(meeting, strip)


cdef class MutualNearest(Nearest):
    """Group g has the clusters from firsts[g]. Run it while `next_round()` is true."""

    cdef const int64_t* firsts
    cdef Py_ssize_t n_groups, round, largest

    def __init__(self, points, members, codes, weights, form, double p, counts, firsts, found):
        Nearest.__init__(
            self, points, members.rows, codes, points, members.rows, weights, form, p,
            0, members.starts[1:], counts, None, found,
        )
        self.firsts, self.n_groups = <int64_t*>self.hold(firsts, "int64"), len(firsts) - 1
        self.largest = divide_up(np.diff(members.starts[firsts]).max(), PANEL) * PANEL
        self.sizes = new_workspace(form, p, self.rows.d, self.largest)
        self.scratch_bytes = give_memory(&self.sizes, NULL)
        self.scratch_bytes += self.largest // PANEL * sizeof(NearestLanes)
        self.scratch_bytes += self.largest * 3 * sizeof(double)
        self.round, self.n_tasks = -1, self.n_groups
        self.cost /= 2 * self.n_groups

    def next_round(self):
        """In round r, groups meet whose numbers add up to r, modulo the number of groups."""
        self.round, self.n_started = self.round + 1, 0
        return self.round < self.n_groups

    cdef inline Py_ssize_t start_of(self, Py_ssize_t group) noexcept nogil:
        return self.stops[self.firsts[group] - 1] if group else 0

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t other = (self.round + self.n_groups - task) % self.n_groups
        if other < task:
            return
        cdef Workspace space = self.sizes
        cdef Listed targets = self.between(self.start_of(other), self.start_of(other + 1))
        cdef Py_ssize_t i, j, start = self.start_of(task), stop = self.start_of(task + 1)
        cdef Meeting meeting
        meeting.job, meeting.mutual = <void*>self, other != task
        meeting.start, meeting.stop = start, stop
        meeting.panels = <NearestLanes*>(scratch + give_memory(&space, scratch))
        meeting.total = <double*>(meeting.panels + self.largest // PANEL)
        meeting.nearest = meeting.total + self.largest
        meeting.neighbor = <int64_t*>(meeting.nearest + self.largest)
        for i in range(divide_up(stop - start, PANEL)):
            j = start + i * PANEL
            self.begin(meeting.panels + i, j, min(stop - j, <Py_ssize_t>PANEL))
            meeting.panels[i].cluster = self.firsts[other]
            meeting.panels[i].first_target = self.start_of(other)
        for j in range(targets.count):
            meeting.total[j], meeting.nearest[j] = 0, self.nearest[targets.rows[j]]
            meeting.neighbor[j] = self.neighbor[targets.rows[j]]
        self.meet(&space, self.between(start, stop), targets, reduce_both_ways, &meeting)
        for j in range(targets.count):
            self.nearest[targets.rows[j]] = meeting.nearest[j]
            self.neighbor[targets.rows[j]] = meeting.neighbor[j]
        for i in range(divide_up(stop - start, PANEL)):
            j = start + i * PANEL
            self.end(meeting.panels + i, j, min(stop - j, <Py_ssize_t>PANEL))

    cdef void reduce_across_lanes(self, const Meeting* meeting, Strip strip) noexcept nogil:
        cdef Py_ssize_t lane, j, cluster, first = meeting.start + strip.query
        cdef double* total = meeting.total + strip.target
        cdef double* nearest = meeting.nearest + strip.target
        cdef int64_t* neighbor = meeting.neighbor + strip.target
        cdef double weight, distance, inverse_count, tie = self.tie
        for lane in range(min(meeting.stop - first, <Py_ssize_t>PANEL)):
            weight = weight_of(&self.target_source, self.listed[first + lane])
            for j in range(strip.count):
                distance = strip.distances[j * PANEL + lane]
                total[j] += weight * distance
            cluster = meeting.panels[strip.query // PANEL].code[lane]
            if first + lane + 1 == self.stops[cluster]:
                inverse_count = 1 / self.counts[cluster]
                for j in range(strip.count):
                    keep_nearer(total[j] * inverse_count, cluster, tie, nearest + j, neighbor + j)
                    total[j] = 0
