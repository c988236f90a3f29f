# The GPU backends. The suites `cuda`, `cuda-runtime` and `opencl` use the machine's own drivers, and
# `stand-ins` the simulated ones; what takes minutes is in `slow`. Those also in `simulation` spend their
# time inside simulated kernels, and reach no host code that the others don't.

with_device = executable('with_device', 'with_device.c', dependencies: crossgrad_dep)
sheet = declare_dependency(sources: 'sheet.c', dependencies: unit_dep)
test_queues = executable('test_queues', 'test_queues.c', dependencies: sheet)
test_faults = executable(
  'test_faults',
  'test_faults.c',
  link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc',
  dependencies: sheet,
)
test_wild = executable('test_wild', 'test_wild.c', dependencies: sheet)

test('prepare', executable('test_prepare', 'test_prepare.c', dependencies: unit_dep), suite: 'unit', timeout: 300)
if have_cuda or have_opencl
  test('launch limits', executable('test_limits', 'test_limits.c', dependencies: unit_dep), suite: 'unit')
endif

stand_ins = {}
skips = {}
hide_a_function = {
  'link_args': '-Wl,--version-script=' + meson.current_source_dir() / 'lacking.map',
  'link_depends': files('lacking.map'),
}
if have_cuda and add_languages('cpp', native: false, required: false)
  subdir('cuda')
else
  skips += {'cuda stand-in': 'it needs the CUDA backend and a C++ compiler'}
endif
opencl_loader = run_command(cc.cmd_array(), '-print-file-name=libOpenCL.so.1', check: false).stdout().strip()
if have_opencl and opencl_loader.startswith('/')
  subdir('opencl')
else
  skips += {'opencl stand-in': 'it needs the OpenCL backend and libOpenCL.so.1'}
endif

# Programs that run on any driver.
cuda_programs = {'queues': [test_queues, 'cuda']}
opencl_programs = {'queues': [test_queues, 'opencl']}
if cuda_library.found()
  test_cuda = executable('test_cuda', 'test_cuda.c', dependencies: [sheet, cuda_library])
  cuda_programs += {'app': [test_cuda], 'graph example': [cuda_example]}
else
  skips += {'cuda, app': 'it needs the CUDA backend and the stub of libcuda in the toolkit'}
endif
if opencl_library.found()
  test_opencl = executable('test_opencl', 'test_opencl.c', dependencies: [sheet, opencl_library])
  opencl_programs += {'app': [test_opencl], 'queue example': [opencl_example]}
else
  skips += {'opencl, app': 'it needs the OpenCL backend and libOpenCL.so'}
endif

if have_opencl and 'cuda' in stand_ins
  static_library('beside', 'beside.cpp', dependencies: [crossgrad_dep, cuda_headers])
endif

# Most of the time goes to PoCL's compiler, while its cache is cold.
usual = {'suite': 'stand-ins', 'timeout': 300}
simulation = {'suite': ['stand-ins', 'simulation'], 'timeout': 900}
slow = {'suite': 'slow', 'timeout': 3600}

foreach backend, programs : {'cuda': cuda_programs, 'opencl': opencl_programs}
  foreach name, program : programs
    test(f'@backend@, @name@', with_device, args: [backend, program], suite: backend, timeout: 300)
  endforeach
endforeach
if cuda_runtime_library.found()
  test('cuda, runtime example', with_device, args: ['cuda', cuda_runtime_example], suite: 'cuda-runtime')
endif

foreach backend, stand_in : stand_ins
  # The OpenCL stand-in forwards to a real device, while the CUDA one needs none.
  needs = backend == 'opencl' ? 'opencl' : 'cpu'
  faults = [needs, test_faults, backend, stand_in['whole']]
  wild = [needs, test_wild, backend, stand_in['whole'], stand_in['lacking']]
  test(f'@backend@ stand-in, faults', with_device, args: faults, kwargs: usual)
  test(f'@backend@ stand-in, faults in every rule', with_device, args: [faults, 'thorough'], kwargs: slow)
  test(f'@backend@ stand-in, wild drivers', with_device, args: wild, kwargs: usual)
endforeach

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
  on_stand_in = {'env': stand_ins['cuda']['env'], 'depends': [stand_ins['cuda']['whole'], wide_plugin]}
  conformance = [command, 'conformance', '--device']
  wide = ['CROSSGRAD_PLUGINS=' + wide_plugin.full_path(), conformance, 'wide']
  foreach name, program : cuda_programs + {
    'conformance': [conformance, 'cuda', '--quick'],
    'conformance of the rules': ['CROSSGRAD_KERNELS=composite', conformance, 'cuda', '--quick'],
    'conformance with 64-bit indices': [wide, '--quick'],
    'heterogeneous example': ['FAKE_CUDA_DEVICES=2', heterogeneous_example],
  }
    test(f'cuda stand-in, @name@', with_device, args: ['cuda', 'env', program], kwargs: on_stand_in + usual)
  endforeach
  foreach name : ['faults', 'footprint', 'process', 'threads']
    test(f'cuda stand-in, as a guest, @name@', guest_programs[name], kwargs: on_stand_in + slow)
  endforeach
  name = 'cuda stand-in, longer conformance'
  test(name, with_device, args: ['cuda', conformance, 'cuda'], kwargs: on_stand_in + slow)
  test(f'@name@ with 64-bit indices', with_device, args: ['cuda', 'env', wide], kwargs: on_stand_in + slow)
else
  test('heterogeneous example', heterogeneous_example, suite: 'opencl', timeout: 300)
endif

# Each device has its own build of every kernel, at up to half a minute each, so the usual run takes a sample.
quick = [command, 'conformance', '--device', 'opencl', '--quick']
if 'opencl' in stand_ins
  on_stand_in = {'env': stand_ins['opencl']['env'], 'depends': stand_ins['opencl']['whole']}
  test_quirks = executable('test_quirks', 'test_quirks.c', dependencies: sheet)
  quirks = ['opencl', 'env', 'POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable', test_quirks, stand_ins['opencl']['whole']]
  test('opencl stand-in, quirks', with_device, args: quirks, kwargs: usual)

  # PoCL can build these samples optimised even for groups of several threads.
  foreach name, run : {
    'a GPU, float32': ['FAKE_OPENCL_GROUP_LIMIT=256', quick, '--dtype', 'float32'],
    'groups of up to 12, gradients': [
      'FAKE_OPENCL_GROUP_LIMIT=12', quick, '--dtype', 'bfloat16', '--op', 'masked_select_grad,logcumsumexp_grad',
    ],
  }
    test(f'opencl stand-in, @name@', with_device, args: ['opencl', 'env', run], kwargs: on_stand_in + slow)
  endforeach
  foreach name, device : {
    'a GPU': ['FAKE_OPENCL_GROUP_LIMIT=256', ['--dtype', 'float32', '--op', 'masked_fill_grad,masked_select_grad']],
    'groups of up to 12': ['FAKE_OPENCL_GROUP_LIMIT=12', ['--dtype', 'bfloat16', '--op', 'masked_fill_grad']],
    'groups of 1': ['FAKE_OPENCL_GROUP_LIMIT=1', ['--dtype', 'float32']],
    'no fp64': ['FAKE_OPENCL_NO_FP64=1', ['--dtype', 'float32,float64', '--op', 'copy,masked_fill_grad,p_norm']],
  }
    run = ['opencl', 'env', device[0], quick]
    test(f'opencl stand-in, @name@', with_device, args: [run, device[1]], kwargs: on_stand_in + simulation)

    # In groups of several threads, PoCL 3.1's compiler recurses without end on some optimised kernels.
    flags = name in ['a GPU', 'groups of up to 12'] ? 'POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable' : []
    run = ['opencl', 'env', device[0], flags, quick]

    # Such groups take a quarter of an hour to compile for, and in `slow` Oclgrind covers the small ones.
    suite = {'suite': name == 'groups of up to 12' ? 'full' : 'slow'}
    test(f'opencl stand-in, @name@, all kernels', with_device, args: run, kwargs: on_stand_in + slow + suite)
  endforeach
  foreach name, variable : {
    'kernels of up to 32 threads': 'FAKE_OPENCL_KERNEL_LIMIT=32',
    'short loops': 'FAKE_OPENCL_FAULT=short_loops',
  }
    run = ['opencl', 'env', 'FAKE_OPENCL_GROUP_LIMIT=256', variable, 'POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable', quick]
    test(f'opencl stand-in, @name@', with_device, args: [run, '--dtype', 'float32'], kwargs: on_stand_in + slow)
  endforeach
endif
if have_opencl
  oclgrind = find_program('oclgrind.sh')
  sample = ['--dtype', 'float32', '--op', 'masked_select_grad']
  test('oclgrind', oclgrind, args: ['8', quick, sample], kwargs: simulation)
  test('oclgrind, all ops', oclgrind, args: ['8', quick, '--dtype', 'uint8,float16,float32,complex128'], kwargs: slow)
endif

foreach name, reason : skips
  test(name, skip, args: reason, kwargs: usual)
endforeach
