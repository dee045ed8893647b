# What the planner and the code that measures blocks agree on.

from libc.stdint cimport int64_t

cdef enum:
    # What loading one more row, or leaving part of a panel empty, costs in distances.
    PAIRS_PER_ROW = 32


cdef struct Block:
    # Two ranges of one list of row ids. Each query gets the weighted sum of its distances to the
    # targets. In a shared block each target gets its sum over the queries too, and the two ranges
    # are either apart or the same, which makes it a triangle.
    int64_t query_start
    int64_t query_stop
    int64_t target_start
    int64_t target_stop
    int64_t shared


cdef inline bint is_triangle(const Block* block) noexcept nogil:
    return block.shared and block.query_start == block.target_start


cdef inline double pairs_in(const Block* block) noexcept nogil:
    """The work in a block, counted in distances."""
    cdef double queries = block.query_stop - block.query_start
    cdef double targets = block.target_stop - block.target_start
    return queries * targets / (1 + is_triangle(block)) + PAIRS_PER_ROW * (queries + targets)
