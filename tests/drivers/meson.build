# The GPU backends, on the machine's own drivers where it has them and on stand-ins everywhere.

stand_ins = {}
hide_a_function = {
  'link_args': '-Wl,--version-script=' + meson.current_source_dir() / 'lacking.map',
  'link_depends': files('lacking.map'),
}
if have_cuda and add_languages('cpp', native: false, required: false)
  subdir('cuda')
endif
opencl_loader = run_command(cc.cmd_array(), '-print-file-name=libOpenCL.so.1', check: false).stdout().strip()
if have_opencl and opencl_loader.startswith('/')
  subdir('opencl')
endif

with_device = executable('with_device', 'with_device.c', dependencies: crossgrad_dep)
workload = declare_dependency(
  link_with: static_library(
    'workload',
    'workload.c',
    include_directories: root_include,
    dependencies: [crossgrad_dep, check],
  ),
  include_directories: root_include,
  dependencies: [crossgrad_dep, check, libdl, libm, threads],
)
test_queues = executable('test_queues', 'test_queues.c', dependencies: workload)
test_faults = executable('test_faults', 'test_faults.c', dependencies: workload)
test_wild = executable('test_wild', 'test_wild.c', dependencies: workload, export_dynamic: true)

# Programs that run on any driver, by backend.
programs = {'cuda': {'queues': [test_queues, 'cuda']}, 'opencl': {'queues': [test_queues, 'opencl']}}
cuda_programs = {'queues': [test_queues, 'cuda']}
if cuda_library.found()
  test_cuda = executable('test_cuda', 'test_cuda.c', dependencies: [workload, cuda_library])
endif
if opencl_library.found()
  test_opencl = executable('test_opencl', 'test_opencl.c', dependencies: [workload, opencl_library])
endif
if 'cuda' in stand_ins
  wide_plugin = shared_module(
    'wide',
    'wide_plugin.c',
    gpu_sources,
    files('../../backends/gpu/images.c', '../../runtime/platform/linux.c'),
    c_args: '-DXG_GPU_FORCE_WIDE=1',
    link_with: cuda_backend,
    kwargs: library_options,
  )
endif
