cc = meson.get_compiler('c')
if cc.get_id() == 'msvc'
  error('The kernels use vector types, which MSVC lacks. Set CC=clang-cl.')
endif
libm = cc.find_library('m', required: false)
openmp = dependency('openmp', language: 'c', required: get_option('openmp'))

add_project_arguments(
  '-I' + meson.current_source_dir(),
  '-I' + meson.project_source_root(),
  '-Xboundscheck=False,wraparound=False,cdivision=True,initializedcheck=False',
  '-Xauto_pickle=False,binding=False',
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

# Module name: [source, C flags].
modules = {}
foreach name : ['jobs', 'cpu', 'plan']
  modules += {name: [files(name + '.pyx'), []]}
endforeach
subdir('geometry')
subdir('metrics')
subdir('partitions')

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
