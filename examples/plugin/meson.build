# A plugin needs crossgrad's headers, but doesn't link the library.
example_plugin_sources = files('backend.c', 'copy.c', 'primitives.c', 'softmax_grad.c')
example_plugin = shared_library(
  'crossgrad-example',
  example_plugin_sources,
  dependencies: [crossgrad_dep.partial_dependency(includes: true), libm],
  gnu_symbol_visibility: 'hidden',
)
