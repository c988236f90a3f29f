test_conformance = executable('test_conformance', 'test_conformance.c', dependencies: [suite_dep, check])

# One case asks for more memory than there is, which by default makes a sanitizer abort.
variables = environment()
foreach sanitizer : ['ASAN_OPTIONS', 'TSAN_OPTIONS']
  variables.prepend(sanitizer, 'allocator_may_return_null=1', separator: ':')
endforeach

# The standard run takes minutes on a CPU, and so on an OpenCL device that is really one.
settings = {'env': variables, 'timeout': 1800, 'priority': 10}
foreach backend, arguments : {'cpu': ['quick'], 'opencl': ['quick'], 'cuda': []}
  test('conformance on ' + backend, test_conformance, args: [backend, arguments], suite: 'conformance', kwargs: settings)
endforeach
foreach backend : ['cpu', 'opencl']
  test('longer conformance on ' + backend, test_conformance, args: backend, suite: 'slow', kwargs: settings)
endforeach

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
