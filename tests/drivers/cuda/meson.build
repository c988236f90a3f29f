host_units = files('call.cpp')
foreach family, variants : gpu_families
  host_units += configure_file(input: 'family.cpp.in', output: family + '.cpp', configuration: {'FAMILY': family})
endforeach

fibers = static_library(
  'fibers',
  'block.c',
  include_directories: library_options['include_directories'],
  c_args: cc.get_supported_arguments('-fcf-protection=none', '-U_FORTIFY_SOURCE'),
  override_options: ['b_sanitize=none'],
)

# There are hundreds of kernels and each runs briefly, so compiling them fast matters most.
host_kernels = shared_library(
  'host_kernels',
  host_units,
  include_directories: library_options['include_directories'],
  cpp_args: ['-ffp-contract=off', '-fno-strict-aliasing', '-fno-exceptions', '-Wno-unknown-pragmas', '-g1'],
  dependencies: cuda_headers,
  link_whole: fibers,
  override_options: ['optimization=1', 'warning_level=0', 'cpp_std=c++14'],
)

fake_cuda_options = library_options + {
  'dependencies': [library_options['dependencies'], cuda_headers],
  'link_with': host_kernels,
  'soversion': 1,
}
fake_cuda_sources = files('driver.c', 'memory.c', 'modules.c', 'streams.c')
fake_cuda = shared_library('cuda', fake_cuda_sources, kwargs: fake_cuda_options)
fake_cuda_folder = meson.current_build_dir()
