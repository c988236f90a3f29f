# Only the headers are needed: the loader is opened at run time.
have_opencl = cc.has_header('CL/cl.h', required: get_option('opencl'))
opencl_library = dependency('', required: false)
if not have_opencl
  subdir_done()
endif

embedded_sources = ['--source', meson.project_source_root(), files('dialect.h')]
foreach family : gpu_families.keys()
  embedded_sources += ['--family', family, files(f'../gpu/kernels/@family@.h')]
endforeach
opencl_images = custom_target(
  output: 'opencl_images.c',
  command: [embed, '@OUTPUT@', 'xg_opencl_images', embedded_sources, '--depfile', '@DEPFILE@'],
  depfile: 'opencl_images.d',
)

library_sources += [
  files('backend.c', 'commands.c', 'devices.c', 'events.c', 'kernels.c', 'loader.c', 'programs.c'),
  files('../gpu/known_answers.c', '../gpu/trial.c'),
  opencl_images,
]
builtin_backends.set('XG_HAVE_OPENCL', 1)

# For the examples and tests.
opencl_library = cc.find_library('OpenCL', required: false)
