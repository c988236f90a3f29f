project('consumer', 'c')
libm = meson.get_compiler('c').find_library('m')
executable('with_subproject', 'main.c', dependencies: [dependency('crossgrad'), libm])
