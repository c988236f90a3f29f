command = executable(
  'crossgrad',
  'main.c',
  'command.c',
  'devices.c',
  'json.c',
  'bench/bench.c',
  'bench/host_copy.c',
  'bench/measure.c',
  'bench/workload.c',
  'conformance/conformance.c',
  'conformance/documents.c',
  'conformance/replay.c',
  'conformance/text.c',
  dependencies: [suite_dep, threads],
  install: true,
  kwargs: command_install,
)

subdir('peers')
