# How the planner's blocks become tasks, in the dense and the general kernel alike.
#
# Blocks are cut into pieces, and the pieces measured a wave at a time. Each piece writes partial
# sums of its own, and those are added up in order, so the threads cannot change a bit.

from silhouette.blocks cimport Block, is_triangle, pairs_in

cdef enum:
    # Partial sums and pieces in a wave. More means fewer waits between waves, and more memory.
    WAVE_SUMS = 1 << 20
    WAVE_PIECES = 1 << 15


cdef struct Piece:
    Block block
    double* query_sums
    double* target_sums  # NULL unless the block is shared.


cdef struct PartSize:
    # A range is cut into the fewest equal parts of at most `limit`, rounded up to whole `unit`s.
    Py_ssize_t limit, unit


cdef struct Waves:
    const Block* block  # The one being cut,
    Py_ssize_t query_cut, target_cut  # and how far.
    const Block* end
    PartSize height, width
    # If not, a triangle's diagonal is cut as unshared squares, each after the rest of its rows.
    bint cuts_triangles
    double* sums
    double* partial_sums
    Piece* pieces
    Py_ssize_t n_pieces, max_pieces, max_sums
    double n_pairs  # The work in all the blocks, counted in distances.


cdef Waves hold_blocks(Job job, blocks, Py_ssize_t n_row_ids, sums) except *:
    """Check that the blocks lie within their arrays. The caller then calls `size_pieces`."""
    cdef Waves waves
    cdef Py_ssize_t i, n_sums = 0
    cdef Block block
    memset(&waves, 0, sizeof(waves))
    waves.block = <Block*>job.hold(blocks, arguments.BLOCK)
    waves.end = waves.block + len(blocks)
    for i in range(len(blocks)):
        block = waves.block[i]
        require(
            0 <= block.query_start < block.query_stop <= n_row_ids
            and 0 <= block.target_start < block.target_stop <= n_row_ids,
            "blocks that are ranges of row_ids",
        )
        n_sums = max(n_sums, block.query_stop, block.target_stop if block.shared else 0)
        waves.n_pairs += pairs_in(&block)
    waves.sums = <double*>job.hold(sums, "float64", n_sums, OUTPUT)
    return waves


cdef size_pieces(Job job, Waves* waves, PartSize height, PartSize width):
    """Set the sizes of pieces, and allocate a wave: a small one, if there is little to measure."""
    waves.height, waves.width = height, width
    waves.max_sums = <Py_ssize_t>min(<double>WAVE_SUMS, waves.n_pairs / 16)
    waves.max_pieces = min(waves.max_sums // 4 + 2048, <Py_ssize_t>WAVE_PIECES)
    waves.partial_sums = <double*>job.allocate((waves.max_sums + height.limit + width.limit) * 8)
    waves.pieces = <Piece*>job.allocate(waves.max_pieces * sizeof(Piece))


cdef Py_ssize_t cut_wave(Waves* waves) noexcept:
    """Add the last wave's partial sums to `sums`, cut the next, and return its number of pieces."""
    cdef Py_ssize_t i, j, used = 0
    cdef Piece* piece
    for j in range(waves.n_pieces):
        piece = waves.pieces + j
        for i in range(piece.block.query_stop - piece.block.query_start):
            waves.sums[piece.block.query_start + i] += piece.query_sums[i]
        if piece.block.shared:
            for i in range(piece.block.target_stop - piece.block.target_start):
                waves.sums[piece.block.target_start + i] += piece.target_sums[i]
    waves.n_pieces = 0
    while waves.block < waves.end and waves.n_pieces < waves.max_pieces and used <= waves.max_sums:
        piece = waves.pieces + waves.n_pieces
        piece.block = cut_piece(waves)
        piece.query_sums, piece.target_sums = waves.partial_sums + used, NULL
        used += piece.block.query_stop - piece.block.query_start
        if piece.block.shared:
            piece.target_sums = waves.partial_sums + used
            used += piece.block.target_stop - piece.block.target_start
        waves.n_pieces += 1
    return waves.n_pieces


cdef Block cut_piece(Waves* waves) noexcept:
    """The next piece of the current block. Of a triangle, nothing below the diagonal is cut."""
    cdef Block whole = waves.block[0], piece = whole
    cdef Py_ssize_t height = part_length(whole.query_stop - whole.query_start, waves.height)
    cdef Py_ssize_t width = part_length(whole.target_stop - whole.target_start, waves.width)
    cdef bint needs_square = is_triangle(&whole) and not waves.cuts_triangles
    if is_triangle(&whole) and waves.cuts_triangles:
        height = width
    piece.query_start += waves.query_cut
    piece.query_stop = min(piece.query_start + height, whole.query_stop)
    if is_triangle(&whole):
        piece.target_start = piece.query_stop if needs_square else piece.query_start
    piece.target_start += waves.target_cut
    piece.target_stop = min(piece.target_start + width, whole.target_stop)
    waves.target_cut += width
    if piece.target_start >= whole.target_stop:
        piece.target_start, piece.target_stop = piece.query_start, piece.query_stop
        piece.shared = False
    elif piece.target_stop < whole.target_stop or needs_square:
        return piece
    waves.query_cut, waves.target_cut = waves.query_cut + height, 0
    if piece.query_stop == whole.query_stop:
        waves.block, waves.query_cut = waves.block + 1, 0
    return piece


cdef inline Py_ssize_t part_length(Py_ssize_t length, PartSize size) noexcept nogil:
    return divide_up(divide_up(length, divide_up(length, size.limit)), size.unit) * size.unit
