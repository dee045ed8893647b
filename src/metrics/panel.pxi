# A panel of queries, one a lane, and the distances from all of them to one target at a time.
#
# Rows have common features, held densely, and rare ones, held sparsely; either may be absent.
# Common features are measured directly. A pair's total over the rare ones is what each row would
# total alone, corrected for the features that they share, which an inverted index of the panel
# lists. That can cancel, so a pair with too small a total is done again by merging its two rows.

from libc.math cimport pow
from libc.string cimport memset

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
    const double* drifts  # Or NULL. The square of the gap between two is taken off their total.


cdef struct Postings:
    int64_t start
    int64_t length  # 0 for every feature while no panel is loaded.


cdef struct Panel:
    Form form
    double p, width  # All the features of X, those that no row uses included.
    Py_ssize_t d, n_rare, capacity, max_postings, max_length
    Source queries, targets
    const double* factors  # Of each feature's Minkowski term, the common ones first; or NULL.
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
    return Source(
        hold_rows(job, rows.common, weights),
        <int64_t*>job.hold(rows.rare.starts if rows.rare.n_features else None, "int64"),
        <int32_t*>job.hold(rows.rare.features, "int32"),
        <double*>job.hold(rows.rare.values, "float64"),
        <double*>job.hold(rows.rare.rests, "float64"),
        <double*>job.hold(rows.drifts, "float64"),
    )


cdef inline double* carve_doubles(char* scratch, size_t* used, Py_ssize_t count) noexcept nogil:
    return <double*>carve(scratch, used, count * sizeof(double))


cdef size_t give_memory(Panel* panel, char* scratch) noexcept nogil:
    """Point the panel into `scratch`, and return the number of bytes used."""
    cdef size_t used = 0
    cdef int i
    panel.common = carve_doubles(scratch, &used, panel.capacity * panel.d)
    panel.target = carve_doubles(scratch, &used, 4 * panel.d)
    panel.numbers = carve_doubles(scratch, &used, panel.capacity)
    panel.weights = carve_doubles(scratch, &used, panel.capacity)
    panel.n_true = carve_doubles(scratch, &used, panel.capacity)
    panel.drifts = carve_doubles(scratch, &used, panel.capacity)
    panel.distances = carve_doubles(scratch, &used, panel.capacity)
    for i in range(2):
        panel.alone[i] = carve_doubles(scratch, &used, panel.capacity)
        panel.shared[i] = carve_doubles(scratch, &used, panel.capacity)
    panel.index = <Postings*>carve(scratch, &used, panel.n_rare * sizeof(Postings))
    panel.posted_lanes = <int32_t*>carve(scratch, &used, panel.max_postings * sizeof(int32_t))
    panel.posted_values = carve_doubles(scratch, &used, panel.max_postings + LANES)
    for i in range(3):
        panel.merged[i] = carve_doubles(scratch, &used, panel.max_length + panel.d + LANES)
    return used


cdef inline double read_common(
    const Panel* panel, const Source* source, int64_t row, double* out
) noexcept nogil:
    """Read a row's common values. For a boolean form, return its whole count of trues."""
    cdef Py_ssize_t f, count = 0
    read_row(&source.common, row, out)
    if panel.form < DICE:
        return 0
    for f in range(panel.d):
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
    Form form, const Panel* panel, Py_ssize_t feature, double rest
) noexcept nogil:
    """The `extra` that `step` takes for a feature."""
    if form != MINKOWSKI:
        return rest
    return panel.factors[feature] if panel.factors else 1


cdef inline Totals total_alone(
    Form form, const Panel* panel, const Source* source, int64_t row
) noexcept nogil:
    """The totals between a row's rare values and zeros."""
    cdef Py_ssize_t i, at = source.starts[row], stop = source.starts[row + 1]
    cdef double values[LANES]
    cdef double extras[LANES]
    cdef vec zero = splat(0)
    cdef Totals totals = nothing()
    while at + LANES <= stop:
        for i in range(LANES):
            extras[i] = extra_of(form, panel, panel.d + source.features[at + i], 0)
        totals = step(form, totals, load(source.values + at), zero, load(extras), panel.p)
        at += LANES
    store(values, zero)
    store(extras, zero)
    for i in range(stop - at):
        values[i] = source.values[at + i]
        extras[i] = extra_of(form, panel, panel.d + source.features[at + i], 0)
    return gather_lanes(form, step(form, totals, load(values), zero, load(extras), panel.p))


cdef void index_rare(Panel* panel) noexcept nogil:
    """List, for each rare feature, the lanes that have it. A list is placed when first met."""
    cdef const Source* source = &panel.queries
    cdef Py_ssize_t lane, at, place, used = 0
    cdef Postings* postings
    cdef Totals alone
    for lane in range(panel.size):
        for at in range(source.starts[panel.rows[lane]], source.starts[panel.rows[lane] + 1]):
            postings = panel.index + source.features[at]
            postings.start, postings.length = -1, postings.length + 1
    for lane in range(panel.size):
        for at in range(source.starts[panel.rows[lane]], source.starts[panel.rows[lane] + 1]):
            postings = panel.index + source.features[at]
            if postings.start < 0:
                postings.start, postings.length, used = used, 0, used + postings.length
            place = postings.start + postings.length
            panel.posted_lanes[place], panel.posted_values[place] = lane, source.values[at]
            postings.length += 1
        alone = total_alone(panel.form, panel, source, panel.rows[lane])
        panel.alone[0][lane] = first_lane(alone.main)
        panel.alone[1][lane] = first_lane(alone.divisor)


cdef void load_panel(Panel* panel, const int64_t* rows, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t lane, f, row, d = panel.d
    cdef double* values
    panel.rows, panel.size, panel.padded = rows, size, divide_up(size, CHUNK) * CHUNK
    for lane in range(panel.padded):
        row = rows[min(lane, size - 1)]
        panel.n_true[lane] = read_common(panel, &panel.queries, row, panel.target)
        values = panel.common + lane // CHUNK * CHUNK * d + lane % CHUNK
        for f in range(d):
            values[f * CHUNK] = panel.target[f]
        panel.numbers[lane] = row
        panel.weights[lane] = weight_of(&panel.queries.common, row) if lane < size else 0
        panel.drifts[lane] = panel.queries.drifts[row] if panel.queries.drifts else 0
    memset(panel.target, 0, 2 * d * sizeof(double))
    if panel.queries.starts:
        index_rare(panel)


cdef void unload_panel(Panel* panel) noexcept nogil:
    cdef const Source* source = &panel.queries
    cdef Py_ssize_t lane, at
    for lane in range(panel.size if source.starts else 0):
        for at in range(source.starts[panel.rows[lane]], source.starts[panel.rows[lane] + 1]):
            panel.index[source.features[at]].length = 0


cdef inline void correct_shared(Form form, const Panel* panel, int64_t target) noexcept nogil:
    """For each feature that a lane shares with the target, swap their lone terms for the pair's."""
    cdef const Source* source = &panel.targets
    cdef Py_ssize_t at, first, i, stop
    cdef Postings postings
    cdef vec x, y, extra, zero = splat(0)
    cdef Totals pair, apart
    cdef double changes[2][LANES]
    cdef const int32_t* lanes = panel.posted_lanes
    cdef double* main = panel.shared[0]
    for at in range(source.starts[target], source.starts[target + 1]):
        postings, y = panel.index[source.features[at]], splat(source.values[at])
        stop = postings.start + postings.length
        extra = splat(extra_of(form, panel, panel.d + source.features[at], 0))
        for first from postings.start <= first < stop by LANES:
            x = load(panel.posted_values + first)
            pair = step(form, nothing(), x, y, extra, panel.p)
            apart = step(form, nothing(), x, zero, extra, panel.p)
            apart = step(form, apart, zero, y, extra, panel.p)
            # A maximum cannot be corrected, so those pairs are made to look cancelled.
            store(changes[0], splat(-INFINITY) if form == CHEBYSHEV else pair.main - apart.main)
            store(changes[1], pair.divisor - apart.divisor)
            for i in range(min(stop - first, <Py_ssize_t>LANES)):
                main[lanes[first + i]] += changes[0][i]
                if form == BRAY_CURTIS:
                    panel.shared[1][lanes[first + i]] += changes[1][i]


cdef Py_ssize_t merge(const Panel* panel, int64_t query, int64_t target) noexcept nogil:
    """Lay two rows side by side over the features that either has, and return their number."""
    cdef const Source* a = &panel.queries
    cdef const Source* b = &panel.targets
    cdef double* x = panel.merged[0]
    cdef double* y = panel.merged[1]
    cdef double* extras = panel.merged[2]
    cdef Py_ssize_t f, i = a.starts[query], j = b.starts[target], d = panel.d, length = d
    cdef Py_ssize_t a_stop = a.starts[query + 1], b_stop = b.starts[target + 1]
    cdef Form form = panel.form
    cdef bint in_a, in_b
    read_row(&a.common, query, x)
    for f in range(d):
        y[f], extras[f] = panel.target[f], extra_of(form, panel, f, panel.target[d + f])
    while i < a_stop and j < b_stop:
        in_a, in_b = a.features[i] <= b.features[j], b.features[j] <= a.features[i]
        x[length], y[length] = a.values[i] * in_a, b.values[j] * in_b
        f = min(a.features[i], b.features[j])
        extras[length] = extra_of(form, panel, d + f, b.rests[j] * in_b if b.rests else 0)
        i, j, length = i + in_a, j + in_b, length + 1
    for f in range(i, a_stop):
        x[length], y[length] = a.values[f], 0
        extras[length] = extra_of(form, panel, d + a.features[f], 0)
        length += 1
    for f in range(j, b_stop):
        x[length], y[length] = 0, b.values[f]
        extras[length] = extra_of(form, panel, d + b.features[f], b.rests[f] if b.rests else 0)
        length += 1
    for f in range(3):
        store(panel.merged[f] + length, splat(0))
    return length


cdef double measure_directly(const Panel* panel, Py_ssize_t lane, int64_t target) noexcept nogil:
    cdef Form form = CHEBYSHEV if panel.form == MINKOWSKI else panel.form
    cdef Py_ssize_t f, length = merge(panel, panel.rows[lane], target)
    cdef const double* x = panel.merged[0]
    cdef const double* y = panel.merged[1]
    cdef Totals totals = nothing()
    cdef double largest, total = 0
    cdef vec drift
    for f from 0 <= f < length by LANES:
        totals = step(form, totals, load(x + f), load(y + f), load(panel.merged[2] + f), 0)
    totals = gather_lanes(form, totals)
    if panel.targets.drifts:
        drift = splat(panel.drifts[lane] - panel.targets.drifts[target])
        totals.main = vmax(totals.main - drift * drift, splat(0))
    largest = first_lane(finish(form, totals, 0, panel.width))
    if panel.form != MINKOWSKI or largest == 0:
        return largest
    for f in range(length):  # Powers are taken of shares of the largest, so that none underflows.
        total += panel.merged[2][f] * pow(abs(x[f] - y[f]) / largest, panel.p)
    return largest * pow(total, 1 / panel.p)


cdef inline vec add_rare(
    Form form, const Panel* panel, Py_ssize_t at, Totals target, Totals* totals
) noexcept nogil:
    """Complete a vector's totals. The result is negative in the lanes that cannot be trusted."""
    cdef vec alone = load(panel.alone[0] + at) + target.main, margin = splat(0)
    cdef vec rare = alone + load(panel.shared[0] + at)
    store(panel.shared[0] + at, splat(0))
    if form == CHEBYSHEV:
        totals.main = vmax(totals.main, vmax(load(panel.alone[0] + at), target.main))
        return rare
    totals.main = totals.main + rare
    if form < DICE and form != HAMMING:  # Those count whole numbers, which lose nothing.
        margin = totals.main - alone * splat(CANCELLED)
    if form == MINKOWSKI:
        margin = margin - splat(UNDERFLOWED)
    if form == BRAY_CURTIS:
        alone = load(panel.alone[1] + at) + target.divisor
        totals.divisor = totals.divisor + (alone + load(panel.shared[1] + at))
        store(panel.shared[1] + at, splat(0))
        margin = vmin(margin, totals.divisor - alone * splat(CANCELLED))
    return margin


cdef void redo(const Panel* panel, Py_ssize_t at, vec margin, int64_t target) noexcept nogil:
    cdef double margins[LANES]
    cdef Py_ssize_t lane
    store(margins, margin)
    for lane in range(at, min(at + LANES, panel.size)):
        if margins[lane - at] < 0:
            panel.distances[lane] = measure_directly(panel, lane, target)


cdef inline void measure_as(Form form, const Panel* panel, int64_t target) noexcept nogil:
    cdef Py_ssize_t first, f, at, d = panel.d
    cdef int v
    cdef double p = panel.p
    cdef const double* y = panel.target
    cdef const double* x
    cdef Totals totals[DEPTH]
    cdef Totals total, alone = nothing()
    cdef vec result, margin, drift
    cdef vec n_true = splat(read_common(panel, &panel.targets, target, panel.target))
    if panel.targets.starts:
        alone = total_alone(form, panel, &panel.targets, target)
        correct_shared(form, panel, target)
    for first from 0 <= first < panel.padded by CHUNK:
        x = panel.common + first * d
        for v in range(DEPTH):
            totals[v] = nothing()
        for f in range(d):
            for v in range(DEPTH):
                totals[v] = step(
                    form, totals[v], load(x + f * CHUNK + v * LANES), splat(y[f]),
                    splat(extra_of(form, panel, f, y[d + f])), p,
                )
        for v in range(DEPTH):
            at, total, margin = first + v * LANES, totals[v], splat(0)
            if form == SQUARED and panel.targets.drifts:
                drift = load(panel.drifts + at) - splat(panel.targets.drifts[target])
                total.main = total.main - drift * drift
            if panel.targets.starts:
                margin = add_rare(form, panel, at, alone, &total)
            if form >= DICE:
                result = load(panel.n_true + at)
                result = finish_boolean(panel.form, total.main, result, n_true, panel.width)
            else:
                result = finish(form, total, p, panel.width)
            store(panel.distances + at, result)
            if any_negative(margin):
                redo(panel, at, margin, target)


cdef inline void measure_arcs(const Panel* panel, int64_t target) noexcept nogil:
    """Rows hold a latitude, a longitude and the latitude's cosine."""
    cdef Py_ssize_t at
    cdef const double* x
    cdef double y[3]
    read_row(&panel.targets.common, target, y)
    for at from 0 <= at < panel.padded by LANES:
        x = panel.common + at // CHUNK * CHUNK * 3 + at % CHUNK
        store(
            panel.distances + at,
            haversine_of(load(x), splat(y[0]))
            + haversine_of(load(x + CHUNK), splat(y[1])) * (load(x + 2 * CHUNK) * splat(y[2])),
        )
    for at from 0 <= at < panel.padded by LANES:
        store(panel.distances + at, angle_of(vmax(load(panel.distances + at), splat(0))))


cdef void measure(const Panel* panel, int64_t target) noexcept nogil:
    """Fill `distances`. Each branch is compiled with its form as a constant."""
    if panel.form == SQUARED:
        measure_as(SQUARED, panel, target)
    elif panel.form == EUCLIDEAN:
        measure_as(EUCLIDEAN, panel, target)
    elif panel.form == MANHATTAN:
        measure_as(MANHATTAN, panel, target)
    elif panel.form == CHEBYSHEV:
        measure_as(CHEBYSHEV, panel, target)
    elif panel.form == MINKOWSKI:
        measure_as(MINKOWSKI, panel, target)
    elif panel.form == HAMMING:
        measure_as(HAMMING, panel, target)
    elif panel.form == CANBERRA:
        measure_as(CANBERRA, panel, target)
    elif panel.form == BRAY_CURTIS:
        measure_as(BRAY_CURTIS, panel, target)
    elif panel.form == NAN_EUCLIDEAN:
        measure_as(NAN_EUCLIDEAN, panel, target)
    elif panel.form == HAVERSINE:
        measure_arcs(panel, target)
    else:
        measure_as(DICE, panel, target)
    memset(panel.distances + panel.size, 0, (panel.padded - panel.size) * sizeof(double))
