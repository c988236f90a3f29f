# ./dev bench builds these for the measurements that it makes from C.
alias_target(
  'probes',
  shared_module('host_copy', '../command/bench/host_copy.c', dependencies: [suite_dep, threads], build_by_default: false),
  executable('small_call', 'small_call.c', dependencies: crossgrad_dep, build_by_default: false),
  executable(
    'tape_arithmetic', 'tape_arithmetic.c', '../command/bench/host_copy.c', dependencies: [suite_dep, libm, threads],
    build_by_default: false,
  ),
  executable('growth', 'growth.c', dependencies: suite_dep, build_by_default: false),
)
