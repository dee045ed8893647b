# A thread's working copy of some queries, one a lane, and their distances to one target at a time.
#
# Rows have common features, held densely, and rare ones, held sparsely; either may be absent.
# Common features are measured directly. A pair's total over the rare ones is what each row would
# total alone, corrected for the features that they share, which an inverted index of the
# queries lists. That can cancel, so a pair with too small a total is redone by merging its rows.

from libc.math cimport ceil, pow

cdef enum:
    # Vectors of queries whose totals stay in registers.
    DEPTH = 4
    CHUNK = DEPTH * LANES

cdef double CANCELLED = 1.0 / 1024  # A total under this share of its parts has lost too much.
cdef double UNDERFLOWED = 1e-270


cdef struct Source:
    Rows common  # A centroid has twice the values: its rounded ones, and then their rests.
    const int64_t* starts  # Of each row's rare values; NULL if there are no rare features.
    const int32_t* features
    const double* values
    const double* rests  # Or NULL.
    const double* drifts  # Or NULL. The square of the difference of two is taken off their total.


cdef struct Postings:
    int64_t start
    int64_t length  # 0 for every feature while no queries are loaded.


cdef struct Workspace:
    Form form
    double p, width  # All the features of X, those that no row uses included.
    Py_ssize_t d, n_rare, capacity, max_postings, max_length
    Source queries, targets
    const double* factors  # See `arguments.Pairs`; or NULL.
    const int64_t* rows
    Py_ssize_t size, padded  # Spare lanes repeat the last row.
    double* common  # Indexed by chunk, then feature, then lane.
    double* target
    double* numbers
    double* weights  # 0 in spare lanes.
    double* n_true
    double* drifts
    double* alone[2]
    double* shared[2]
    double* distances
    Postings* index
    int32_t* posted_lanes
    double* posted_values
    double* merged[3]


cdef Source hold_source(Job job, object rows, object weights) except *:
    """From an `arguments.MixedRows`."""
    cdef Rows common = hold_rows(job, rows.common, weights)
    cdef const int64_t* starts = NULL
    rare = rows.rare
    if rare.n_features:
        starts = <int64_t*>job.hold(rare.starts, "int64", common.n + 1)
    cdef Py_ssize_t size = starts[common.n] if starts else 0
    return Source(
        common,
        starts,
        <int32_t*>job.hold(rare.features, "int32", size),
        <double*>job.hold(rare.values, "float64", size),
        <double*>job.hold(rare.rests, "float64", size, OPTIONAL),
        <double*>job.hold(rows.drifts, "float64", common.n, OPTIONAL),
    )


cdef inline double* carve_doubles(char* scratch, size_t* used, Py_ssize_t count) noexcept nogil:
    return <double*>carve(scratch, used, count * sizeof(double))


cdef size_t give_memory(Workspace* space, char* scratch) noexcept nogil:
    """Point the workspace into `scratch`, and return the number of bytes used."""
    cdef size_t used = 0
    cdef int i
    space.common = carve_doubles(scratch, &used, space.capacity * space.d)
    space.target = carve_doubles(scratch, &used, 4 * space.d)
    space.numbers = carve_doubles(scratch, &used, space.capacity)
    space.weights = carve_doubles(scratch, &used, space.capacity)
    space.n_true = carve_doubles(scratch, &used, space.capacity)
    space.drifts = carve_doubles(scratch, &used, space.capacity)
    space.distances = carve_doubles(scratch, &used, space.capacity)
    for i in range(2):
        space.alone[i] = carve_doubles(scratch, &used, space.capacity)
        space.shared[i] = carve_doubles(scratch, &used, space.capacity)
    space.index = <Postings*>carve(scratch, &used, space.n_rare * sizeof(Postings))
    space.posted_lanes = <int32_t*>carve(scratch, &used, space.max_postings * sizeof(int32_t))
    space.posted_values = carve_doubles(scratch, &used, space.max_postings + LANES)
    for i in range(3):
        space.merged[i] = carve_doubles(scratch, &used, space.max_length + space.d + LANES)
    return used


cdef inline double read_common(
    const Workspace* space, const Source* source, int64_t row, double* out
) noexcept nogil:
    """Read a row's common values. For a boolean form, return its whole count of trues."""
    cdef Py_ssize_t f, count = 0
    read_row(&source.common, row, out)
    if space.form < DICE:
        return 0
    for f in range(space.d):
        count += out[f] != 0
        out[f] = out[f] != 0
    return count + (source.starts[row + 1] - source.starts[row] if source.starts else 0)


cdef inline Totals gather_lanes(Form form, Totals totals) noexcept nogil:
    """Combine the totals of all lanes, and give the result in each."""
    cdef double lanes[LANES]
    cdef double main = add_lanes(totals.main)
    cdef int i
    if form == CHEBYSHEV:
        store(lanes, totals.main)
        main = 0
        for i in range(LANES):
            main = max(main, lanes[i])
    return Totals(splat(main), splat(add_lanes(totals.divisor)))


cdef inline double first_lane(vec x) noexcept nogil:
    cdef double lanes[LANES]
    store(lanes, x)
    return lanes[0]


cdef inline double extra_of(
    Form form, const Workspace* space, Py_ssize_t feature, double rest
) noexcept nogil:
    """The `extra` that `step` takes for a feature."""
    if form != MINKOWSKI and form != GOWER:
        return rest
    return space.factors[feature] if space.factors else 1


cdef inline Totals total_alone(
    Form form, const Workspace* space, const Source* source, int64_t row
) noexcept nogil:
    """The totals between a row's rare values and zeros."""
    cdef Py_ssize_t i, at = source.starts[row], stop = source.starts[row + 1]
    cdef double values[LANES]
    cdef double extras[LANES]
    cdef vec zero = splat(0)
    cdef Totals totals = nothing()
    while at + LANES <= stop:
        for i in range(LANES):
            extras[i] = extra_of(form, space, space.d + source.features[at + i], 0)
        totals = step(form, totals, load(source.values + at), zero, load(extras), space.p)
        at += LANES
    store(values, zero)
    store(extras, zero)
    for i in range(stop - at):
        values[i] = source.values[at + i]
        extras[i] = extra_of(form, space, space.d + source.features[at + i], 0)
    return gather_lanes(form, step(form, totals, load(values), zero, load(extras), space.p))


cdef void index_rare(Workspace* space) noexcept nogil:
    """List, for each rare feature, the lanes that have it. A list is placed when first met."""
    cdef const Source* source = &space.queries
    cdef Py_ssize_t lane, at, place, used = 0
    cdef Postings* postings
    cdef Totals alone
    for lane in range(space.size):
        for at in range(source.starts[space.rows[lane]], source.starts[space.rows[lane] + 1]):
            postings = space.index + source.features[at]
            postings.start, postings.length = -1, postings.length + 1
    for lane in range(space.size):
        for at in range(source.starts[space.rows[lane]], source.starts[space.rows[lane] + 1]):
            postings = space.index + source.features[at]
            if postings.start < 0:
                postings.start, postings.length, used = used, 0, used + postings.length
            place = postings.start + postings.length
            space.posted_lanes[place], space.posted_values[place] = lane, source.values[at]
            postings.length += 1
        alone = total_alone(space.form, space, source, space.rows[lane])
        space.alone[0][lane] = first_lane(alone.main)
        space.alone[1][lane] = first_lane(alone.divisor)


cdef void load_queries(Workspace* space, const int64_t* rows, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t lane, f, row, d = space.d
    cdef double* values
    space.rows, space.size, space.padded = rows, size, divide_up(size, CHUNK) * CHUNK
    for lane in range(space.padded):
        row = rows[min(lane, size - 1)]
        space.n_true[lane] = read_common(space, &space.queries, row, space.target)
        values = space.common + lane // CHUNK * CHUNK * d + lane % CHUNK
        for f in range(d):
            values[f * CHUNK] = space.target[f]
        space.numbers[lane] = row
        space.weights[lane] = weight_of(&space.queries.common, row) if lane < size else 0
        space.drifts[lane] = space.queries.drifts[row] if space.queries.drifts else 0
    memset(space.target, 0, 2 * d * sizeof(double))
    if space.queries.starts:
        index_rare(space)


cdef void unload_queries(Workspace* space) noexcept nogil:
    cdef const Source* source = &space.queries
    cdef Py_ssize_t lane, at
    for lane in range(space.size if source.starts else 0):
        for at in range(source.starts[space.rows[lane]], source.starts[space.rows[lane] + 1]):
            space.index[source.features[at]].length = 0


cdef inline void correct_shared(Form form, const Workspace* space, int64_t target) noexcept nogil:
    """For each feature that a lane shares with the target, swap their lone terms for the pair's."""
    cdef const Source* source = &space.targets
    cdef Py_ssize_t at, first, i, stop
    cdef Postings postings
    cdef vec x, y, extra, zero = splat(0)
    cdef Totals pair, apart
    cdef double changes[2][LANES]
    cdef const int32_t* lanes = space.posted_lanes
    cdef double* main = space.shared[0]
    for at in range(source.starts[target], source.starts[target + 1]):
        postings, y = space.index[source.features[at]], splat(source.values[at])
        stop = postings.start + postings.length
        extra = splat(extra_of(form, space, space.d + source.features[at], 0))
        for first from postings.start <= first < stop by LANES:
            x = load(space.posted_values + first)
            pair = step(form, nothing(), x, y, extra, space.p)
            apart = step(form, nothing(), x, zero, extra, space.p)
            apart = step(form, apart, zero, y, extra, space.p)
            # A maximum cannot be corrected, so those pairs are made to look cancelled.
            store(changes[0], splat(-INFINITY) if form == CHEBYSHEV else pair.main - apart.main)
            store(changes[1], pair.divisor - apart.divisor)
            for i in range(min(stop - first, <Py_ssize_t>LANES)):
                main[lanes[first + i]] += changes[0][i]
                if form == BRAY_CURTIS:
                    space.shared[1][lanes[first + i]] += changes[1][i]


cdef Py_ssize_t merge(const Workspace* space, int64_t query, int64_t target) noexcept nogil:
    """Lay two rows side by side over the features that either has, and return their number."""
    cdef const Source* a = &space.queries
    cdef const Source* b = &space.targets
    cdef double* x = space.merged[0]
    cdef double* y = space.merged[1]
    cdef double* extras = space.merged[2]
    cdef Py_ssize_t f, i = a.starts[query], j = b.starts[target], d = space.d, length = d
    cdef Py_ssize_t a_stop = a.starts[query + 1], b_stop = b.starts[target + 1]
    cdef Form form = space.form
    cdef bint in_a, in_b
    read_row(&a.common, query, x)
    for f in range(d):
        y[f], extras[f] = space.target[f], extra_of(form, space, f, space.target[d + f])
    while i < a_stop and j < b_stop:
        in_a, in_b = a.features[i] <= b.features[j], b.features[j] <= a.features[i]
        x[length], y[length] = a.values[i] * in_a, b.values[j] * in_b
        f = min(a.features[i], b.features[j])
        extras[length] = extra_of(form, space, d + f, b.rests[j] * in_b if b.rests else 0)
        i, j, length = i + in_a, j + in_b, length + 1
    for f in range(i, a_stop):
        x[length], y[length] = a.values[f], 0
        extras[length] = extra_of(form, space, d + a.features[f], 0)
        length += 1
    for f in range(j, b_stop):
        x[length], y[length] = 0, b.values[f]
        extras[length] = extra_of(form, space, d + b.features[f], b.rests[f] if b.rests else 0)
        length += 1
    for f in range(3):
        store(space.merged[f] + length, splat(0))
    return length


cdef double measure_merged(const Workspace* space, Py_ssize_t lane, int64_t target) noexcept nogil:
    cdef Form form = CHEBYSHEV if space.form == MINKOWSKI else space.form
    cdef Py_ssize_t f, length = merge(space, space.rows[lane], target)
    cdef const double* x = space.merged[0]
    cdef const double* y = space.merged[1]
    cdef Totals totals = nothing()
    cdef double largest, total = 0
    cdef vec drift
    for f from 0 <= f < length by LANES:
        totals = step(form, totals, load(x + f), load(y + f), load(space.merged[2] + f), 0)
    totals = gather_lanes(form, totals)
    if space.targets.drifts:
        drift = splat(space.drifts[lane] - space.targets.drifts[target])
        totals.main = vmax(totals.main - drift * drift, splat(0))
    largest = first_lane(finish(form, totals, 0, space.width))
    if space.form != MINKOWSKI or largest == 0:
        return largest
    for f in range(length):  # Powers are taken of shares of the largest, so that none underflows.
        total += space.merged[2][f] * pow(abs(x[f] - y[f]) / largest, space.p)
    return largest * pow(total, 1 / space.p)


cdef inline vec add_rare(
    Form form, const Workspace* space, Py_ssize_t at, Totals target, Totals* totals
) noexcept nogil:
    """Complete a vector's totals. The result is negative in the lanes that cannot be trusted."""
    cdef vec alone = load(space.alone[0] + at) + target.main, margin = splat(0)
    cdef vec rare = alone + load(space.shared[0] + at)
    store(space.shared[0] + at, splat(0))
    if form == CHEBYSHEV:
        totals.main = vmax(totals.main, vmax(load(space.alone[0] + at), target.main))
        return rare
    totals.main = totals.main + rare
    if form < DICE and form != HAMMING:  # Those count whole numbers, which lose nothing.
        margin = totals.main - alone * splat(CANCELLED)
    if form == MINKOWSKI:
        margin = margin - splat(UNDERFLOWED)
    if form == BRAY_CURTIS:
        alone = load(space.alone[1] + at) + target.divisor
        totals.divisor = totals.divisor + (alone + load(space.shared[1] + at))
        store(space.shared[1] + at, splat(0))
        margin = vmin(margin, totals.divisor - alone * splat(CANCELLED))
    return margin


cdef void redo(const Workspace* space, Py_ssize_t at, vec margin, int64_t target) noexcept nogil:
    cdef double margins[LANES]
    cdef Py_ssize_t lane
    store(margins, margin)
    for lane in range(at, min(at + LANES, space.size)):
        if margins[lane - at] < 0:
            space.distances[lane] = measure_merged(space, lane, target)


cdef inline void measure_as(Form form, const Workspace* space, int64_t target) noexcept nogil:
    cdef Py_ssize_t first, f, at, d = space.d
    cdef int v
    cdef double p = space.p
    cdef const double* y = space.target
    cdef const double* x
    cdef Totals totals[DEPTH]
    cdef Totals total, alone = nothing()
    cdef vec result, margin, drift
    cdef vec n_true = splat(read_common(space, &space.targets, target, space.target))
    if space.targets.starts:
        alone = total_alone(form, space, &space.targets, target)
        correct_shared(form, space, target)
    for first from 0 <= first < space.padded by CHUNK:
        x = space.common + first * d
        for v in range(DEPTH):
            totals[v] = nothing()
        for f in range(d):
            p = space.factors[d + f] if form == GOWER else p
            for v in range(DEPTH):
                totals[v] = step(
                    form, totals[v], load(x + f * CHUNK + v * LANES), splat(y[f]),
                    splat(extra_of(form, space, f, y[d + f])), p,
                )
        for v in range(DEPTH):
            at, total, margin = first + v * LANES, totals[v], splat(0)
            if form == SQUARED and space.targets.drifts:
                drift = load(space.drifts + at) - splat(space.targets.drifts[target])
                total.main = total.main - drift * drift
            if space.targets.starts:
                margin = add_rare(form, space, at, alone, &total)
            if form >= DICE:
                result = load(space.n_true + at)
                result = finish_boolean(space.form, total.main, result, n_true, space.width)
            else:
                result = finish(form, total, p, space.width)
            store(space.distances + at, result)
            if any_negative(margin):
                redo(space, at, margin, target)


cdef inline void measure_arcs(const Workspace* space, int64_t target) noexcept nogil:
    """Rows hold a latitude, a longitude and the latitude's cosine."""
    cdef Py_ssize_t at
    cdef const double* x
    cdef double y[3]
    read_row(&space.targets.common, target, y)
    for at from 0 <= at < space.padded by LANES:
        x = space.common + at // CHUNK * CHUNK * 3 + at % CHUNK
        store(
            space.distances + at,
            haversine_of(load(x), splat(y[0]))
            + haversine_of(load(x + CHUNK), splat(y[1])) * (load(x + 2 * CHUNK) * splat(y[2])),
        )
    for at from 0 <= at < space.padded by LANES:
        store(space.distances + at, angle_of(vmax(load(space.distances + at), splat(0))))


cdef void measure(const Workspace* space, int64_t target) noexcept nogil:
    """Fill `distances`. Each branch is compiled with its form as a constant."""
    if space.form == SQUARED:
        measure_as(SQUARED, space, target)
    elif space.form == EUCLIDEAN:
        measure_as(EUCLIDEAN, space, target)
    elif space.form == MANHATTAN:
        measure_as(MANHATTAN, space, target)
    elif space.form == CHEBYSHEV:
        measure_as(CHEBYSHEV, space, target)
    elif space.form == MINKOWSKI:
        measure_as(MINKOWSKI, space, target)
    elif space.form == HAMMING:
        measure_as(HAMMING, space, target)
    elif space.form == CANBERRA:
        measure_as(CANBERRA, space, target)
    elif space.form == BRAY_CURTIS:
        measure_as(BRAY_CURTIS, space, target)
    elif space.form == NAN_EUCLIDEAN:
        measure_as(NAN_EUCLIDEAN, space, target)
    elif space.form == GOWER:
        measure_as(GOWER, space, target)
    elif space.form == HAVERSINE:
        measure_arcs(space, target)
    else:
        measure_as(DICE, space, target)
    memset(space.distances + space.size, 0, (space.padded - space.size) * sizeof(double))
