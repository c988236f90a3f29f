test_conformance = executable('test_conformance', 'test_conformance.c', dependencies: [suite_dep, check])
foreach devices : ['cpu', 'others']
  variables = environment({'CK_RUN_CASE': devices})
  foreach sanitizer : ['ASAN_OPTIONS', 'TSAN_OPTIONS']
    # One case asks for more memory than there is.
    variables.prepend(sanitizer, 'allocator_may_return_null=1', separator: ':')
  endforeach
  test(
    'conformance on ' + devices,
    test_conformance,
    env: variables,
    suite: 'conformance',
    timeout: 900,
    priority: 10,
  )
endforeach
