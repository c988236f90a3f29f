library_sources += files('builtin.c')

# A backend that is built sets its entry to 1; builtin.c answers for the others.
builtin_backends = configuration_data({'XG_HAVE_CUDA': 0, 'XG_HAVE_OPENCL': 0})

subdir('cpu')
subdir('gpu')
embed = find_program('gpu/embed.py')
subdir('cuda')
subdir('opencl')
if have_cuda or have_opencl
  library_sources += [gpu_sources, files('gpu/images.c')]
endif

configure_file(output: 'builtin_config.h', configuration: builtin_backends)
