whole = shared_library(
  'OpenCL',
  'loader.c',
  include_directories: [public_include, root_include],
  c_args: f'-DREAL_LOADER="@opencl_loader@"',
  dependencies: libdl,
  soversion: 1,
)
lacking = shared_library(
  'OpenCL_lacking',
  objects: whole.extract_all_objects(recursive: false),
  dependencies: libdl,
  kwargs: hide_a_function,
)
stand_ins += {'opencl': {'whole': whole, 'lacking': lacking, 'folder': meson.current_build_dir()}}
