"""The kernels that run the register tile on dense rows. Built for each precision too."""

include "core/rows.pxi"
include "core/powers.pxi"

REAL = "float32" if SINGLE else "float64"

include "tile.pxi"
include "workspace.pxi"
include "packed.pxi"
include "slabs.pxi"
include "pair_job.pxi"
include "scan.pxi"
include "products.pxi"
include "rivals.pxi"
include "silhouette/waves.pxi"
include "block_sums.pxi"
include "silhouette/nearest_lanes.pxi"
include "nearest.pxi"
include "mutual_nearest.pxi"
include "silhouette/bounds.pxi"
include "silhouette/covariance.pxi"
include "silhouette/atoms.pxi"
include "silhouette/box_tree.pxi"
include "silhouette/far_field.pxi"


def nanoseconds_per_pair(pairs):
    cdef Workspace space = new_workspace(pairs, 1)
    return pair_cost(&space)
