# The launch logic, for the library if it has either driver.
gpu_sources = files(
  'elementwise.c',
  'job.c',
  'reductions.c',
  'scans.c',
  'selection.c',
  'slices.c',
  'sums.c',
  'table.c',
)

# A family is the file kernels/<family>.h, compiled after a dialect header with XG_VARIANT set to one of
# these dtype numbers. Kernels that only move bits take one dtype for each width. A slice family is also
# compiled for each XG_LAYOUT of arguments.h. A driver builds the first variant of the first family to learn
# whether a device works.
gpu_widths = [5, 3, 4, 6, 12]
gpu_floats = [7, 8, 9, 10]
gpu_layouts = [1, 2, 3]
gpu_slice_families = {
  'scan': [6, 9, 10],
  'softmax': gpu_floats,
  'softmax_grad': gpu_floats,
  'logcumsumexp': gpu_floats,
  'logcumsumexp_grad': gpu_floats,
  'p_norm': gpu_floats,
  'p_norm_grad': gpu_floats,
}
gpu_families = {
  'move': gpu_widths,
  'convert': [3],
  'map': [6, 9, 10],
  'sum': [1, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12],
  'mask_bits': [3],
  'select': gpu_widths,
} + gpu_slice_families

# All that a family may include.
gpu_kernel_files = files('arguments.h')
foreach folder, names : {
  'common': ['batch', 'count', 'mask', 'nest', 'number', 'pack', 'ranks', 'staging', 'team'],
  'slices': [
    'columns', 'norm', 'partial', 'place', 'prefix', 'reduce', 'rows', 'scan', 'short_rows', 'spread', 'tile', 'words',
  ],
  '.': gpu_families.keys(),
}
  foreach name : names
    gpu_kernel_files += files(f'kernels/@folder@/@name@.h')
  endforeach
endforeach
