cc = meson.get_compiler('c')
if cc.get_id() == 'msvc'
  error('The kernels use vector types, which MSVC lacks. Set CC=clang-cl.')
endif
libm = cc.find_library('m', required: false)
# Only GNU's runtime on Linux can share a process with another copy. Elsewhere, plain threads.
openmp = dependency(
  'openmp',
  language: 'c',
  required: get_option('openmp').require(
    host_machine.system() == 'linux' and cc.get_id() == 'gcc',
    error_message: 'it is used only with GCC on Linux; other builds run on plain threads',
  ),
)

add_project_arguments(
  '-I' + meson.current_source_dir(),
  '-I' + meson.project_source_root(),
  '-Xboundscheck=False,wraparound=False,cdivision=True,initializedcheck=False',
  '-Xauto_pickle=False,binding=False,embedsignature=True',
  '-Xfreethreading_compatible=True',
  language: 'cython',
)
# clang-cl takes GCC's options only behind a prefix.
gnu = cc.get_id() == 'clang-cl' ? '/clang:' : ''
# None of these changes a value. They let sqrt and comparisons be vectorised, and the loops over a
# tile be unrolled so that it stays in registers.
add_project_arguments(
  cc.get_supported_arguments(gnu + '-fno-math-errno', gnu + '-fno-trapping-math'),
  cc.get_id() == 'gcc' ? ['--param=max-completely-peeled-insns=1000'] : [],
  language: 'c',
)

instruction_sets = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  avx2 = ['-mavx2', '-mfma']
  avx512 = ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl']
  if cc.get_id() == 'clang'
    avx512 += cc.get_supported_arguments('-mevex512') # Under `zig cc`, the others do not imply it.
  endif
  instruction_sets += {
    'avx2': avx2,
    'avx512': avx2 + avx512 + cc.get_supported_arguments(gnu + '-mprefer-vector-width=512'),
  }
endif
# A tile stays in registers only if every `cdef inline` function really is inlined.
inline = ['-DCYTHON_INLINE=inline __attribute__((always_inline))']

# Module name: [source, C flags].
modules = {}
foreach path : [
  'core/cpu', 'core/jobs', 'dense/feature_sums', 'general/sparse_centroids', 'silhouette/plan',
  'partitions/assignment', 'partitions/counting', 'partitions/hashing', 'partitions/hypergeometric',
]
  modules += {path.split('/')[1]: [path + '.pyx', []]}
endforeach
foreach isa, flags : instruction_sets
  foreach path : [
    'dense/moments', 'extremes/extremes', 'general/general', 'silhouette/precomputed',
    'silhouette/sorted_features',
  ]
    modules += {path.split('/')[1] + '_' + isa: [path + '.pyx', flags + inline]}
  endforeach
  modules += {
    'dense_float64_' + isa: ['dense/dense.pyx', flags + inline],
    'dense_float32_' + isa: ['dense/dense.pyx', flags + inline + ['-DSINGLE_PRECISION']],
  }
endforeach

foreach name, recipe : modules
  py.extension_module(
    name,
    recipe[0],
    c_args: recipe[1],
    cython_args: ['--module-name', 'clusterval._kernels.' + name],
    dependencies: name == 'jobs' ? [libm, openmp] : [libm],
    include_directories: '.',
    limited_api: '3.11',
    install: true,
    subdir: 'clusterval/_kernels',
  )
endforeach
