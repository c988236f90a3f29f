# This folder is built only for the wheel, for which pyproject.toml sets -Dpython=true.
if meson.version().version_compare('>=1.3')
  python.extension_module(
    '_native',
    files('native/context.c', 'native/dlpack.c', 'native/module.c', 'native/operand.c', 'native/ops.c', 'native/view.c'),
    include_directories: root_include,
    dependencies: crossgrad_dep,
    limited_api: '3.11',
    install: true,
    install_rpath: '$ORIGIN',
    subdir: 'crossgrad',
  )
else
  error('The Python package needs Meson 1.3 or later')
endif

install_subdir(
  'crossgrad',
  install_dir: python.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_directories: ['__pycache__', 'torch/__pycache__'],
)
