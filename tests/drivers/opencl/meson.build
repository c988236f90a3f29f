fake_opencl_options = {
  'include_directories': [public_include, root_include],
  'dependencies': libdl,
  'c_args': f'-DREAL_LOADER="@opencl_loader@"',
  'soversion': 1,
}
fake_opencl_sources = files('loader.c')
fake_opencl = shared_library('OpenCL', fake_opencl_sources, kwargs: fake_opencl_options)
fake_opencl_folder = meson.current_build_dir()
