# Euclidean distances between rows of small integers, such as pixels and counts.
#
# Four features are packed into the place of one float64, and the tile multiplies them as 16-bit
# integers. |x|^2 + |y|^2 - 2 x.y is then exact, so no tile has to be done again.

cdef enum:
    PACKED = 4  # Features in the place of one.
    # Values of a smaller magnitude than the first are packed, with the second added to them. Any
    # four are then a normal float, which no copy changes, and a run's sums fit in 32 bits.
    PACKED_LIMIT = 2000
    PACKED_OFFSET = 2048
    # With fewer features, most of a row would be padding.
    PACKED_FEATURES = 24


cdef bint can_pack(object queries, object targets) except -1:
    return (
        HAS_PACKED
        and queries.shape[1] >= PACKED_FEATURES
        and queries.scale == targets.scale
        and max(queries.largest_integer, targets.largest_integer) < PACKED_LIMIT
    )


cdef inline Py_ssize_t packed_width(Py_ssize_t d) noexcept nogil:
    """Rows are padded to whole vectors."""
    return divide_up(d, PACKED * LANES) * LANES


cdef void read_packed(
    const Rows* rows, int64_t row, int64_t ahead, Py_ssize_t first, Py_ssize_t length, void* out
) noexcept nogil:
    """Write a run of a packed row, which is not scaled, and prefetch that of the row `ahead`."""
    cdef double values[PACKED * RUN]
    cdef int16_t packed[PACKED * RUN]
    cdef Py_ssize_t f, count = min(rows.d - PACKED * first, PACKED * length)
    prefetch_features(rows, ahead, PACKED * first, count)
    decode_features(rows, row, PACKED * first, count, values)
    for f in range(count):
        packed[f] = <int32_t>values[f] + PACKED_OFFSET
    for f in range(count, PACKED * length):
        packed[f] = PACKED_OFFSET
    memcpy(out, packed, length * sizeof(real))


cdef inline vec packed_squares(const real* x, Py_ssize_t n_vectors) noexcept nogil:
    """Each lane's sum of squares, over at most RUN vectors."""
    cdef Py_ssize_t i
    cdef vec total = splat(0)
    for i in range(n_vectors):
        total = add_packed_products(total, load(x + i * LANES), load(x + i * LANES))
    return unpack_total(total)


cdef void pack_targets(Workspace* space) noexcept nogil:
    """The last target repeats to fill a tile."""
    cdef Py_ssize_t j, first, length, last = space.n_targets - 1
    cdef int64_t row, ahead
    cdef real* out
    for j in range(last + TILE):
        row, ahead = space.row_ids[min(j, last)], space.row_ids[min(j + AHEAD, last)]
        space.target_norms[j] = 0
        for first from 0 <= first < space.width by RUN:
            length = min(space.width - first, <Py_ssize_t>RUN)
            out = space.targets + j * space.width + first
            read_packed(space.source, row, ahead, first, length, out)
            space.target_norms[j] += add_lanes(packed_squares(out, length // LANES))


cdef inline void add_packed_norms(
    Workspace* space, Py_ssize_t first, Py_ssize_t length
) noexcept nogil:
    """Take a run of the panel into its squared norms."""
    cdef Py_ssize_t v
    cdef vec run, before
    for v in range(VECTORS):
        run = packed_squares(space.panel + (v * space.width + first) * LANES, length)
        before = load(space.panel_norms + v * LANES) if first else splat(0)
        store(space.panel_norms + v * LANES, before + run)


cdef void fill_from_packed(Workspace* space, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    if not HAS_PACKED:
        return
    cdef Py_ssize_t j, v, width = space.width
    cdef Operand panel = Operand(space.panel, width * LANES, LANES)
    cdef Operand targets = Operand(space.targets + first * width, width, 1)
    cdef vec x, unit = splat(space.source.scale * space.source.scale)
    cdef real* out
    fill_tiles_of(PACKED_PRODUCT, panel, targets, count, width, space.strip)
    for j in range(count):
        for v in range(VECTORS):
            out = space.strip + j * PANEL + v * LANES
            x = load(space.panel_norms + v * LANES) + splat(space.target_norms[first + j])
            store(out, finish(space.form, (x - splat(2) * load(out)) * unit, v % 2))
