# A thread's working copies: some targets, a panel of queries, and a strip of their distances.
#
#     load_targets, then for each panel: load_panel, then for each strip: measure_strip
#
# Euclidean tiles use |x|^2 + |y|^2 - 2 x.y about the targets' mean, which halves the arithmetic
# but cancels for close pairs. A tile that holds one is done again from direct differences, so
# every distance has a small relative error. Small integers go another way (packed.pxi), and very
# wide rows come here a slab of features at a time (slabs.pxi).

from libc.math cimport INFINITY

cdef enum:
    # Targets in a strip, which stays in the first-level cache until it is reduced.
    STRIP = 8 * TILE
    # Targets loaded at once. More spread the cost of loading panels over more pairs, and take more
    # memory for each thread: up to TARGET_BYTES, or four times that for FEW_TARGETS of wide rows.
    TARGET_BYTES = 1 << 21
    FEW_TARGETS = 1024
    MAX_TARGETS = 4096
    # Below this many features, direct differences are as fast as products.
    PRODUCT_FEATURES = 8
    # Each tile takes 1 off `setbacks` and each redone one adds 4; at this, products are dropped.
    MAX_SETBACKS = 64
    # How many rows ahead to prefetch.
    AHEAD = 8
    # Targets averaged for the origin of products.
    ORIGIN_SAMPLE = 16


cdef struct Table:  # See slabs.pxi.
    bint is_used
    # Whether the queries are the targets, and no panel needs those before its own.
    bint is_triangle
    real* squares  # Indexed by panel, then target, then lane.
    const int64_t* queries
    Py_ssize_t n_queries
    const real* panel  # The part of `squares` for the panel that was loaded last.


cdef struct Workspace:
    Form form
    double p
    bint is_packed
    Py_ssize_t d
    Py_ssize_t width  # The `real`s that are loaded of each query,
    Py_ssize_t target_stride  # and of each target.
    Py_ssize_t capacity  # In targets.
    double* row
    const Rows* source  # Of the loaded targets,
    const int64_t* row_ids  # their rows in it,
    Py_ssize_t n_targets  # and their number.
    real* targets  # Less the origin, while products are in use.
    real* target_weights
    const double* lifts  # For each row of `source`, see `arguments.Pairs`; or NULL.
    real* panel  # Indexed by vector, then feature, then lane.
    real* panel_weights  # 0 in unused lanes.
    real* strip  # Indexed by target, then lane.
    # The rest serves products.
    int setbacks
    real* origin
    real* plain_targets  # Of one tile.
    real* target_norms
    real* centred_panel  # Times -2.
    real* panel_norms
    Table table


cdef inline void set_features(Workspace* space, Py_ssize_t d) noexcept nogil:
    space.d, space.width = d, packed_width(d) if space.is_packed else d
    space.target_stride = 2 * d if space.form == SQUARED_TO_CENTROID else space.width


cdef Workspace new_workspace(object pairs, Py_ssize_t n_targets) except *:
    """The sizes of a workspace for up to `n_targets`. Each task then gives it memory."""
    cdef Workspace space
    memset(&space, 0, sizeof(space))
    space.form, space.p = FORMS[pairs.form], pairs.p
    space.is_packed = space.form <= SQUARED and can_pack(pairs.queries, pairs.targets)
    set_features(&space, pairs.queries.shape[1])
    cdef Py_ssize_t fit = TARGET_BYTES // (space.target_stride * sizeof(real))
    space.capacity = max(fit, min(4 * fit, <Py_ssize_t>FEW_TARGETS), <Py_ssize_t>PANEL)
    if space.form <= SQUARED and space.width * sizeof(real) > SLAB_BYTES:
        space.table.is_used, space.capacity = True, TABLE_SIDE
        space.width = space.target_stride = SLAB_BYTES // sizeof(real)
    space.capacity = max(1, min(space.capacity, <Py_ssize_t>MAX_TARGETS, n_targets))
    return space


cdef size_t give_memory(Workspace* space, char* scratch) noexcept nogil:
    """Point the workspace into `scratch`, and return the number of bytes used."""
    cdef size_t used = 0
    cdef size_t column = (space.capacity + TILE) * sizeof(real)
    cdef size_t lanes = PANEL * sizeof(real)
    cdef size_t row = max(space.d, space.target_stride, <Py_ssize_t>(LANES * RUN))
    space.row = <double*>carve(scratch, &used, row * sizeof(double))
    space.targets = <real*>carve(scratch, &used, column * space.target_stride)
    space.target_weights = <real*>carve(scratch, &used, column)
    space.panel = <real*>carve(scratch, &used, lanes * space.width)
    space.panel_weights = <real*>carve(scratch, &used, lanes)
    space.strip = <real*>carve(scratch, &used, lanes * STRIP)
    space.origin = <real*>carve(scratch, &used, space.width * sizeof(real))
    space.plain_targets = <real*>carve(scratch, &used, TILE * space.target_stride * sizeof(real))
    space.target_norms = <real*>carve(scratch, &used, column)
    space.centred_panel = <real*>carve(scratch, &used, lanes * space.width)
    space.panel_norms = <real*>carve(scratch, &used, lanes)
    space.table.squares = <real*>carve(scratch, &used, space.table.is_used * column * TABLE_SIDE)
    return used


cdef double pair_cost(const Workspace* space) noexcept nogil:
    """Roughly, the nanoseconds that one distance takes."""
    cdef double per_feature = 4 if space.form == MINKOWSKI else 0.06 if space.is_packed else 0.16
    return (1.2 + space.d * per_feature) / <double>LANES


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


cdef inline bint uses_products(const Workspace* space) noexcept nogil:
    return space.setbacks < MAX_SETBACKS


cdef void copy_targets(
    Workspace* space, Py_ssize_t first, Py_ssize_t count, real* out
) noexcept nogil:
    """Copy some of the loaded targets as they are. The last one repeats to fill a tile."""
    cdef Py_ssize_t j, f, last = space.n_targets - 1, stride = space.target_stride
    for j in range(count):
        prefetch_row(space.source, space.row_ids[min(first + j + AHEAD, last)])
        read_row(space.source, space.row_ids[min(first + j, last)], space.row)
        for f in range(stride):
            out[j * stride + f] = space.row[f]


cdef void centre_targets(Workspace* space) noexcept nogil:
    cdef Py_ssize_t j, f, d = space.d, count = space.n_targets
    cdef real* origin = space.origin
    cdef double* row = space.row
    cdef real* centred
    cdef int64_t ahead
    memset(origin, 0, d * sizeof(real))
    for j in range(ORIGIN_SAMPLE):
        read_row(space.source, space.row_ids[j * count // ORIGIN_SAMPLE], row)
        for f in range(d):
            origin[f] += <real>row[f] * <real>(1.0 / ORIGIN_SAMPLE)
    for j in range(count + TILE - 1):
        ahead = space.row_ids[min(j + (AHEAD if d <= RUN else 2), count - 1)]
        prefetch_features(space.source, ahead, 0, min(d, 8 * RUN))
        read_row(space.source, space.row_ids[min(j, count - 1)], row)
        centred = space.targets + j * space.target_stride
        for f in range(d):
            centred[f] = <real>row[f] - origin[f]
        if space.form == SQUARED_TO_CENTROID:
            for f in range(d):
                centred[f] += row[d + f]
        space.target_norms[j] = squared_norm(centred, d)


cdef void load_targets(
    Workspace* space, const Rows* rows, const int64_t* row_ids, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t j
    space.source, space.row_ids, space.n_targets = rows, row_ids, count
    for j in range(count):
        space.target_weights[j] = weight_of(rows, row_ids[j])
    if space.table.is_used:
        space.table.n_queries = 0
    elif space.is_packed:
        pack_targets(space)
    elif space.form <= SQUARED_TO_CENTROID and space.d >= PRODUCT_FEATURES and count > 2 * TILE:
        space.setbacks = 0
        centre_targets(space)
    else:
        drop_products(space)


cdef void drop_products(Workspace* space) noexcept nogil:
    space.setbacks = MAX_SETBACKS
    copy_targets(space, 0, space.n_targets + TILE - 1, space.targets)


cdef inline real* lane_of(real* panel, Py_ssize_t d, Py_ssize_t lane) noexcept nogil:
    """A lane's first feature. The others follow, LANES apart."""
    return panel + lane // LANES * d * LANES + lane % LANES


cdef inline void centre_run(Workspace* space, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t v, f, at
    cdef vec x
    cdef vec norms[VECTORS]
    for v in range(VECTORS):
        norms[v] = splat(0)
    for f in range(first, first + count):
        for v in range(VECTORS):
            at = (v * space.d + f) * LANES
            x = load(space.panel + at) - splat(space.origin[f])
            store(space.centred_panel + at, x * splat(-2))
            norms[v] = norms[v] + x * x
    for v in range(VECTORS):
        x = load(space.panel_norms + v * LANES) if first else splat(0)
        store(space.panel_norms + v * LANES, x + norms[v])


cdef inline void turn_lines(
    const double* lines, Py_ssize_t n_lines, Py_ssize_t length, real* out
) noexcept nogil:
    """Give each of up to LANES lines, which start RUN apart, its lane in `length` vectors."""
    cdef Py_ssize_t f, i, whole = length - <size_t>length % LANES if n_lines == LANES else 0
    cdef vec turned[LANES]
    for f from 0 <= f < whole by LANES:
        load_transposed(lines + f, RUN, turned)
        for i in range(LANES):
            store(out + (f + i) * LANES, turned[i])
    for f in range(whole, length):
        for i in range(n_lines):
            out[f * LANES + i] = lines[i * RUN + f]


cdef void copy_panel(
    Workspace* space, const Rows* rows, const int64_t* row_ids, Py_ssize_t available
) noexcept nogil:
    cdef Py_ssize_t i, f, v, first, length, n_lines, width = space.width
    cdef Py_ssize_t count = min(available, <Py_ssize_t>PANEL), last = available - 1
    cdef int64_t row, ahead
    cdef double* lines = space.row
    cdef real* out
    for first from 0 <= first < width by RUN:
        length = min(width - first, <Py_ssize_t>RUN)
        for v in range(VECTORS):
            n_lines = min(count - v * LANES, <Py_ssize_t>LANES)
            for i in range(n_lines):
                row, ahead = row_ids[v * LANES + i], row_ids[min(v * LANES + i + AHEAD, last)]
                if space.is_packed:
                    read_packed(rows, row, ahead, first, length, lines + i * RUN)
                else:
                    prefetch_features(rows, ahead, first, length)
                    read_features(rows, row, first, length, lines + i * RUN)
            out = space.panel + (v * width + first) * LANES
            for f in range(length if n_lines < LANES else 0):
                store(out + f * LANES, splat(lines[f]))
            turn_lines(lines, n_lines, length, out)
        if space.is_packed:
            add_packed_norms(space, first, length)
        elif uses_products(space):
            centre_run(space, first, length)


cdef Py_ssize_t load_panel(
    Workspace* space, const Rows* rows, const int64_t* row_ids, Py_ssize_t available
) noexcept nogil:
    """Load as many of the available rows as fit, and return how many. Spare lanes repeat one."""
    cdef Py_ssize_t i, count = min(available, <Py_ssize_t>PANEL)
    for i in range(PANEL):
        space.panel_weights[i] = weight_of(rows, row_ids[i]) if i < count else 0
    if space.table.is_used:
        find_in_table(space, rows, row_ids, available)
    else:
        copy_panel(space, rows, row_ids, available)
    return count


cdef inline real closeness(Py_ssize_t d) noexcept nogil:
    """The least squared distance, over the query's squared norm, that products get right."""
    return sqrt(min(d, <Py_ssize_t>RUN) / (16.0 * RUN)) if SINGLE else 1.0 / 4096


cdef inline unsigned fill_from_products(
    Form form, const Workspace* space, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    """Fill the strip, and return a bit for each tile that cannot be trusted."""
    cdef Py_ssize_t start, j, v, d = space.d, stride = space.target_stride
    cdef Operand panel = Operand(space.centred_panel, d * LANES, LANES)
    cdef Operand targets = Operand(space.targets + first * stride, stride, 1)
    cdef Py_ssize_t last = total_earlier_runs(PRODUCT, panel, targets, count, d, space.strip)
    cdef const real* target_norms = space.target_norms + first
    cdef const real* panel_norms = space.panel_norms
    cdef real* out = space.strip
    cdef real too_close = closeness(d)
    cdef unsigned doubtful = 0
    cdef Tile tile
    cdef vec norms, least, margin
    for start from 0 <= start < count by TILE:
        total_run(PRODUCT, panel, from_target(targets, start), last, d, out, &tile)
        margin = splat(0)
        for v in range(VECTORS):
            norms, least = load(panel_norms + v * LANES), splat(INFINITY)
            for j in range(TILE):
                tile.at[j][v] = tile.at[j][v] + (norms + splat(target_norms[start + j]))
                least = vmin(least, tile.at[j][v])
            margin = vmin(margin, least - norms * splat(too_close))
        store_tile(form, &tile, SERIES_COLUMNS_AFTER_PRODUCTS, out)
        doubtful |= <unsigned>any_negative(margin) << (<size_t>start // TILE)
        out += TILE * PANEL
    return doubtful


cdef inline void fill_directly(
    const Workspace* space, const real* targets, Py_ssize_t count, real* out
) noexcept nogil:
    fill_tiles(
        space.form,
        Operand(space.panel, space.d * LANES, LANES),
        Operand(targets, space.target_stride, 1),
        count, space.d, space.p, out,
    )


cdef inline void fill_strip(
    Workspace* space, Py_ssize_t first, Py_ssize_t count, bint holds_close_pairs
) noexcept nogil:
    if space.is_packed:
        fill_from_packed(space, first, count)
        return
    if not uses_products(space):
        fill_directly(space, space.targets + first * space.target_stride, count, space.strip)
        return
    cdef Py_ssize_t j
    cdef unsigned doubtful = ~0U
    if not holds_close_pairs:
        if space.form == EUCLIDEAN:
            doubtful = fill_from_products(EUCLIDEAN, space, first, count)
        else:
            doubtful = fill_from_products(SQUARED, space, first, count)
        space.setbacks = max(space.setbacks - <int>(count // TILE), 0)
    for j from 0 <= j < count by TILE:
        if doubtful == 0:
            break
        if doubtful & 1:
            copy_targets(space, first + j, TILE, space.plain_targets)
            fill_directly(space, space.plain_targets, TILE, space.strip + j * PANEL)
            space.setbacks += 0 if holds_close_pairs else 4
        doubtful >>= 1
    if not uses_products(space):
        drop_products(space)


cdef void measure_strip(
    Workspace* space, Py_ssize_t first, Py_ssize_t count, bint holds_close_pairs
) noexcept nogil:
    """Fill the strip with the panel's distances to up to STRIP targets."""
    cdef Py_ssize_t j, at
    cdef vec x, lift
    if space.table.is_used:
        fill_from_table(space, first, count)
    else:
        fill_strip(space, first, count, holds_close_pairs)
    for j in range(count if space.lifts else 0):
        if space.lifts[space.row_ids[first + j]]:
            lift = splat(space.lifts[space.row_ids[first + j]])
            for at from j * PANEL <= at < (j + 1) * PANEL by LANES:
                x = load(space.strip + at)
                store(space.strip + at, vsqrt(x * x + lift * lift))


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
