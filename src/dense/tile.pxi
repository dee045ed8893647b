# The register tile: a panel of points, one a lane, against six targets that are broadcast.
# A distance is a case in `step`, and perhaps one in `finish`.

cdef enum:
    TILE = 6  # Targets in a tile.
    # Features summed before the sum is set aside. More is faster, and rounds worse.
    RUN = 128
    # Of a tile's six columns, how many take their roots from a series, beside the divider. After
    # a long run of products the multiply units are the busier ones.
    SERIES_COLUMNS = 4
    SERIES_COLUMNS_AFTER_PRODUCTS = 2 - 2 * SINGLE


cdef enum Form:
    EUCLIDEAN
    SQUARED
    # The square of the distance to a centroid, which is held as two parts that sum to it.
    SQUARED_TO_CENTROID
    MANHATTAN
    CHEBYSHEV
    MISMATCHES
    MINKOWSKI
    PRODUCT
    PACKED_PRODUCT  # See packed.pxi.

FORMS = {
    "euclidean": EUCLIDEAN,
    "sqeuclidean": SQUARED,
    "centroid": SQUARED_TO_CENTROID,
    "manhattan": MANHATTAN,
    "chebyshev": CHEBYSHEV,
    "hamming": MISMATCHES,
    "minkowski": MINKOWSKI,
    "product": PRODUCT,
}


cdef struct Operand:
    const real* data
    Py_ssize_t item_stride  # From one vector of a panel to the next, or one target to the next.
    Py_ssize_t feature_stride


cdef struct Tile:
    vec at[TILE][VECTORS]


cdef inline vec step(Form form, vec total, vec x, const real* y, Py_ssize_t d) noexcept nogil:
    """Take one more feature into a running total."""
    if form == PRODUCT:
        return total + x * splat(y[0])
    if form == PACKED_PRODUCT:
        return add_packed_products(total, x, splat(y[0]))
    cdef vec difference = x - splat(y[0])
    if form == MANHATTAN:
        return total + vabs(difference)
    if form == CHEBYSHEV:
        return vmax(total, vabs(difference))
    if form == MISMATCHES:
        return if_less(splat(0), vabs(difference), total + splat(1), total)
    if form == SQUARED_TO_CENTROID:
        difference = difference - splat(y[d])
    return total + difference * difference


cdef inline vec finish(Form form, vec total, bint by_series) noexcept nogil:
    if form != EUCLIDEAN:
        return total
    return series_sqrt(total) if HAS_RSQRT and by_series else vsqrt(total)


cdef inline void total_run(
    Form form, Operand panel, Operand targets, Py_ssize_t first, Py_ssize_t d,
    const real* earlier, Tile* tile,
) noexcept nogil:
    """Total a run of features from `first`, and join it to the `earlier` runs, if there are any."""
    cdef int j, v
    cdef Py_ssize_t _feature
    cdef vec before
    cdef vec x[VECTORS]
    cdef const real* lanes = panel.data + first * panel.feature_stride
    cdef const real* y = targets.data + first * targets.feature_stride
    for j in range(TILE):
        for v in range(VECTORS):
            tile.at[j][v] = splat(0)
    for _feature in range(min(d - first, <Py_ssize_t>RUN)):
        for v in range(VECTORS):
            x[v] = load(lanes + v * panel.item_stride)
        for j in range(TILE):
            for v in range(VECTORS):
                tile.at[j][v] = step(form, tile.at[j][v], x[v], y + j * targets.item_stride, d)
        lanes += panel.feature_stride
        y += targets.feature_stride
    if form == PACKED_PRODUCT:
        for j in range(TILE):
            for v in range(VECTORS):
                tile.at[j][v] = unpack_total(tile.at[j][v])
    if first:
        for j in range(TILE):
            for v in range(VECTORS):
                before = load(earlier + j * PANEL + v * LANES)
                tile.at[j][v] = (
                    vmax(tile.at[j][v], before) if form == CHEBYSHEV else tile.at[j][v] + before
                )


cdef inline Operand from_target(Operand targets, Py_ssize_t j) noexcept nogil:
    targets.data += j * targets.item_stride
    return targets


cdef inline Py_ssize_t total_earlier_runs(
    Form form, Operand panel, Operand targets, Py_ssize_t count, Py_ssize_t d, real* out
) noexcept nogil:
    """Leave the totals of all runs but the last in `out`, and return where the last starts.

    A run of the panel stays in the first-level cache while it meets every target.
    """
    cdef Py_ssize_t j, first = 0
    cdef Tile tile
    while first + RUN < d:
        for j from 0 <= j < count by TILE:
            total_run(form, panel, from_target(targets, j), first, d, out + j * PANEL, &tile)
            store_tile(SQUARED, &tile, 0, out + j * PANEL)
        first += RUN
    return first


cdef inline void store_tile(
    Form form, const Tile* tile, int series_columns, real* out
) noexcept nogil:
    cdef int j, v
    cdef vec value
    for v in range(VECTORS):
        for j in range(TILE):
            value = finish(form, tile.at[j][v], j >= TILE - series_columns)
            store(out + j * PANEL + v * LANES, value)


cdef inline void fill_tiles_of(
    Form form, Operand panel, Operand targets, Py_ssize_t count, Py_ssize_t d, real* out
) noexcept nogil:
    cdef Tile tile
    cdef Py_ssize_t j, last = total_earlier_runs(form, panel, targets, count, d, out)
    for j from 0 <= j < count by TILE:
        total_run(form, panel, from_target(targets, j), last, d, out + j * PANEL, &tile)
        store_tile(form, &tile, SERIES_COLUMNS, out + j * PANEL)


cdef void fill_tiles(
    Form form, Operand panel, Operand targets, Py_ssize_t count, Py_ssize_t d, double p, real* out
) noexcept nogil:
    """Write the value for target j and lane i to out[j * PANEL + i], in whole tiles.

    Each branch is compiled with its form as a constant.
    """
    cdef Py_ssize_t j
    if form == EUCLIDEAN:
        fill_tiles_of(EUCLIDEAN, panel, targets, count, d, out)
    elif form == SQUARED:
        fill_tiles_of(SQUARED, panel, targets, count, d, out)
    elif form == SQUARED_TO_CENTROID:
        fill_tiles_of(SQUARED_TO_CENTROID, panel, targets, count, d, out)
    elif form == MANHATTAN:
        fill_tiles_of(MANHATTAN, panel, targets, count, d, out)
    elif form == MISMATCHES:
        fill_tiles_of(MISMATCHES, panel, targets, count, d, out)
    elif form == PRODUCT:
        fill_tiles_of(PRODUCT, panel, targets, count, d, out)
    else:
        fill_tiles_of(CHEBYSHEV, panel, targets, count, d, out)
    if form == MINKOWSKI:
        for j from 0 <= j < count by TILE:
            chebyshev_to_minkowski(panel, from_target(targets, j), d, p, out + j * PANEL)


cdef void chebyshev_to_minkowski(
    Operand panel, Operand targets, Py_ssize_t d, double p, real* out
) noexcept nogil:
    """Powers are taken of differences over the largest one, so that none overflows."""
    cdef int j, v
    cdef Py_ssize_t first, f
    cdef vec x
    cdef vec inverse[TILE]
    cdef vec run[TILE]
    cdef vec total[TILE]
    cdef real* largest
    for v in range(VECTORS):
        largest = out + v * LANES
        for j in range(TILE):
            inverse[j] = splat(1) / vmax(load(largest + j * PANEL), splat(TINY))
            total[j] = splat(0)
        for first from 0 <= first < d by RUN:
            for j in range(TILE):
                run[j] = splat(0)
            for f in range(first, min(first + RUN, d)):
                x = load(panel.data + v * panel.item_stride + f * panel.feature_stride)
                for j in range(TILE):
                    run[j] = run[j] + vpow(
                        vabs(x - splat(targets.data[j * targets.item_stride + f])) * inverse[j], p
                    )
            for j in range(TILE):
                total[j] = total[j] + run[j]
        for j in range(TILE):
            # The largest term is 1, though rounding and a huge p can make it anything.
            x = vpow(vmax(total[j], splat(1)), 1 / p)
            store(largest + j * PANEL, load(largest + j * PANEL) * x)
