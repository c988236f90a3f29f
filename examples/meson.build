subdir('plugin')

mask_token = executable('mask_token', 'mask_token.c', dependencies: [crossgrad_dep, libm])
gradient_penalty = executable('gradient_penalty', 'gradient_penalty.c', dependencies: crossgrad_dep)
language_model = executable(
  'masked_language_model',
  ['language_model/main.c', 'language_model/product.c', 'language_model/text.c'],
  dependencies: [crossgrad_dep, libm],
)

heterogeneous_example = executable('heterogeneous', 'heterogeneous.c', dependencies: crossgrad_dep)

# These call a GPU API themselves, and so link its library.
if opencl_library.found()
  opencl_example = executable('opencl_queue', 'opencl_queue.c', dependencies: [crossgrad_dep, opencl_library])
endif
if cuda_library.found()
  cuda_example = executable('cuda_graph', 'cuda_graph.c', dependencies: [crossgrad_dep, cuda_library])
endif
if cuda_runtime_library.found()
  cuda_runtime_example = executable(
    'cuda_runtime',
    'cuda_runtime.c',
    dependencies: [crossgrad_dep, cuda_headers, cuda_runtime_library],
  )
endif
