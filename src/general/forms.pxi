# The distances of the general kernel. Each is a case in `step`, and perhaps one in `finish`.

from libc.math cimport INFINITY, M_PI

cdef enum Form:
    SQUARED
    EUCLIDEAN
    MANHATTAN
    CHEBYSHEV
    MINKOWSKI
    HAMMING
    CANBERRA
    BRAY_CURTIS
    NAN_EUCLIDEAN
    GOWER
    HAVERSINE
    # The rest read each value as true or false, and count the features where both are true.
    DICE
    JACCARD
    ROGERS_TANIMOTO
    RUSSELL_RAO
    SOKAL_SNEATH
    YULE

FORMS = {
    "sqeuclidean": SQUARED,
    "euclidean": EUCLIDEAN,
    "manhattan": MANHATTAN,
    "chebyshev": CHEBYSHEV,
    "minkowski": MINKOWSKI,
    "hamming": HAMMING,
    "canberra": CANBERRA,
    "braycurtis": BRAY_CURTIS,
    "nan_euclidean": NAN_EUCLIDEAN,
    "gower": GOWER,
    "haversine": HAVERSINE,
    "dice": DICE,
    "jaccard": JACCARD,
    "rogerstanimoto": ROGERS_TANIMOTO,
    "russellrao": RUSSELL_RAO,
    "sokalsneath": SOKAL_SNEATH,
    "yule": YULE,
}


cdef struct Totals:
    vec main
    vec divisor  # For the forms that are ratios.


cdef inline Totals nothing() noexcept nogil:
    return Totals(splat(0), splat(0))


cdef inline Totals step(Form form, Totals so_far, vec x, vec y, vec extra, double p) noexcept nogil:
    """Take in one more feature. `extra` is what rounding left of a centroid's y, or a factor.

    `p` is Minkowski's order, or the feature's weight in Gower's distance. No term of that exceeds
    its weight, which makes any two codes of a category equally far apart.
    """
    cdef vec apart = vabs(x - y), term = apart, never = splat(INFINITY)
    if form == CHEBYSHEV:
        return Totals(vmax(so_far.main, apart), so_far.divisor)
    if form == SQUARED:
        term = (x - y) - extra
        term = term * term
    elif form == EUCLIDEAN:
        term = (x - y) * (x - y)
    elif form == MINKOWSKI:
        term = extra * vpow(apart, p)
    elif form == HAMMING:
        term = if_less(splat(0), apart, splat(1), splat(0))
    elif form == CANBERRA:
        term = apart / vmax(vabs(x) + vabs(y), splat(TINY))
    elif form == BRAY_CURTIS:
        so_far.divisor = so_far.divisor + vabs(x + y)
    elif form == NAN_EUCLIDEAN:
        term = if_less(apart, never, apart * apart, splat(0))
        so_far.divisor = if_less(apart, never, so_far.divisor + splat(1), so_far.divisor)
    elif form == GOWER:
        term = if_less(apart, never, vmin(apart * extra, splat(p)), splat(0))
        so_far.divisor = if_less(apart, never, so_far.divisor + splat(p), so_far.divisor)
    elif form >= DICE:
        term = x * y
    return Totals(so_far.main + term, so_far.divisor)


cdef inline vec finish(Form form, Totals totals, double p, double d) noexcept nogil:
    if form == EUCLIDEAN:
        return vsqrt(totals.main)
    if form == MINKOWSKI:
        return vpow(totals.main, 1 / p)
    if form == BRAY_CURTIS or form == GOWER:
        return totals.main / totals.divisor
    if form == NAN_EUCLIDEAN:
        return vsqrt(totals.main * splat(d) / totals.divisor)
    return totals.main


cdef inline vec finish_boolean(Form form, vec both, vec in_x, vec in_y, double d) noexcept nogil:
    """From how many features are true in both rows, and in each."""
    cdef vec differ = (in_x - both) + (in_y - both), crossed = (in_x - both) * (in_y - both)
    cdef vec two = splat(2)
    if form == DICE:
        return differ / (in_x + in_y)
    if form == JACCARD:
        return differ / vmax(both + differ, splat(1))
    if form == ROGERS_TANIMOTO:
        return two * differ / (splat(d) + differ)
    if form == RUSSELL_RAO:
        return (splat(d) - both) / splat(d)
    if form == SOKAL_SNEATH:
        return two * differ / (both + two * differ)
    return two * crossed / vmax(both * (splat(d) - both - differ) + crossed, splat(1))


cdef inline vec haversine_of(vec a, vec b) noexcept nogil:
    """sin((a - b) / 2) ** 2."""
    cdef int term
    cdef vec turns = vround((a - b) * splat(0.5 / M_PI))
    # Each angle takes half of the turns, so that neighbours across the date line lose no digits.
    cdef vec x = (a - turns * splat(M_PI)) - (b + turns * splat(M_PI))
    x = (x - turns * splat(2.4492935982947064e-16)) * splat(0.5)  # What 2 * M_PI lacks.
    cdef vec taylor = splat(1)
    for term in range(10, 0, -1):
        taylor = splat(1) - taylor * (x * x * splat(1.0 / (2 * term * (2 * term + 1))))
    return (x * taylor) * (x * taylor)


cdef inline vec angle_of(vec haversine) noexcept nogil:
    """The angle with this haversine, from the series for the arc tangent of an eighth of it."""
    cdef int term
    cdef vec one = splat(1), series = splat(0)
    haversine = vmin(haversine, one)
    cdef vec beside = one + vsqrt(one - haversine)
    cdef vec tangent = vsqrt(haversine) / (beside + vsqrt(beside + beside))
    for term in range(18, -1, -1):
        series = splat(1.0 / (2 * term + 1)) - series * (tangent * tangent)
    return splat(8) * tangent * series
