on_plugin = {
  'env': {'CROSSGRAD_PLUGINS': example_plugin.full_path(), 'CROSSGRAD_BACKEND': 'example'},
  'depends': example_plugin,
  'timeout': 900,
}
name = 'conformance on the example plugin'
test(name, command, args: ['conformance', '--quick'], suite: 'conformance', kwargs: on_plugin)
test('longer ' + name, command, args: 'conformance', suite: 'slow', kwargs: on_plugin)

plugin_headers = crossgrad_dep.partial_dependency(includes: true)
renamed_example = static_library(
  'renamed-example',
  example_plugin_sources,
  c_args: '-Dxg_plugin_backend=example_backend',
  dependencies: plugin_headers,
  gnu_symbol_visibility: 'hidden',
)
faulty_plugin = shared_library(
  'faulty',
  'faulty.c',
  link_with: renamed_example,
  include_directories: root_include,
  dependencies: [plugin_headers, libm],
)
if not meson.is_cross_build()
  test(
    'command',
    find_program('python3'),
    args: [files('test_command.py'), command, example_plugin, faulty_plugin],
    timeout: 600,
  )
endif
