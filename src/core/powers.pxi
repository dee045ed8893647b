# Roots and powers of vectors, to within a few units in the last place.

from libc.math cimport log, sqrt


cdef inline vec series_sqrt(vec x) noexcept nogil:
    """sqrt(x) on the multiply units, which can work beside the much slower divider."""
    cdef vec inverse = rough_rsqrt(vmax(x, splat(TINY)))
    cdef vec root = x * inverse
    cdef vec error = splat(1) - root * inverse
    cdef vec series = splat(0.5)  # Of (1 - error) ** -0.5, after its leading 1.
    if not SINGLE:
        series = series + error * (splat(0.375) + error * splat(0.3125))
    return root + (root * error) * series


cdef inline vec vlog2(vec x) noexcept nogil:
    cdef int term
    cdef vec exponent = exponent_of(x * splat(sqrt(2)))
    cdef vec near_one = x * two_to_the(-exponent)
    cdef vec s = (near_one - splat(1)) / (near_one + splat(1))
    cdef vec atanh_over_s = splat(0)
    for term in range(4 if SINGLE else 9, -1, -1):
        atanh_over_s = atanh_over_s * (s * s) + splat(1.0 / (2 * term + 1))
    return exponent + s * atanh_over_s * splat(2 / log(2))


cdef inline vec vexp2(vec x) noexcept nogil:
    cdef int term
    x = vmin(vmax(x, splat(1 - BIAS)), splat(BIAS))
    cdef vec exponent = vround(x)
    cdef vec rest = (x - exponent) * splat(log(2))
    cdef vec taylor = splat(1)  # Times n!, which keeps its coefficients whole.
    cdef double coefficient = 1
    for term in range(7 if SINGLE else 12, 0, -1):
        coefficient *= term
        taylor = taylor * rest + splat(coefficient)
    return taylor * splat(1 / coefficient) * two_to_the(exponent)


cdef inline vec vpow(vec x, double p) noexcept nogil:
    """x ** p for x >= 0 and p > 0."""
    cdef vec result = splat(1)
    cdef int bits = <int>min(p, 1024)
    if bits + 0.5 == p:
        result = vsqrt(x)
    elif bits != p:
        result = vexp2(vlog2(vmax(x, splat(TINY))) * splat(p))
        return if_less(splat(0), x, result, x)
    while bits:
        if bits & 1:
            result = result * x
        x = x * x
        bits >>= 1
    return result
