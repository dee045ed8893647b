project(
  'fast-clusterval',
  'c',
  'cython',
  meson_version: '>=1.5',
  # Free-threaded Python has no stable ABI, so only the release wheels ask for it.
  default_options: ['buildtype=release', 'c_std=gnu11', 'python.allow_limited_api=false'],
)

py = import('python').find_installation(pure: false)

subdir('src')

install_subdir(
  'clusterval',
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
)
