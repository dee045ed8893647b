"""Which of the instruction sets that the kernels are built for this CPU can run."""

cdef extern from *:
    """
    #if defined(__x86_64__) || defined(_M_X64)
    #include <cpuid.h>
    static int instruction_level(void) {
        const unsigned avx = bit_OSXSAVE | bit_AVX | bit_FMA;
        const unsigned avx512 = bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL;
        unsigned a, b, c, d, saved;
        if (!__get_cpuid(1, &a, &b, &c, &d) || (c & avx) != avx) return 0;
        /* The system must save the wide registers too. */
        __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
        if ((saved & 0x06) != 0x06) return 0;
        if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2)) return 0;
        return (saved & 0xe0) == 0xe0 && (b & avx512) == avx512 ? 2 : 1;
    }
    #undef __cpuid /* On Windows, <intrin.h> declares a function of this name. */
    #else
    static int instruction_level(void) { return 0; }
    #endif
    """
    int instruction_level()


def supported_level():
    """0 for the baseline, 1 for AVX2 with FMA, 2 for AVX-512."""
    return instruction_level()
