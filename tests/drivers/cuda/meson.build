host_units = files('call.cpp')
foreach family, variants : gpu_families
  host_units += configure_file(input: 'family.cpp.in', output: family + '.cpp', configuration: {'FAMILY': family})
endforeach

fibers = static_library(
  'fibers',
  'block.c',
  include_directories: library_options['include_directories'],
  c_args: cc.get_supported_arguments('-fcf-protection=none', '-U_FORTIFY_SOURCE'),
  override_options: ['b_sanitize=none', 'b_lto=false', 'b_coverage=false'],
)

test_block = executable(
  'test_block',
  'test_block.c',
  link_with: fibers,
  dependencies: unit_dep,
)
test('cuda stand-in, blocks', test_block, suite: 'stand-ins')

# There are hundreds of kernels and each runs briefly, so compiling them fast matters most.
host_kernels = shared_library(
  'host_kernels',
  host_units,
  include_directories: library_options['include_directories'],
  cpp_args: ['-ffp-contract=off', '-fno-strict-aliasing', '-fno-exceptions', '-Wno-unknown-pragmas', '-g1'],
  dependencies: cuda_headers,
  link_whole: fibers,
  override_options: ['optimization=1', 'warning_level=0', 'cpp_std=c++17', 'b_coverage=false'],
)

options = library_options + {
  'dependencies': [library_options['dependencies'], cuda_headers],
  'link_with': host_kernels,
}
whole = shared_library('cuda', 'driver.c', 'memory.c', 'modules.c', 'streams.c', kwargs: options, soversion: 1)
lacking = shared_library(
  'cuda_lacking',
  objects: whole.extract_all_objects(recursive: false),
  kwargs: options + hide_a_function,
)
first_on_path = environment()
first_on_path.prepend('LD_LIBRARY_PATH', meson.current_build_dir())
stand_ins += {'cuda': {'whole': whole, 'lacking': lacking, 'env': first_on_path}}
