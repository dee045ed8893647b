# What the dense and the general `Nearest` share: all but the loop that totals the distances.
#
# A panel of queries is measured against whole clusters, one after the other. Each lane totals its
# distances to the current cluster, and at the cluster's end keeps it if it is the nearest so far.

from silhouette.means cimport Means, hold_means, keep_nearer


cdef struct NearestSearch:
    const int32_t* codes  # Each query row's own cluster.
    Means means
    # The rest is an `arguments.TargetClusters`.
    int64_t first_cluster
    const int64_t* stops
    const double* counts
    const double* extras


cdef struct NearestLanes:
    double total[PANEL]  # The general kernel keeps its own, for all panels side by side.
    double own[PANEL]
    double nearest[PANEL]
    int64_t neighbor[PANEL]
    int64_t code[PANEL]
    int64_t cluster  # The one being totalled, counted from `first_cluster`.
    int64_t first_target  # Where the panel's targets start among all of the job's.


cdef NearestSearch hold_search(Job job, Py_ssize_t n, codes, clusters, means) except *:
    cdef Py_ssize_t k = len(clusters.stops)
    require(k and clusters.stops[k - 1] == len(clusters.rows), "clusters that end with their rows")
    return NearestSearch(
        <int32_t*>job.hold(codes, "int32", n),
        hold_means(job, means, n),
        clusters.first,
        <int64_t*>job.hold(clusters.stops, "int64"),
        <double*>job.hold(clusters.counts, "float64", k),
        <double*>job.hold(clusters.extras, "float64", k, OPTIONAL),
    )


cdef inline void load_lanes(
    NearestLanes* lanes, const NearestSearch* search, const int64_t* row_ids, Py_ssize_t available
) noexcept nogil:
    """Start on as many of the available rows as fit. Spare lanes repeat the last."""
    cdef Py_ssize_t i, row
    lanes.cluster = lanes.first_target = 0
    for i in range(PANEL):
        row = row_ids[min(i, available - 1)]
        lanes.total[i], lanes.own[i], lanes.code[i] = 0, search.means.own[row], search.codes[row]
        lanes.nearest[i], lanes.neighbor[i] = search.means.nearest[row], search.means.neighbor[row]


cdef inline void close_cluster(
    NearestLanes* panels, Py_ssize_t n_panels, double* totals, const NearestSearch* search
) noexcept nogil:
    """Turn the totals into mean distances to the current cluster, and go on to the next."""
    cdef Py_ssize_t i, panel, c = panels.cluster
    cdef int64_t cluster = search.first_cluster + c
    cdef double mean, own, tie = search.means.tie, inverse_count = 1 / search.counts[c]
    cdef double extra = search.extras[c] if search.extras else 0
    cdef NearestLanes* lanes
    for panel in range(n_panels):
        lanes = panels + panel
        for i in range(PANEL):
            mean, own = totals[i] * inverse_count + extra, lanes.own[i]
            totals[i] = 0
            lanes.own[i] = mean if lanes.code[i] == cluster else own
            mean = INFINITY if lanes.code[i] == cluster else mean
            keep_nearer(mean, cluster, tie, &lanes.nearest[i], &lanes.neighbor[i])
        totals += PANEL
    panels.cluster += 1


cdef inline void store_lanes(
    const NearestLanes* lanes, Means means, const int64_t* row_ids, Py_ssize_t available
) noexcept nogil:
    cdef Py_ssize_t i, row
    for i in range(min(available, <Py_ssize_t>PANEL)):
        row = row_ids[i]
        means.own[row] = lanes.own[i]
        means.nearest[row], means.neighbor[row] = lanes.nearest[i], lanes.neighbor[i]
