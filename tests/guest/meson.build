# The library as a guest in someone else's process.
workload = static_library('workload', 'workload.c', include_directories: [public_include, root_include])
shared_lib = libcrossgrad.get_shared_lib()
static_lib = libcrossgrad.get_static_lib()

guest_environment = environment()
guest_depends = [example_plugin, shared_lib]
localedef = find_program('localedef', required: false)
if localedef.found() and import('fs').exists('/usr/share/i18n/locales/de_DE')
  guest_depends += custom_target(output: 'de_DE', command: [localedef, '-i', 'de_DE', '-f', 'ISO-8859-1', '@OUTPUT@'])
  guest_environment.set('LOCPATH', meson.current_build_dir())
endif

# Each test, and the functions that it stands in for.
guest_tests = {
  'faults': ['malloc', 'calloc', 'realloc', 'strndup', 'posix_memalign', 'free', 'pthread_create'],
  'footprint': [],
  'process': [],
  'quota': ['fopen64', 'sched_getaffinity'],
  'threads': [],
}
guest_programs = {}
foreach name, wrapped : guest_tests
  wrapping = []
  foreach function : wrapped
    wrapping += '-Wl,--wrap=' + function
  endforeach
  program = executable(
    name,
    name + '.c',
    c_args: '-DSHARED_LIBRARY="@0@"'.format(shared_lib.full_path()),
    link_args: wrapping,
    link_with: workload,
    dependencies: unit_dep,
  )
  guest_programs += {name: program}
  test(name, program, env: guest_environment, depends: guest_depends, timeout: 600, suite: 'guest')
endforeach

foreach device : ['cpu', 'opencl', 'cuda']
  program = executable('huge_' + device, 'huge.c', c_args: f'-DDEVICE="@device@"', dependencies: unit_dep)
  test('huge on ' + device, program, timeout: 3600, suite: 'full')
endforeach

# Instrumentation brings symbols and libraries of its own, and does not run setuid.
if get_option('b_sanitize') == 'none' and not get_option('b_coverage')
  privileged = executable('privileged', 'privileged.c', kwargs: library_options, link_with: static_lib)
  test('setuid', find_program('setuid.sh'), args: privileged, suite: 'guest')
  test('symbols', find_program('symbols.sh'), args: [shared_lib, static_lib], suite: 'guest')
endif
