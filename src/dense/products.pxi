# A matrix product whose bits, unlike those of a BLAS, do not depend on the number of threads.

cdef class Products(Scan):
    """Sets products[j, i] to the dot product of row j of `left` and row i of `right`."""

    cdef real* out
    cdef readonly object products

    def __init__(self, left, right):
        heights = left.shape[0], right.shape[0]
        targets, queries = [np.arange(height, dtype="int64") for height in heights]
        self.set_up_scan(arguments.Pairs(right, left, "product"), queries, targets, sizeof(size_t))
        self.products = np.empty(heights, REAL)
        self.out = <real*>address_of(self.products)

    cdef void begin(self, void* state, Py_ssize_t position, Py_ssize_t count) noexcept nogil:
        (<Py_ssize_t*>state)[0] = position

    cdef void reduce(self, void* state, Strip strip) noexcept nogil:
        cdef Py_ssize_t j, position = (<Py_ssize_t*>state)[0]
        cdef size_t n_bytes = min(self.n_queries - position, <Py_ssize_t>PANEL) * sizeof(real)
        cdef real* out = self.out + strip.target * self.n_queries + position
        for j in range(strip.count):
            memcpy(out + j * self.n_queries, strip.distances + j * PANEL, n_bytes)
