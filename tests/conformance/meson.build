# Both programs link the static library, in which the tables of the built-in backends are not hidden.
suite_objects = suite_library.extract_all_objects(recursive: false)
test_conformance = executable(
  'test_conformance',
  'test_conformance.c',
  objects: suite_objects,
  link_with: libcrossgrad.get_static_lib(),
  include_directories: library_options['include_directories'],
  dependencies: [check, library_options['dependencies']],
)
test_mutants = executable(
  'test_mutants',
  ['mistakes.c', 'mutant.c', 'test_mutants.c'],
  objects: suite_objects,
  link_with: renamed_example,
  dependencies: unit_dep,
)

# One case asks for more memory than there is, which by default makes a sanitizer abort.
variables = environment()
foreach sanitizer : ['ASAN_OPTIONS', 'TSAN_OPTIONS']
  variables.prepend(sanitizer, 'allocator_may_return_null=1', separator: ':')
endforeach
settings = {'env': variables, 'timeout': 1800, 'priority': 10}
test('mutants', test_mutants, suite: 'conformance', kwargs: settings)

# The standard run takes minutes on a CPU, and so on an OpenCL device that is really one.
foreach backend, effort : {'cpu': 'quick', 'opencl': 'quick', 'cuda': 'standard'}
  test('conformance on ' + backend, test_conformance, args: [backend, effort], suite: 'conformance', kwargs: settings)
endforeach
foreach backend : ['cpu', 'opencl']
  test('longer conformance on ' + backend, test_conformance, args: [backend, 'standard'], suite: 'slow', kwargs: settings)
endforeach
foreach isa : ['portable'] + {'x86_64': ['avx2', 'avx512'], 'aarch64': ['neon']}.get(host_machine.cpu_family(), [])
  test('conformance with ' + isa, test_conformance, args: ['cpu', 'quick', isa], suite: 'conformance', kwargs: settings)
  test('longer conformance with ' + isa, test_conformance, args: ['cpu', 'standard', isa], suite: 'slow', kwargs: settings)
endforeach

# The command runs the rest of the suite on the stand-in, but can't call its kernels directly. A stand-in
# that has been built must have a device.
if 'cuda' in stand_ins
  test(
    'cuda stand-in, primitives and fused kernels',
    find_program('env'),
    args: ['CROSSGRAD_TEST_DEVICES=cuda', test_conformance, 'cuda', 'primitives'],
    env: stand_ins['cuda']['env'],
    depends: stand_ins['cuda']['whole'],
    suite: 'stand-ins',
    timeout: 300,
  )
endif

# No machine has a backend called abacus, and the example has only one fused kernel.
if not meson.is_cross_build()
  foreach name, run : {
    'a missing device is skipped': ['abacus', 'cpu,abacus2', '77', 'skipped: there is no abacus'],
    'a missing device fails if it is required': ['abacus', 'cpu,abacus', '1', 'required by'],
    'a missing fused kernel fails': ['example', '', '1', 'example has no kernel for masked_fill'],
  }
    test(
      name,
      find_program('sh'),
      args: ['-c', 'said=$("$0" $1 quick); test $? = $2 && echo "$said" | grep "$3"', test_conformance, run[0], run[2], run[3]],
      env: {'CROSSGRAD_TEST_DEVICES': run[1], 'CROSSGRAD_PLUGINS': example_plugin.full_path()},
      depends: example_plugin,
      suite: 'conformance',
    )
  endforeach
endif
