# A thread's working copies: some targets, a panel of queries, and a strip of their distances.
#
#     load_targets, then for each panel: load_panel, then for each strip: measure_strip
#
# Euclidean tiles use |x|^2 + |y|^2 - 2 x.y about the targets' mean, which halves the arithmetic
# but cancels for close pairs. A tile that holds one is done again from direct differences, so
# every distance has a small relative error.

from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

cdef enum:
    # Targets in a strip, which stays in the first-level cache until it is reduced.
    STRIP = 8 * TILE
    # Bytes of targets loaded at once. More spreads the cost of loading panels over more pairs.
    TARGET_BYTES = 1 << 21
    MAX_TARGETS = 4096
    # Below this many features, direct differences are as fast as products.
    PRODUCT_FEATURES = 8
    # A redone tile adds 4 to `setbacks` and any other takes 1 off; at this, products are dropped.
    MAX_SETBACKS = 64
    # How many rows ahead to prefetch.
    AHEAD = 8


cdef struct Workspace:
    Form form
    double p
    Py_ssize_t d
    Py_ssize_t target_stride
    Py_ssize_t capacity  # In targets.
    double* row
    real* targets
    real* target_weights
    real* panel  # Indexed by vector, then feature, then lane.
    real* panel_weights  # 0 in unused lanes.
    real* strip  # Indexed by target, then lane.
    # The rest serves products.
    int setbacks
    real* origin
    real* centred_targets
    real* target_norms
    real* centred_panel  # Times -2.
    real* panel_norms


cdef Workspace new_workspace(object form, double p, Py_ssize_t d, Py_ssize_t n_targets) except *:
    """The sizes of a workspace for up to `n_targets`. Each task then gives it memory."""
    cdef Workspace space
    memset(&space, 0, sizeof(space))
    space.form, space.p, space.d = FORMS[form], p, d
    space.target_stride = 2 * d if space.form == SQUARED_TO_CENTROID else d
    space.capacity = max(TARGET_BYTES // (space.target_stride * sizeof(real)), <size_t>PANEL)
    space.capacity = max(1, min(space.capacity, <Py_ssize_t>MAX_TARGETS, n_targets))
    return space


cdef size_t give_memory(Workspace* space, char* scratch) noexcept nogil:
    """Point the workspace into `scratch`, and return the number of bytes used."""
    cdef size_t used = 0
    cdef size_t column = (space.capacity + TILE) * sizeof(real)
    cdef size_t lanes = PANEL * sizeof(real)
    space.row = <double*>carve(scratch, &used, space.d * sizeof(double))
    space.targets = <real*>carve(scratch, &used, column * space.target_stride)
    space.target_weights = <real*>carve(scratch, &used, column)
    space.panel = <real*>carve(scratch, &used, lanes * space.d)
    space.panel_weights = <real*>carve(scratch, &used, lanes)
    space.strip = <real*>carve(scratch, &used, lanes * STRIP)
    space.origin = <real*>carve(scratch, &used, space.d * sizeof(real))
    space.centred_targets = <real*>carve(scratch, &used, column * space.d)
    space.target_norms = <real*>carve(scratch, &used, column)
    space.centred_panel = <real*>carve(scratch, &used, lanes * space.d)
    space.panel_norms = <real*>carve(scratch, &used, lanes)
    return used


cdef double pair_cost(const Workspace* space) noexcept nogil:
    """Roughly, the nanoseconds that one distance takes."""
    return (1.2 + space.d * (4 if space.form == MINKOWSKI else 0.16)) / <double>LANES


def nanoseconds_per_pair(form, Py_ssize_t d):
    cdef Workspace space = new_workspace(form, 0, d, 1)
    return pair_cost(&space)


cdef inline real squared_norm(const real* x, Py_ssize_t d) noexcept nogil:
    cdef Py_ssize_t f, whole_vectors = d - d % LANES
    cdef vec lanes = splat(0)
    cdef double total = 0
    for f from 0 <= f < whole_vectors by LANES:
        lanes = lanes + load(x + f) * load(x + f)
        if SINGLE and f % (RUN * LANES) == (RUN - 1) * LANES:
            total += add_lanes(lanes)
            lanes = splat(0)
    for f in range(whole_vectors, d):
        total += x[f] * x[f]
    return total + add_lanes(lanes)


cdef void centre_targets(Workspace* space, Py_ssize_t count) noexcept nogil:
    """Prepare for products, if they suit the form. Fills the last tile with repeats."""
    cdef Py_ssize_t j, f, d = space.d, stride = space.target_stride
    cdef Py_ssize_t n_sampled = min(count, <Py_ssize_t>STRIP)
    cdef real* target
    cdef real* centred
    for j in range(count, count + TILE - 1):
        memcpy(space.targets + j * stride, space.targets, stride * sizeof(real))
    space.setbacks = MAX_SETBACKS
    if space.form > SQUARED_TO_CENTROID or d < PRODUCT_FEATURES or count <= 2 * TILE:
        return
    space.setbacks = 0
    memset(space.origin, 0, d * sizeof(real))
    for j in range(n_sampled):
        target = space.targets + j * count // n_sampled * stride
        for f in range(d):
            space.origin[f] += target[f] * <real>(1.0 / n_sampled)
    for j in range(count + TILE - 1):
        target, centred = space.targets + j * stride, space.centred_targets + j * d
        for f in range(d):
            centred[f] = target[f] - space.origin[f]
        if space.form == SQUARED_TO_CENTROID:
            for f in range(d):
                centred[f] += target[d + f]
        space.target_norms[j] = squared_norm(centred, d)


cdef void load_targets(
    Workspace* space, const Rows* rows, const int64_t* which, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t j, f
    cdef real* target
    for j in range(count):
        prefetch_row(rows, which[min(j + AHEAD, count - 1)])
        target = space.targets + j * space.target_stride
        if SINGLE:
            read_row(rows, which[j], space.row)
            for f in range(rows.d):
                target[f] = space.row[f]
        else:
            read_row(rows, which[j], <double*>target)
        space.target_weights[j] = weight_of(rows, which[j])
    centre_targets(space, count)


cdef inline real* lane_of(real* panel, Py_ssize_t d, Py_ssize_t lane) noexcept nogil:
    """A lane's first feature. The others follow, LANES apart."""
    return panel + lane // LANES * d * LANES + lane % LANES


cdef void centre_panel(Workspace* space) noexcept nogil:
    cdef int v
    cdef Py_ssize_t first, f, at
    cdef vec x
    cdef vec run[VECTORS]
    memset(space.panel_norms, 0, PANEL * sizeof(real))
    for first from 0 <= first < space.d by RUN:
        for v in range(VECTORS):
            run[v] = splat(0)
        for f in range(first, min(first + RUN, space.d)):
            for v in range(VECTORS):
                at = (v * space.d + f) * LANES
                x = load(space.panel + at) - splat(space.origin[f])
                store(space.centred_panel + at, x * splat(-2))
                run[v] = run[v] + x * x
        for v in range(VECTORS):
            store(space.panel_norms + v * LANES, load(space.panel_norms + v * LANES) + run[v])


cdef Py_ssize_t load_panel(
    Workspace* space, const Rows* rows, const int64_t* which, Py_ssize_t available
) noexcept nogil:
    """Load as many of the available rows as fit, and return how many. Spare lanes repeat one."""
    cdef Py_ssize_t i, f, v, d = space.d, count = min(available, <Py_ssize_t>PANEL)
    cdef real* lane
    memset(space.panel_weights, 0, PANEL * sizeof(real))
    for i in range(count):
        prefetch_row(rows, which[min(i + AHEAD, available - 1)])
        read_row(rows, which[i], space.row)
        if i == 0:
            for v in range(count // LANES, VECTORS):
                for f in range(d):
                    store(space.panel + (v * d + f) * LANES, splat(space.row[f]))
        lane = lane_of(space.panel, d, i)
        for f in range(d):
            lane[f * LANES] = space.row[f]
        space.panel_weights[i] = weight_of(rows, which[i])
    if space.setbacks < MAX_SETBACKS:
        centre_panel(space)
    return count


cdef inline real closeness(Py_ssize_t d) noexcept nogil:
    """The least squared distance, over the query's squared norm, that products get right."""
    return sqrt(min(d, <Py_ssize_t>RUN) / (16.0 * RUN)) if SINGLE else 1.0 / 4096


cdef inline bint fill_from_products(
    Form form, const Workspace* space, Py_ssize_t first, vec too_close, real* out
) noexcept nogil:
    """Fill a tile, and return whether it can be trusted."""
    cdef int j, v
    cdef Py_ssize_t d = space.d
    cdef Tile tile
    cdef vec norms, least, margin = splat(0)
    accumulate(
        PRODUCT,
        Operand(space.centred_panel, d * LANES, LANES),
        Operand(space.centred_targets + first * d, d, 1),
        d, &tile, out,
    )
    for v in range(VECTORS):
        norms, least = load(space.panel_norms + v * LANES), splat(INFINITY)
        for j in range(TILE):
            tile.at[j][v] = tile.at[j][v] + (norms + splat(space.target_norms[first + j]))
            least = vmin(least, tile.at[j][v])
        margin = vmin(margin, least - norms * too_close)
    store_tile(form, &tile, SERIES_COLUMNS_AFTER_PRODUCTS, out)
    return not any_negative(margin)


cdef inline void fill_directly(
    const Workspace* space, Py_ssize_t first, Py_ssize_t count, real* out
) noexcept nogil:
    fill_tiles(
        space.form,
        Operand(space.panel, space.d * LANES, LANES),
        Operand(space.targets + first * space.target_stride, space.target_stride, 1),
        count, space.d, space.p, out,
    )


cdef void measure_strip(
    Workspace* space, Py_ssize_t first, Py_ssize_t count, bint holds_close_pairs
) noexcept nogil:
    """Fill the strip with the panel's distances to up to STRIP targets."""
    if holds_close_pairs or space.setbacks >= MAX_SETBACKS:
        fill_directly(space, first, count, space.strip)
        return
    cdef Py_ssize_t j
    cdef vec too_close = splat(closeness(space.d))
    cdef real* out
    for j from first <= j < first + count by TILE:
        out = space.strip + (j - first) * PANEL
        if (
            fill_from_products(EUCLIDEAN, space, j, too_close, out)
            if space.form == EUCLIDEAN
            else fill_from_products(SQUARED, space, j, too_close, out)
        ):
            space.setbacks -= 0 < space.setbacks < MAX_SETBACKS
        else:
            space.setbacks += 4
            fill_directly(space, j, TILE, out)


cdef inline void add_to_lanes(
    const real* distances, const real* weights, Py_ssize_t count, double* totals
) noexcept nogil:
    """Add `count` weighted targets of a strip to each lane's float64 total."""
    cdef Py_ssize_t j, v, lane
    cdef vec sums[VECTORS]
    cdef real lanes[PANEL]
    for v in range(VECTORS):
        sums[v] = splat(0)
    for j in range(count):
        for v in range(VECTORS):
            sums[v] = sums[v] + load(distances + j * PANEL + v * LANES) * splat(weights[j])
    for v in range(VECTORS):
        store(lanes + v * LANES, sums[v])
    for lane in range(PANEL):
        totals[lane] += lanes[lane]
