test_conformance = executable('test_conformance', 'test_conformance.c', dependencies: [suite_dep, check])

# One case asks for more memory than there is, which by default makes a sanitizer abort.
variables = environment()
foreach sanitizer : ['ASAN_OPTIONS', 'TSAN_OPTIONS']
  variables.prepend(sanitizer, 'allocator_may_return_null=1', separator: ':')
endforeach

# An OpenCL device that is really the CPU needs minutes for the standard run.
settings = {'env': variables, 'timeout': 1800, 'priority': 10}
foreach backend, arguments : {'cpu': [], 'opencl': ['quick'], 'cuda': []}
  test('conformance on ' + backend, test_conformance, args: [backend, arguments], suite: 'conformance', kwargs: settings)
endforeach
test('longer conformance on opencl', test_conformance, args: 'opencl', suite: 'slow', kwargs: settings)

# No machine has a backend called abacus.
if not meson.is_cross_build()
  foreach name, setting : {'is skipped': ['cpu,abacus2', '77'], 'fails if it is required': ['cpu,abacus', '1']}
    test(
      'a missing device ' + name,
      find_program('sh'),
      args: ['-c', '"$0" abacus; test $? = $1', test_conformance, setting[1]],
      env: {'CROSSGRAD_TEST_DEVICES': setting[0]},
      suite: 'conformance',
    )
  endforeach
endif
