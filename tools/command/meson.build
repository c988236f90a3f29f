command_sources = files(
  'bench/bench.c',
  'bench/host_copy.c',
  'bench/measure.c',
  'bench/workload.c',
  'command.c',
  'devices.c',
  'json.c',
  'main.c',
  'report/conformance.c',
  'report/documents.c',
  'report/replay.c',
  'report/text.c',
)
