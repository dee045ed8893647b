/* One vector type, as wide as the compiler's flags allow, on which + - * / work lane by lane.
 * Everything here is static, so that no copy is shared between instruction sets. */
#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#ifdef __SSE2__
#include <immintrin.h>
#endif

#ifdef SINGLE_PRECISION
typedef float real;
typedef int32_t whole;
#define BY_PRECISION(single, double_) single
#else
typedef double real;
typedef int64_t whole;
#define BY_PRECISION(single, double_) double_
#endif

/* A tile holds VECTORS x 6 accumulators, which must fit in the registers. */
#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64, VECTORS = 4 };
#define X86(op) BY_PRECISION(_mm512_##op##_ps, _mm512_##op##_pd)
#elif defined(__AVX2__)
enum { VECTOR_BYTES = 32, VECTORS = 2 };
#define X86(op) BY_PRECISION(_mm256_##op##_ps, _mm256_##op##_pd)
#elif defined(__SSE2__)
enum { VECTOR_BYTES = 16, VECTORS = 2 };
#define X86(op) BY_PRECISION(_mm_##op##_ps, _mm_##op##_pd)
#else
enum { VECTOR_BYTES = 16, VECTORS = 4 };
#endif

enum {
    LANES = VECTOR_BYTES / sizeof(real),
    PANEL = VECTORS * LANES,
    SINGLE = BY_PRECISION(1, 0),
    MANTISSA = BY_PRECISION(23, 52),
    BIAS = BY_PRECISION(127, 1023)
};
#define TINY BY_PRECISION(FLT_MIN, DBL_MIN)
#define EPSILON BY_PRECISION(FLT_EPSILON, DBL_EPSILON)

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real loose_vec __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real))));
typedef float floats __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float))));
typedef double doubles __attribute__((vector_size(LANES * sizeof(double)), aligned(sizeof(double))));
typedef whole mask __attribute__((vector_size(VECTOR_BYTES)));

#define INLINE static inline __attribute__((always_inline))
#define EACH_LANE for (int lane = 0; lane < LANES; lane++)

INLINE vec load(const real *from) { return *(const loose_vec *)from; }
INLINE vec load_floats(const float *from) { return __builtin_convertvector(*(const floats *)from, vec); }
INLINE vec load_doubles(const double *from) { return __builtin_convertvector(*(const doubles *)from, vec); }
INLINE void store(real *to, vec x) { *(loose_vec *)to = x; }
INLINE vec splat(real x) { return x - (vec){0}; }
INLINE void prefetch(const void *address) { __builtin_prefetch(address); }

INLINE vec vabs(vec x) { return (vec)((mask)x & ~(mask)splat(-0.0)); }
/* `then` where a < b, and `otherwise` elsewhere. */
INLINE vec if_less(vec a, vec b, vec then, vec otherwise) {
    mask less = a < b;
    return (vec)((less & (mask)then) | (~less & (mask)otherwise));
}

/* The lanes of a and b in turn, from the first (0) or the second (1) half of each. */
INLINE vec interleave(vec a, vec b, int half) {
    mask from = {0};
    EACH_LANE from[lane] = lane % 2 * LANES + half * LANES / 2 + lane / 2;
#ifdef __clang__
    vec both = {0};
    EACH_LANE both[lane] = (lane % 2 ? b : a)[from[lane] % LANES];
    return both;
#else
    return __builtin_shuffle(a, b, from);
#endif
}

/* Read LANES lines of LANES values, and leave column i in x[i]. */
INLINE void load_transposed(const double *from, ptrdiff_t stride, vec *x) {
    vec next[LANES];
    EACH_LANE x[lane] = load_doubles(from + lane * stride);
    for (int done = 1; done < LANES; done *= 2) {
        EACH_LANE next[lane] = interleave(x[lane / 2], x[(LANES + lane) / 2], lane % 2);
        EACH_LANE x[lane] = next[lane];
    }
}

#ifdef X86
INLINE vec vsqrt(vec x) { return X86(sqrt)(x); }
INLINE vec vmin(vec a, vec b) { return X86(min)(a, b); }
INLINE vec vmax(vec a, vec b) { return X86(max)(a, b); }
#else
INLINE vec vsqrt(vec x) { EACH_LANE x[lane] = BY_PRECISION(sqrtf, sqrt)(x[lane]); return x; }
INLINE vec vmin(vec a, vec b) { return if_less(a, b, a, b); }
INLINE vec vmax(vec a, vec b) { return if_less(a, b, b, a); }
#endif

#ifdef __AVX512F__
enum { HAS_RSQRT = 1 };
/* 1 / sqrt(x) to 14 bits. */
INLINE vec rough_rsqrt(vec x) { return X86(rsqrt14)(x); }
INLINE real add_lanes(vec x) { return X86(reduce_add)(x); }
INLINE int any_negative(vec x) {
    return BY_PRECISION(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)(x, splat(0), _CMP_LT_OQ) != 0;
}
#else
enum { HAS_RSQRT = 0 };
INLINE vec rough_rsqrt(vec x) { return splat(1) / vsqrt(x); }
INLINE real add_lanes(vec x) { real sum = 0; EACH_LANE sum += x[lane]; return sum; }
INLINE int any_negative(vec x) {
    mask less = x < splat(0);
    whole any = 0;
    EACH_LANE any |= less[lane];
    return any != 0;
}
#endif

/* Lanes of 64 bits, read as four 16-bit integers. Their products go into two 32-bit totals a lane,
 * which `unpack_total` adds and turns into a float. */
#if defined(X86) && !defined(SINGLE_PRECISION)
enum { HAS_PACKED = 1 };
#if defined(__AVX512F__)
#define MULTIPLY_PAIRS(x, y) _mm512_madd_epi16((__m512i)x, (__m512i)y)
#elif defined(__AVX2__)
#define MULTIPLY_PAIRS(x, y) _mm256_madd_epi16((__m256i)x, (__m256i)y)
#else
#define MULTIPLY_PAIRS(x, y) _mm_madd_epi16((__m128i)x, (__m128i)y)
#endif
typedef uint64_t totals __attribute__((vector_size(VECTOR_BYTES)));
INLINE vec add_packed_products(vec total, vec x, vec y) {
    total = (vec)((totals)total + (totals)MULTIPLY_PAIRS(x, y));
    /* Or GCC does all of a tile's products before its sums, and runs out of registers. */
    __asm__("" : "+v"(total));
    return total;
}
INLINE vec unpack_total(vec total) {
    totals sum = ((totals)total & 0xFFFFFFFF) + ((totals)total >> 32);
    return (vec)(sum | (totals)splat(0x1p52)) - splat(0x1p52);
}
#else
enum { HAS_PACKED = 0 };
INLINE vec add_packed_products(vec total, vec x, vec y) { return total + x * y; }
INLINE vec unpack_total(vec total) { return total; }
#endif

/* Adding this rounds a small number to a whole one, and leaves it in the lowest bits. */
#define ROUNDER splat((whole)3 << (MANTISSA - 1))
INLINE vec vround(vec x) { return (x + ROUNDER) - ROUNDER; }
/* floor(log2(x)) of a positive normal x, and 2 ** n of a whole n in the normal range. */
INLINE vec exponent_of(vec x) { return (vec)(((mask)x >> MANTISSA) - BIAS + (mask)ROUNDER) - ROUNDER; }
INLINE vec two_to_the(vec n) { return (vec)(((mask)(n + ROUNDER) - (mask)ROUNDER + BIAS) << MANTISSA); }
