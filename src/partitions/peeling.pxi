# A nearly largest matching of a graph in linear time, by the rule of Karp and Sipser (1981).
#
# Pairing a node with its only free neighbour is never a mistake, so that is done whenever it can
# be. Only when no such leaf is left does a node take any free neighbour.

cdef struct Node:
    int64_t start  # Of its neighbours, which end where the next node's start.
    int32_t degree  # Its free neighbours, or 0 once it is paired.


@cython.final
cdef class Peel(Job):
    """Pair the ends of some of the given cells. `partners` starts as -1 for every row."""

    cdef const int32_t* rows
    cdef const int32_t* columns
    cdef int32_t* partners
    cdef Node* nodes  # The rows, then the columns.
    cdef uint32_t* neighbors
    cdef uint32_t* leaves
    cdef Py_ssize_t n_cells, n_rows, n_nodes, n_leaves

    def __init__(self, partners, *, rows, columns, Py_ssize_t n_columns):
        self.partners = <int32_t*>self.hold(partners, "int32", 0, OUTPUT)
        self.rows = <int32_t*>self.hold(rows, "int32")
        self.columns = <int32_t*>self.hold(columns, "int32", len(rows))
        self.n_cells, self.n_rows = len(rows), len(partners)
        self.n_nodes = self.n_rows + n_columns
        self.nodes = <Node*>self.allocate((self.n_nodes + 1) * sizeof(Node))
        self.neighbors = <uint32_t*>self.allocate(2 * self.n_cells * sizeof(uint32_t))
        self.leaves = <uint32_t*>self.allocate(self.n_nodes * sizeof(uint32_t))
        self.n_tasks, self.cost = 1, 50. * self.n_cells

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t node, row = 0
        self.link()
        for node in range(self.n_nodes):
            self.note_if_leaf(node)
        while row < self.n_rows and not self.cancelled:
            if self.n_leaves:
                self.n_leaves -= 1
                self.pair(self.leaves[self.n_leaves])
            else:
                self.pair(row)
                row += 1

    cdef void link(self) noexcept nogil:
        """List each node's neighbours, by a counting sort."""
        cdef Py_ssize_t i, row, column, end = 0
        memset(self.nodes, 0, (self.n_nodes + 1) * sizeof(Node))
        for i in range(self.n_cells):
            self.nodes[self.rows[i]].degree += 1
            self.nodes[self.n_rows + self.columns[i]].degree += 1
        for i in range(self.n_nodes + 1):
            end += self.nodes[i].degree
            self.nodes[i].start = end
        for i in reversed(range(self.n_cells)):
            if self.cancelled:
                return
            row, column = self.rows[i], self.n_rows + self.columns[i]
            self.nodes[row].start -= 1
            self.nodes[column].start -= 1
            self.neighbors[self.nodes[row].start] = column
            self.neighbors[self.nodes[column].start] = row

    cdef inline void note_if_leaf(self, Py_ssize_t node) noexcept nogil:
        if self.nodes[node].degree == 1:
            self.leaves[self.n_leaves] = node
            self.n_leaves += 1

    cdef void pair(self, Py_ssize_t node) noexcept nogil:
        """Give a node its first free neighbour, if it has one."""
        cdef int64_t i = self.nodes[node].start
        cdef Py_ssize_t other
        if not self.nodes[node].degree:
            return
        while not self.nodes[self.neighbors[i]].degree:
            i += 1
        other = self.neighbors[i]
        self.partners[min(node, other)] = max(node, other) - self.n_rows
        self.nodes[node].degree = self.nodes[other].degree = 0
        self.withdraw(node)
        self.withdraw(other)

    cdef void withdraw(self, Py_ssize_t node) noexcept nogil:
        cdef int64_t i
        for i in range(self.nodes[node].start, self.nodes[node + 1].start):
            if self.nodes[self.neighbors[i]].degree:
                self.nodes[self.neighbors[i]].degree -= 1
                self.note_if_leaf(self.neighbors[i])
