# These link the static library, and so can reach what the shared one hides.
unit_dep = declare_dependency(
  link_whole: static_library(
    'unit_support', 'mock.c', 'steps.c', 'support.c', kwargs: {'include_directories': [public_include, root_include]},
    dependencies: check,
  ),
  link_with: libcrossgrad.get_static_lib(),
  include_directories: library_options['include_directories'],
  dependencies: [check, library_options['dependencies']],
  compile_args: [
    '-DPROJECT_VERSION="@0@"'.format(meson.project_version()),
    '-DEXAMPLE_PLUGIN="@0@"'.format(example_plugin.full_path()),
  ],
)

unit_tests = ['cache', 'dispatch', 'events', 'options', 'plugins', 'settings', 'tape', 'tape_custom', 'views']
unit_tests += ['arithmetic', 'few_classes', 'norm_axes', 'summed_expansion']
unit_tests += ['cpu_columns', 'cpu_large_tiles', 'cpu_long_data', 'cpu_numerics', 'cpu_pool', 'cpu_same_bits']
unit_tests += ['cpu_layouts', 'cpu_slice_ops']
if has_test_header['dlpack/dlpack.h']
  unit_tests += 'dlpack'
else
  test('dlpack', skip, args: 'dlpack/dlpack.h is not installed', suite: 'unit')
endif

# The suite's own library would bring in the shared one, beside the static one that has the mock's kernels.
suite_objects = suite_library.extract_all_objects(recursive: false)
released_backend = executable('released_backend', 'released_backend.c', objects: suite_objects, dependencies: unit_dep)
test('released_backend', released_backend, suite: 'unit', timeout: 300)

foreach name : unit_tests
  test(name, executable(name, name + '.c', dependencies: unit_dep), depends: example_plugin, suite: 'unit', timeout: 300)
endforeach
