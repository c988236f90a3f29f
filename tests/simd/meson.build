# The AVX-512 kernels on a processor that has only AVX2: a second library and command, for `./dev simd`.
if host_machine.cpu_family() != 'x86_64' or not has_test_header['simde/x86/avx512.h']
  subdir_done()
endif

emulated_kernels = static_library(
  'emulated_kernels',
  cpu_kernel_sources,
  'choose_emulated.c',
  kwargs: library_options,
  # Inlining the emulation would take minutes to compile.
  c_args: cpu_isas['avx2'] + [
    '-fno-inline',
    '-Wno-psabi',
    '-DXG_ISA_HEADER="tests/simd/emulated_avx512.h"',
    '-DXG_ISA_NAME="avx512 (emulated)"',
    '-DXG_ISA_KERNELS=xg_cpu_emulated',
  ],
  override_options: ['optimization=1'],
  build_by_default: false,
)
emulated_library = shared_library(
  'crossgrad-avx512',
  link_whole: [emulated_kernels, libcrossgrad.get_static_lib()],
  link_args: ['-Wl,--wrap=xg_cpu_choose_isa', '-Wl,-z,nodelete'],
  dependencies: library_options['dependencies'],
  build_by_default: false,
)
executable(
  'crossgrad-avx512',
  objects: [command.extract_all_objects(recursive: false), suite_library.extract_all_objects(recursive: false)],
  link_with: emulated_library,
  dependencies: [libm, threads],
  build_by_default: false,
)
