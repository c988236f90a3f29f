project(
  'crossgrad',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'buildtype=release', 'warning_level=3'],
)

cc = meson.get_compiler('c')

# Contraction is off so that a kernel's bits don't depend on where the compiler chose to fuse.
add_project_arguments('-D_GNU_SOURCE', '-ffp-contract=off', '-fno-math-errno', language: 'c')
if cc.get_id() == 'clang'
  # Unrolling is only a wish, which an instrumented build may not grant.
  add_project_arguments('-Wno-pass-failed', language: 'c')
endif
add_project_arguments(
  cc.get_supported_arguments('-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla', '-Wundef'),
  language: 'c',
)

public_include = include_directories('include')
root_include = include_directories('.')
libm = cc.find_library('m', required: false)
threads = dependency('threads')
libdl = cc.find_library('dl', required: false)

# What every part of the library is compiled with.
library_options = {
  'include_directories': [public_include, root_include],
  'gnu_symbol_visibility': 'hidden',
  'dependencies': [libm, threads, libdl],
}

# Each folder adds its files to the first list, and to the second what needs flags of its own.
library_sources = []
library_parts = []
subdir('runtime')
subdir('ops')
subdir('backends')

library_install = {'version': meson.project_version()}
command_install = {'install_rpath': get_option('prefix') / get_option('libdir')}
if get_option('python')
  # In a wheel both lie in the package's folder. It can hold no links, so the library has no version.
  python = import('python').find_installation(pure: false)
  library_install = {'install_dir': python.get_install_dir() / 'crossgrad'}
  command_install = library_install + {'install_rpath': '$ORIGIN'}
endif

# nodelete: the pool's threads and the fork handlers must outlive a dlclose.
libcrossgrad = both_libraries(
  'crossgrad',
  library_sources,
  kwargs: library_options + library_install,
  link_whole: library_parts,
  link_args: ['-Wl,-z,nodelete'],
  install: true,
)
crossgrad_dep = declare_dependency(link_with: libcrossgrad.get_shared_lib(), include_directories: public_include)
install_subdir('include/crossgrad', install_dir: get_option('includedir'))

subdir('tools/package')

# A project that embeds this one needs only the library, and a wheel only that and the command.
if meson.is_subproject()
  subdir_done()
endif
subdir('tools')
if get_option('python')
  subdir('python')
  subdir_done()
endif
subdir('examples')

check = dependency('check', required: get_option('tests'))
if check.found()
  subdir('tests')
endif
