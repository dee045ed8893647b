"""Every kernel that measures pairs of points. Built for each instruction set and precision."""

import numpy as np

from geometry.simd cimport (
    BIAS, EPSILON, HAS_RSQRT, LANES, PANEL, SINGLE, TINY, VECTORS, add_lanes, any_negative,
    exponent_of, if_less, load, real, rough_rsqrt, splat, store, two_to_the, vabs, vec, vmax, vmin,
    vround, vsqrt,
)

REAL = "float32" if SINGLE else "float64"

include "rows.pxi"
include "powers.pxi"
include "tile.pxi"
include "workspace.pxi"
include "sums.pxi"
include "meetings.pxi"
include "scan.pxi"
include "nearest.pxi"
include "mutual.pxi"
include "products.pxi"
include "rivals.pxi"
include "bounds.pxi"
include "covariance.pxi"
