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
first_on_path = environment()
first_on_path.prepend('LD_LIBRARY_PATH', meson.current_build_dir())
stand_ins += {'opencl': {'whole': whole, 'lacking': lacking, 'env': first_on_path}}
