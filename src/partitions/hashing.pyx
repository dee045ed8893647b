"""Numbering the distinct labels, in order of first appearance.

Numbers and text are hashed by their bytes into an open-addressed table. Python objects go
through a dict, so that their own equality decides.
"""

import numpy as np

cimport cython
from cpython.dict cimport PyDict_GetItemWithError
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_GetItem
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_CheckExact
from cpython.object cimport PyObject
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy, memset

from clusterval._kernels.jobs cimport OPTIONAL, Job, address_of


cdef extern from *:
    void prefetch "__builtin_prefetch"(const void* address) noexcept nogil

cdef enum:
    # Rows hashed ahead of their look-ups, so that their cache misses overlap.
    BATCH = 64
    # A table of up to 2**ROOMY_BITS entries fits the cache, and is kept nearly empty.
    ROOMY_BITS = 15
    # Objects recognised by address, which spares repeated ones the dict.
    RECENT_BITS = 10
    # Objects between chances for Ctrl-C and for other threads.
    STRETCH = 65536

cdef uint64_t GOLDEN = 0x9E3779B97F4A7C15ULL

cdef struct Entry:
    uint64_t digest
    int32_t number  # The label's code plus 1, so that 0 means empty.

cdef struct Recent:
    PyObject* item
    int32_t code


cdef inline uint64_t mix(uint64_t word) noexcept nogil:
    """A bijection whose high bits depend on the whole word."""
    word *= GOLDEN
    return (word ^ word >> 32) * GOLDEN


cdef inline uint64_t digest_of(const char* label, Py_ssize_t width) noexcept nogil:
    """Equally wide labels of up to eight bytes have distinct digests."""
    cdef uint64_t word = 0, digest = 0
    cdef uint32_t half
    cdef Py_ssize_t i = 0
    if width == 4:
        memcpy(&half, label, 4)
        return mix(half)
    if width < 8:
        for i in range(width):
            word = word << 8 | <unsigned char>label[i]
        return mix(word)
    while i + 8 < width:
        memcpy(&word, label + i, 8)
        digest = (digest ^ word) * GOLDEN
        digest ^= digest >> 29
        i += 8
    memcpy(&word, label + width - 8, 8)
    return mix(digest ^ word)


@cython.final
cdef class NumberBytes(Job):
    """Number the rows that `data` holds end to end.

    Each has `width` bytes or, if `offsets` are given, runs from its offset to the next.
    """

    cdef const char* data
    cdef const int64_t* offsets
    cdef Py_ssize_t n_rows, width, n_labels
    cdef int32_t* codes
    cdef int64_t* first_rows
    cdef Entry* entries
    cdef int bits
    cdef bint exhausted
    cdef object code_array, first_row_array

    def __init__(self, data, *, Py_ssize_t width=0, offsets=None):
        self.n_rows = len(data) // width if offsets is None else len(offsets) - 1
        self.code_array = np.empty(self.n_rows, "i4")
        self.first_row_array = np.empty(self.n_rows, "i8")
        self.codes = <int32_t*>address_of(self.code_array)
        self.first_rows = <int64_t*>address_of(self.first_row_array)
        self.offsets = <int64_t*>self.hold(offsets, "int64", 1, OPTIONAL)
        size = self.offsets[self.n_rows] if self.offsets else 0
        self.data = <char*>self.hold(data, "uint8", size)
        self.width, self.n_tasks, self.cost = width, 1, self.n_rows + len(data) / 16.

    cdef inline const char* label(self, Py_ssize_t row) noexcept nogil:
        return self.data + (self.offsets[row] if self.offsets else row * self.width)

    cdef inline Py_ssize_t length(self, Py_ssize_t row) noexcept nogil:
        return self.offsets[row + 1] - self.offsets[row] if self.offsets else self.width

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef Py_ssize_t start = 0
        while start < self.n_rows and not self.cancelled:
            if self.n_labels > INT32_MAX - BATCH or not self.make_room():
                self.exhausted = True
                break
            self.number(start, min(<Py_ssize_t>BATCH, self.n_rows - start))
            start += BATCH
        free(self.entries)

    cdef void number(self, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        cdef uint64_t[BATCH] digests
        cdef Entry* entries = self.entries
        cdef Py_ssize_t i
        cdef int shift = 64 - self.bits
        cdef size_t place, mask = (<size_t>1 << self.bits) - 1
        for i in range(count):
            digests[i] = digest_of(self.label(start + i), self.length(start + i))
            prefetch(entries + (digests[i] >> shift))
        for i in range(count):
            place = digests[i] >> shift
            while entries[place].number and not self.matches(entries[place], digests[i], start + i):
                place = (place + 1) & mask
            if not entries[place].number:
                self.first_rows[self.n_labels] = start + i
                self.n_labels += 1
                entries[place] = Entry(digests[i], <int32_t>self.n_labels)
            self.codes[start + i] = entries[place].number - 1

    cdef inline bint matches(self, Entry entry, uint64_t digest, Py_ssize_t row) noexcept nogil:
        if entry.digest != digest or 0 < self.width <= 8:
            return entry.digest == digest
        cdef Py_ssize_t known = self.first_rows[entry.number - 1], length = self.length(row)
        if self.length(known) != length:
            return False
        return memcmp(self.label(known), self.label(row), length) == 0

    cdef bint make_room(self) noexcept nogil:
        """Grow the table, if need be, to take a batch of new labels."""
        cdef size_t size = (<size_t>1 << self.bits) if self.entries else 0
        cdef size_t needed = self.n_labels + BATCH
        if needed * (16 if self.bits < ROOMY_BITS else 2) <= size:
            return True
        cdef int bits = max(self.bits + 1, 11)
        cdef size_t old, place, mask = (<size_t>1 << bits) - 1
        cdef Entry* entries = <Entry*>calloc(mask + 1, sizeof(Entry))
        if entries == NULL:
            return False
        for old in range(size):  # Places are the digests' high bits, so this runs in order.
            if self.entries[old].number:
                place = self.entries[old].digest >> (64 - bits)
                while entries[place].number:
                    place = (place + 1) & mask
                entries[place] = self.entries[old]
        free(self.entries)
        self.entries, self.bits = entries, bits
        return True

    def arrays(self):
        """Each row's code, and each code's first row."""
        if self.exhausted:
            raise MemoryError(f"no room for more than {self.n_labels:,} distinct labels")
        return self.code_array, self.first_row_array[:self.n_labels]


def number_objects(list items):
    """Each item's code, and the distinct items."""
    cdef Py_ssize_t row, n = len(items)
    cdef bytearray memory = bytearray(n * sizeof(int32_t))
    cdef int32_t* codes = <int32_t*><char*>memory
    cdef Recent[1 << RECENT_BITS] recent
    cdef Recent* seen
    cdef PyObject* item
    cdef PyObject* known_code
    cdef dict numbers = {}
    memset(recent, 0, sizeof(recent))
    for row in range(n):
        if row % STRETCH == STRETCH - 1:
            give_way()
        item = PyList_GetItem(items, row)
        seen = recent + (<size_t>item * GOLDEN >> (64 - RECENT_BITS))
        if seen.item != item:
            label = <object>item
            known_code = PyDict_GetItemWithError(numbers, label)
            seen[0] = Recent(item, <object>known_code if known_code else len(numbers))
            if not known_code:
                numbers[label] = seen.code
        codes[row] = seen.code
    return np.frombuffer(memory, "i4"), list(numbers)


def as_integers(list items):
    """The items as an int64 array, or None unless all are plain ints that fit."""
    cdef Py_ssize_t row, n = len(items)
    if n == 0 or not PyLong_CheckExact(items[0]):
        return None
    cdef bytearray memory = bytearray(n * sizeof(int64_t))
    cdef int64_t* values = <int64_t*><char*>memory
    cdef PyObject* item
    cdef int overflow = 0
    for row in range(n):
        item = PyList_GetItem(items, row)
        if not PyLong_CheckExact(<object>item):
            return None
        values[row] = PyLong_AsLongLongAndOverflow(<object>item, &overflow)
        if overflow:
            return None
    return np.frombuffer(memory, "i8")


cdef int give_way() except -1:
    with nogil:
        pass
    return PyErr_CheckSignals()
