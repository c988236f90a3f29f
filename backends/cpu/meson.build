library_sources += files(
  'backend.c',
  'isa.c',
  'masked/expand.c',
  'masked/in_boxes.c',
  'masked/masked_fill.c',
  'masked/masked_select.c',
  'masked/masked_sum.c',
  'masked/selection.c',
  'primitives/copy.c',
  'primitives/elementwise.c',
  'primitives/sequential.c',
  'scaling/lists.c',
  'scaling/scale_add.c',
  'simd/shuffle_tables.c',
  'slices/labels.c',
  'slices/passes.c',
  'slices/slices.c',
  'slices/tile_io.c',
  'slices/tile_worker.c',
  'slices/tiling.c',
  'strided/blocks.c',
  'strided/boxes.c',
  'strided/convert.c',
  'strided/cursor.c',
  'strided/matrix.c',
  'strided/own_call.c',
  'threads/pool.c',
  'threads/share.c',
)

# Each instruction set, with the flags that enable it. isa.c checks the processor for the same features.
cpu_isas = {'portable': []}
if host_machine.cpu_family() == 'x86_64'
  avx2_flags = ['-mavx2', '-mfma', '-mf16c', '-mbmi', '-mbmi2', '-mpopcnt']
  cpu_isas += {
    'avx2': avx2_flags,
    'avx512': avx2_flags + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl'],
  }
elif host_machine.cpu_family() == 'aarch64'
  cpu_isas += {'neon': []}
endif

# With checks on every access, the specialised kernels would take many minutes to compile.
cpu_kernel_args = get_option('b_sanitize') != 'none' ? ['-DXG_INLINE_FREELY'] : []

cpu_kernel_sources = files(
  'kernels/bfloat16.c',
  'kernels/float16.c',
  'kernels/float32.c',
  'kernels/float64.c',
  'kernels/kernels.c',
  'kernels/map_float32.c',
  'kernels/map_float64.c',
)
foreach isa, flags : cpu_isas
  library_parts += static_library(
    'cpu_' + isa,
    cpu_kernel_sources,
    kwargs: library_options,
    c_args: flags + cpu_kernel_args + [
      '-DXG_ISA_HEADER="backends/cpu/simd/@0@.h"'.format(isa),
      '-DXG_ISA_NAME="@0@"'.format(isa),
      '-DXG_ISA_KERNELS=xg_cpu_' + isa,
    ],
  )
endforeach
