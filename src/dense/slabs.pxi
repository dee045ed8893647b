# Euclidean distances between rows that are too wide for the cache.
#
# A squared distance is a sum over features. So the workspace loads a slab of the features at a
# time, and adds up a table of many queries against all its targets. Strips are read from that.

cdef enum:
    # Of each row. Wider slabs stream better from memory, but a panel must stay in the cache.
    SLAB_BYTES = 8192
    # The most queries and targets in a table. More spread the cost of loading, and take memory.
    TABLE_SIDE = 512


cdef void find_in_table(
    Workspace* space, const Rows* rows, const int64_t* row_ids, Py_ssize_t available
) noexcept nogil:
    """Turn to the panel that starts with these rows. Panels must be asked for in their order."""
    cdef Table* table = &space.table
    if table.n_queries == 0 or row_ids - table.queries >= table.n_queries:
        table.queries, table.n_queries = row_ids, min(available, <Py_ssize_t>TABLE_SIDE)
        fill_table(space, rows)
    table.panel = table.squares + (row_ids - table.queries) * space.n_targets


cdef void fill_table(const Workspace* space, const Rows* rows) noexcept nogil:
    cdef Table table = space.table
    cdef Workspace slab = space[0]
    cdef Py_ssize_t first, query, start, stop, n_targets = space.n_targets
    cdef Py_ssize_t step = space.width * (PACKED if space.is_packed else 1)
    cdef Rows queries, targets
    cdef real* squares
    slab.form, slab.table.is_used = SQUARED, False
    memset(table.squares, 0, divide_up(table.n_queries, PANEL) * PANEL * n_targets * sizeof(real))
    for first from 0 <= first < space.d by step:
        set_features(&slab, min(space.d - first, step))
        queries = some_features(rows, first, slab.d)
        targets = some_features(space.source, first, slab.d)
        load_targets(&slab, &targets, space.row_ids, n_targets)
        for query from 0 <= query < table.n_queries by PANEL:
            copy_panel(&slab, &queries, table.queries + query, table.n_queries - query)
            start, stop = query * table.is_triangle, (query + PANEL) * table.is_triangle
            squares = table.squares + query * n_targets
            add_strips(&slab, start, min(stop, n_targets), True, squares)
            add_strips(&slab, stop, n_targets, False, squares)


cdef void add_strips(
    Workspace* slab, Py_ssize_t start, Py_ssize_t stop, bint holds_close_pairs, real* squares
) noexcept nogil:
    cdef Py_ssize_t first, count, at
    cdef real* out
    for first from start <= first < stop by STRIP:
        count, out = min(stop - first, <Py_ssize_t>STRIP), squares + first * PANEL
        fill_strip(slab, first, count, holds_close_pairs)
        for at from 0 <= at < count * PANEL by LANES:
            store(out + at, load(out + at) + load(slab.strip + at))


cdef void fill_from_table(Workspace* space, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    cdef const real* squares = space.table.panel + first * PANEL
    cdef Py_ssize_t at
    for at from 0 <= at < count * PANEL by LANES:
        store(space.strip + at, finish(space.form, load(squares + at), False))
