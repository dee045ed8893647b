"""The expected mutual information of two partitions with given group sizes.

A class of `a` rows and a cluster of `b` share a hypergeometric number x of the n rows, with mean
m = ab/n, and add E[x log(x/m)] / n to the expectation. Equal sizes are taken together.

The sum walks outward from the mean by the ratio of successive probabilities, stops where they no
longer count, and divides by their total, so it needs no factorial. It needs no logarithm either:
x log(x/m) is its chord between the two integers around m, whose expectation is its height at m,
plus a remainder that is built up from second differences. Every term is then non-negative.

The expected conditional entropies, sums of E[x log(b/x)] and E[x log(a/x)], are kept as well. Among
near-singletons they are tiny, and an entropy minus the mutual information would be mostly rounding.
"""

from libc.math cimport fabs, floor, log, log1p

from clusterval._kernels.arguments import GROUP_SIZE

from clusterval._kernels.jobs cimport Job

cdef enum:
    # From here on, two terms of a series give the second difference to the last bit.
    TABULATED = 4096

# A walk ends at this share of its largest probability past the chord.
cdef double NEGLIGIBLE = 1e-18
# From this mean on, the expansion in central moments is exact to rounding: its error is 1/m².
cdef double LARGE_MEAN = 3e7

cdef struct GroupSize:
    double size
    double rest  # n - size, subtracted in integers.
    double repeats
    double log_size
    double surprise  # log(n / size)

cdef struct Terms:
    double mutual
    double class_given_cluster
    double cluster_given_class

cdef double[TABULATED] curvatures


cdef void tabulate_curvatures() noexcept:
    """(x+1) log(x+1) - 2x log x + (x-1) log(x-1), in a form that does not cancel."""
    cdef int i
    cdef double x
    curvatures[1] = 2 * log(2)
    for i in range(2, TABULATED):
        x = i
        curvatures[i] = x * log1p(-1 / (x * x)) + log1p(2 / (x - 1))


tabulate_curvatures()


cdef inline double curvature(double x) noexcept nogil:
    if x < TABULATED:
        return curvatures[<int>x]
    cdef double inverse = 1 / x
    return inverse + inverse * inverse * inverse / 6


cdef inline double deviance(double x, double mean) noexcept nogil:
    """x log(x/m) - (x - m), which has the same expectation as x log(x/m)."""
    if x == 0:
        return mean
    cdef double u = (x - mean) / mean
    if fabs(u) < 1e-3:
        return mean * u * u * (1 / 2. - u * (1 / 6. - u * (1 / 12. - u * (1 / 20. - u / 30))))
    return x * log1p(u) - (x - mean)


cdef inline Terms from_mutual(GroupSize a, GroupSize b, double mean, double mutual) noexcept nogil:
    return Terms(mutual, mean * a.surprise - mutual, mean * b.surprise - mutual)


cdef inline Terms by_moments(GroupSize a, GroupSize b, double n, double mean) noexcept nogil:
    cdef double dispersion = a.rest / n * b.rest / (n - 1)  # The variance over the mean.
    cdef double skew = (a.rest - a.size) / n * (b.rest - b.size) / (n - 2)
    return from_mutual(a, b, mean, dispersion / 2 * (1 + (dispersion / 2 - skew / 3) / mean))


cdef inline Terms by_walking(GroupSize a, GroupSize b, double n, double mean) noexcept nogil:
    cdef double small = min(a.size, b.size), large = max(a.size, b.size)
    cdef double outside = min(a.rest, b.rest) - small  # With x added: the rows in neither group.
    cdef double least = max(0., -outside)
    cdef double start = max(least, min(floor(mean), small - 1))
    cdef double x = start, weight = 1, total = 1, remainder = 0, height = 0, slope = 0, cutoff = 0
    while x < small and weight > cutoff:
        weight *= (small - x) * (large - x) / ((x + 1) * (outside + x + 1))
        if x > start:
            slope += curvature(x)
            height += slope
            cutoff = max(cutoff, NEGLIGIBLE * weight)
        total += weight
        remainder += weight * height
        x += 1
    x, weight, height, slope = start, 1, 0, 0
    while x > least and weight > NEGLIGIBLE:
        weight *= x * (outside + x) / ((small - x + 1) * (large - x + 1))
        slope += curvature(x)
        height += slope
        total += weight
        remainder += weight * height
        x -= 1
    # A mean just under `small` is rounded too coarsely to be subtracted from it.
    cdef double above = small * min(a.rest, b.rest) / n if start + 1 == small else start + 1 - mean
    cdef double chord = above * deviance(start, mean) + (mean - start) * deviance(start + 1, mean)
    remainder /= total
    if start > 0:
        return from_mutual(a, b, mean, chord + remainder)
    # Past the chord from 0 to 1, the remainder is E[x log x] itself.
    return Terms(chord + remainder, mean * b.log_size - remainder, mean * a.log_size - remainder)


cdef class ExpectedInformation(Job):
    """`classes` and `clusters` have a `GroupSize` for each distinct size below n."""

    cdef const GroupSize* classes
    cdef const GroupSize* clusters
    cdef Py_ssize_t n_clusters
    cdef double n
    cdef Terms* sums

    def __init__(self, classes, clusters, *, double n):
        self.classes = <GroupSize*>self.hold(classes, GROUP_SIZE)
        self.clusters = <GroupSize*>self.hold(clusters, GROUP_SIZE)
        self.sums = <Terms*>self.allocate(len(classes) * sizeof(Terms))
        self.n_tasks, self.n_clusters, self.n = len(classes), len(clusters), n
        cdef double n_pairs = <double>self.n_tasks * self.n_clusters
        self.cost = n_pairs * (30 + 20 * min(n / n_pairs, LARGE_MEAN) ** 0.5)

    cdef void work(self, Py_ssize_t task, char* scratch) noexcept nogil:
        cdef GroupSize a = self.classes[task], b
        cdef Terms terms, total = Terms(0, 0, 0)
        cdef double mean
        cdef Py_ssize_t j
        for j in range(self.n_clusters):
            if self.cancelled:
                return
            b = self.clusters[j]
            mean = a.size * b.size / self.n
            if mean < LARGE_MEAN:
                terms = by_walking(a, b, self.n, mean)
            else:
                terms = by_moments(a, b, self.n, mean)
            add_terms(&total, terms, a.repeats * b.repeats)
        self.sums[task] = total

    def totals(self):
        """n times each expectation, under its name in `Terms`."""
        cdef Terms total = Terms(0, 0, 0)
        cdef Py_ssize_t task
        for task in range(self.n_tasks):
            add_terms(&total, self.sums[task], 1)
        return total


cdef inline void add_terms(Terms* total, Terms terms, double repeats) noexcept nogil:
    total.mutual += repeats * terms.mutual
    total.class_given_cluster += repeats * terms.class_given_cluster
    total.cluster_given_class += repeats * terms.cluster_given_class
