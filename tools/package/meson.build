# How other builds find the library: pkg-config, CMake, and Meson's dependency().
meson.override_dependency('crossgrad', crossgrad_dep)

import('pkgconfig').generate(
  libcrossgrad,
  description: 'Gradient kernels for CPU, CUDA and OpenCL devices',
)

cmake_values = {
  'VERSION': meson.project_version(),
  'MAJOR': meson.project_version().split('.')[0],
  'LIBDIR': get_option('prefix') / get_option('libdir'),
  'INCLUDEDIR': get_option('prefix') / get_option('includedir'),
}
foreach name : ['crossgrad-config.cmake', 'crossgrad-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    format: 'cmake@',
    configuration: cmake_values,
    install_dir: get_option('libdir') / 'cmake' / 'crossgrad',
  )
endforeach
