test_conformance = executable('test_conformance', 'test_conformance.c', dependencies: [suite_dep, check])
foreach devices : ['cpu', 'others']
  test(
    'conformance on ' + devices,
    test_conformance,
    env: {'CK_RUN_CASE': devices},
    suite: 'conformance',
    timeout: 900,
    priority: 10,
  )
endforeach
