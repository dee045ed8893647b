"""The kernels of Dunn and DBCV. Built for each instruction set.

These indices rest on single pairs, whose errors no mean evens out, so they measure in float64.
"""

import numpy as np

from geometry.simd cimport *

include "rows.pxi"
include "powers.pxi"
include "tile.pxi"
include "workspace.pxi"
include "meetings.pxi"
include "ordering.pxi"
include "diameters.pxi"
include "separations.pxi"
include "cores.pxi"
include "frontier.pxi"
include "spanning.pxi"
