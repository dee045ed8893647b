# Cython takes `vec` for a number and emits plain arithmetic, which C then does on every lane.
cdef extern from "core/simd.h" nogil:
    # May be float. Cython can round `real * double` to it, so copy a real into a double first.
    ctypedef double real
    ctypedef double vec

    enum:
        LANES  # In a vector.
        VECTORS  # In a panel.
        PANEL  # Lanes in a panel.
        SINGLE  # Whether `real` is float32.
        BIAS  # Of its exponent.
        HAS_RSQRT
        HAS_PACKED

    const real TINY
    const real EPSILON

    vec load(const real* source)
    vec load_floats(const float* source)
    vec load_doubles(const double* source)
    void load_transposed(const double* source, Py_ssize_t stride, vec* columns)
    void store(real* destination, vec x)
    vec splat(real x)
    vec add_packed_products(vec total, vec x, vec y)
    vec unpack_total(vec total)
    void prefetch(const void* address)
    vec vabs(vec x)
    vec vsqrt(vec x)
    vec vmin(vec a, vec b)
    vec vmax(vec a, vec b)
    vec vround(vec x)
    vec if_less(vec a, vec b, vec then, vec otherwise)
    vec rough_rsqrt(vec x)
    vec exponent_of(vec x)
    vec two_to_the(vec n)
    real add_lanes(vec x)
    bint any_negative(vec x)
