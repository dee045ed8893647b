# Trees of boxes around points in two or three dimensions, and a Chebyshev grid for each box.
#
# Seen from outside a box, the distance to a point inside is smooth. Interpolating it on p nodes
# along an axis of half-width h errs by at most 1.3 h p^-1.5 rho^(1 - p), if the outside point is
# beyond the ellipse with foci at the box's ends and semi-axes h (rho +- 1 / rho) / 2, rho >= 2.
# Each box gets the orders that keep this within a share of any row's mean distance, and keeps
# its ellipses, so that the bound holds for every pair wherever in their boxes the points lie.

from libc.math cimport cos, fabs, pi, pow

cdef enum:
    AXES = 3
    MAX_ORDER = 20
    MAX_GRID = 4096
    # A box this deep is not cut again, which bounds the recursion over the tree.
    MAX_DEPTH = 160
    # A leaf has at most this many points for each node of its grid, or for each of a panel's lanes.
    LEAF_FILL = 2

# The error allowed in each mean distance is twice this share of it, so that a silhouette's is
# within four times this: 8e-6 or 8e-11.
cdef double ERROR_SHARE = 2e-6 if SINGLE else 2e-11
cdef double ERROR_CONSTANT = 1.3
# Grids suit other boxes from this many half-widths away. Nearer takes higher orders, and further
# leaves more pairs to be measured directly.
cdef double GAP = 2


cdef struct Box:
    int64_t start
    int64_t stop  # Its points, in the forest's arrays.
    int64_t child  # The first of its two halves; 0 for a leaf.
    int64_t depth
    int64_t grid  # Where the nodes of its grid start, for a box of targets.
    int64_t n_nodes  # 0 if the box has too few points to gain from a grid.
    int64_t order[AXES]
    double centre[AXES]
    double half_width[AXES]
    double along[AXES]  # The squared semi-axes of each ellipse.
    double across[AXES]


cdef struct Frame:
    # A block's targets have their centroid here, and no row's mean distance to them is under
    # `floor`, which is half their mean radius, or under the row's distance to the centroid.
    double centroid[AXES]
    double floor


cdef struct Stem:
    # One tree: its range of `row_ids`, and its places in the forest's arrays.
    int64_t start
    int64_t stop
    int64_t first_point
    int64_t first_box
    int64_t last_box


cdef struct Chebyshev:
    double node[MAX_ORDER + 1][MAX_ORDER]
    double factor[MAX_ORDER + 1][MAX_ORDER]  # What makes each Lagrange polynomial 1 at its node.


cdef Chebyshev chebyshev_tables() noexcept:
    cdef Chebyshev tables
    cdef int p, k, j
    for p in range(1, MAX_ORDER + 1):
        for k in range(p):
            tables.node[p][k] = cos(pi * (k + 0.5) / p)
        for k in range(p):
            tables.factor[p][k] = 1
            for j in range(p):
                if j != k:
                    tables.factor[p][k] /= tables.node[p][k] - tables.node[p][j]
    return tables

cdef Chebyshev CHEBYSHEV_GRIDS = chebyshev_tables()


cdef void choose_grid(Box* box, Py_ssize_t d, double floor) noexcept nogil:
    """Choose the orders that suit other boxes from `GAP` times the largest half-width away."""
    cdef Py_ssize_t axis, p, n_nodes = 1
    cdef double widest = 0, squared = 0, h, rho, error
    for axis in range(d):
        widest = max(widest, box.half_width[axis])
        squared += max(fabs(box.centre[axis]) - box.half_width[axis], 0) ** 2
    cdef double allowed = ERROR_SHARE * max(floor, sqrt(squared) / 2, widest) / (2 * d)
    for axis in range(AXES):
        h, p = box.half_width[axis], 1
        box.along[axis] = box.across[axis] = 0
        if h > allowed:
            rho = GAP * widest / h + sqrt((GAP * widest / h) ** 2 + 1)
            error, p = ERROR_CONSTANT * h / rho, 2
            while p < MAX_ORDER and error > allowed * p * sqrt(p):
                error, p = error / rho, p + 1
            rho = max(pow(ERROR_CONSTANT * h / (allowed * p * sqrt(p)), 1.0 / (p - 1)), 2)
            box.along[axis] = (h * (rho + 1 / rho) / 2) ** 2
            box.across[axis] = (h * (rho - 1 / rho) / 2) ** 2
        box.order[axis] = p
        n_nodes *= p
    box.n_nodes = n_nodes


cdef inline bint is_smooth_for(const Box* box, const Box* other, Py_ssize_t d) noexcept nogil:
    """Whether the box has a grid, and every point of the other lies outside its ellipses."""
    cdef Py_ssize_t axis
    cdef double to_centre[AXES]
    cdef double between[AXES]
    cdef double total = 0, offset, rest
    if box.n_nodes == 0:
        return False
    for axis in range(d):
        offset = fabs(box.centre[axis] - other.centre[axis]) - other.half_width[axis]
        to_centre[axis] = max(offset, 0) ** 2
        between[axis] = max(offset - box.half_width[axis], 0) ** 2
        total += between[axis]
    for axis in range(d):
        rest = total - between[axis]
        if box.order[axis] > 1 and to_centre[axis] / box.along[axis] + rest / box.across[axis] < 1:
            return False
    return True


cdef class Forest(Job):
    """Builds a tree for each stem, by halving boxes across their widest side.

    Points are kept about their block's centroid, an axis to a line, in the order of the leaves.
    The forest of a wave's targets finds the frames, which that of its queries then reads.
    """

    cdef Rows rows
    cdef const int64_t* row_ids
    cdef const Stem* stems
    cdef Frame* frames
    cdef Box* boxes
    cdef real* coordinates
    cdef real* weights
    cdef int64_t* places  # Of each point among `row_ids`.
    cdef Py_ssize_t stride, last_place
    cdef bint is_of_targets
    cdef readonly object tree_boxes

    def __init__(self, rows, *, weights, row_ids, stems, frames, bint is_of_targets):
        self.rows, self.is_of_targets = hold_rows(self, rows, weights), is_of_targets
        self.last_place = stems["stop"].max()
        self.row_ids = <int64_t*>self.hold(row_ids, "int64", self.last_place)
        self.stems = <Stem*>self.hold(stems, arguments.STEM)
        self.frames = <Frame*>self.hold(frames, arguments.FRAME, len(stems), OUTPUT)
        self.tree_boxes = np.zeros(stems["last_box"].max() + 1, arguments.BOX)
        self.boxes = <Box*>address_of(self.tree_boxes)
        # The last panel of queries and the last tile of targets are read whole.
        self.stride = (stems["first_point"] + stems["stop"] - stems["start"]).max() + PANEL + TILE
        require(2 <= self.rows.d <= AXES, "rows of two or three features")
        self.coordinates = <real*>self.hold(np.zeros((self.rows.d, self.stride), REAL), REAL)
        self.places = <int64_t*>self.allocate(self.stride * sizeof(int64_t))
        if is_of_targets:
            self.weights = <real*>self.hold(np.zeros(self.stride, REAL), REAL)
        self.n_tasks, self.cost = len(stems), 50 * self.stride

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Stem stem = self.stems[task]
        cdef Box* box = self.boxes + stem.first_box
        cdef Py_ssize_t i, n_boxes = stem.first_box + 1
        if self.is_of_targets:
            self.find_centroid(&stem, self.frames + task)
        self.gather(&stem, self.frames + task)
        box.start, box.stop = stem.first_point, stem.first_point + stem.stop - stem.start
        while box < self.boxes + n_boxes and not self.cancelled:
            self.fit(box, self.frames[task].floor)
            if n_boxes < stem.last_box and self.halve(box, n_boxes):
                n_boxes += 2
            box += 1
        if self.is_of_targets:
            for i in range(stem.first_point, stem.first_point + stem.stop - stem.start):
                self.weights[i] = weight_of(&self.rows, self.row_ids[self.places[i]])

    cdef void find_centroid(self, const Stem* stem, Frame* frame) noexcept nogil:
        cdef Py_ssize_t i, axis
        cdef double first[AXES]
        cdef double x[AXES]
        cdef double weight, total = 0
        read_row(&self.rows, self.row_ids[stem.start], first)
        for i in range(stem.start, stem.stop):
            prefetch_row(&self.rows, self.row_ids[min(i + 2 * AHEAD, stem.stop - 1)])
            read_row(&self.rows, self.row_ids[i], x)
            weight = weight_of(&self.rows, self.row_ids[i])
            total += weight
            for axis in range(self.rows.d):
                frame.centroid[axis] += weight * (x[axis] - first[axis])
        for axis in range(self.rows.d):
            frame.centroid[axis] = first[axis] + frame.centroid[axis] / total

    cdef void gather(self, const Stem* stem, Frame* frame) noexcept nogil:
        cdef Py_ssize_t i, axis, at = stem.first_point
        cdef double x[AXES]
        cdef double weight, squared, total = 0, radii = 0
        for i in range(stem.start, stem.stop):
            prefetch_row(&self.rows, self.row_ids[min(i + 2 * AHEAD, stem.stop - 1)])
            read_row(&self.rows, self.row_ids[i], x)
            squared = 0
            for axis in range(self.rows.d):
                x[axis] -= frame.centroid[axis]
                squared += x[axis] * x[axis]
                self.coordinates[axis * self.stride + at] = x[axis]
            self.places[at] = i
            at += 1
            if self.is_of_targets:
                weight = weight_of(&self.rows, self.row_ids[i])
                total, radii = total + weight, radii + weight * sqrt(squared)
        if self.is_of_targets:
            frame.floor = radii / total / 2

    cdef void fit(self, Box* box, double floor) noexcept nogil:
        """Shrink the box onto its points, and give it a grid if that has fewer nodes."""
        cdef Py_ssize_t axis, i, last = box.stop - LANES
        cdef const real* x
        cdef vec lows, highs
        cdef double low, high
        for axis in range(self.rows.d):
            x = self.coordinates + axis * self.stride
            low = high = x[box.start]
            if last >= box.start:
                lows = highs = load(x + last)
                for i from box.start <= i < last by LANES:
                    lows, highs = vmin(lows, load(x + i)), vmax(highs, load(x + i))
                low, high = least_lane(lows), -least_lane(-highs)
            else:
                for i in range(box.start, box.stop):
                    low, high = min(low, x[i]), max(high, x[i])
            box.centre[axis], box.half_width[axis] = (low + high) / 2, (high - low) / 2
        choose_grid(box, self.rows.d, floor)
        if box.n_nodes >= min(box.stop - box.start, <Py_ssize_t>MAX_GRID):
            box.n_nodes = 0

    cdef bint halve(self, Box* box, Py_ssize_t child) noexcept nogil:
        cdef Py_ssize_t axis, i, widest = 0, middle = box.start, count = box.stop - box.start
        cdef Py_ssize_t n_nodes = box.order[0] * box.order[1] * box.order[2]
        cdef real* line
        cdef real cut
        cdef bint is_low
        if n_nodes == 1 or box.depth == MAX_DEPTH:
            return False
        if count <= LEAF_FILL * min(max(n_nodes, <Py_ssize_t>PANEL), <Py_ssize_t>MAX_GRID):
            return False
        for axis in range(self.rows.d):
            widest = axis if box.half_width[axis] > box.half_width[widest] else widest
        cut = box.centre[widest]
        line = self.coordinates + widest * self.stride
        cdef real* second = self.coordinates + (widest + 1) % self.rows.d * self.stride
        cdef real* third = self.coordinates + (widest + 2) % 3 * self.stride
        cdef int64_t* places = self.places
        cdef bint has_third = self.rows.d == 3
        for i in range(box.start, box.stop):  # With no branch to mispredict.
            is_low = line[i] < cut
            line[i], line[middle] = line[middle], line[i]
            second[i], second[middle] = second[middle], second[i]
            places[i], places[middle] = places[middle], places[i]
            if has_third:
                third[i], third[middle] = third[middle], third[i]
            middle += is_low
        if middle == box.start or middle == box.stop:
            return False
        box.child = child
        self.boxes[child].start, self.boxes[child].stop = box.start, middle
        self.boxes[child + 1].start, self.boxes[child + 1].stop = middle, box.stop
        self.boxes[child].depth = self.boxes[child + 1].depth = box.depth + 1
        return True
