instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma']
  avx512 = ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl']
  instruction_sets += {
    'avx2': avx2,
    'avx512': avx2 + avx512 + cc.get_supported_arguments(gnu + '-mprefer-vector-width=512'),
  }
endif

# A tile stays in registers only if every `cdef inline` function really is inlined.
inline = ['-DCYTHON_INLINE=inline __attribute__((always_inline))']

foreach isa, flags : instruction_sets
  modules += {
    'extremes_' + isa: [files('extremes.pyx'), flags + inline],
    'moments_' + isa: [files('moments.pyx'), flags + inline],
    'pairs_float64_' + isa: [files('pairs.pyx'), flags + inline],
    'pairs_float32_' + isa: [files('pairs.pyx'), flags + inline + ['-DSINGLE_PRECISION']],
  }
endforeach
