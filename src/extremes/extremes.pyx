"""The kernels of Dunn and DBCV. Built for each instruction set.

These indices rest on single pairs, whose errors no mean evens out, so they measure in float64.
"""

include "core/rows.pxi"
include "core/matrix.pxi"
include "core/powers.pxi"
include "dense/tile.pxi"
include "dense/workspace.pxi"
include "dense/packed.pxi"
include "dense/slabs.pxi"
include "dense/pair_job.pxi"
include "given.pxi"
include "ordering.pxi"
include "diameters.pxi"
include "separations.pxi"
include "core_distances.pxi"
include "frontier.pxi"
include "spanning.pxi"
