# The launch logic, for the library if it has either driver.
gpu_sources = files('elementwise.c', 'job.c', 'selection.c', 'slices.c', 'sums.c', 'table.c')

# A family is the file kernels/<family>.h, compiled after a dialect header with XG_VARIANT set to one of
# these dtype numbers. Kernels that only move bits take one dtype for each width. A driver builds the
# first variant of the first family to learn whether a device works.
gpu_widths = [5, 3, 4, 6, 12]
gpu_floats = [7, 8, 9, 10]
gpu_families = {
  'move': gpu_widths,
  'convert': [3],
  'map': [6, 9, 10],
  'sum': [1, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12],
  'select': gpu_widths,
  'scan': [6, 9, 10],
  'merge': [9, 10],
  'softmax': gpu_floats,
  'logcumsumexp': gpu_floats,
  'p_norm': gpu_floats,
}

# All that a family may include.
gpu_kernel_files = files('arguments.h')
foreach name : ['batch', 'cutting', 'fold', 'mask', 'nest', 'number', 'pack', 'pair', 'prefix', 'tile']
  gpu_kernel_files += files(f'kernels/common/@name@.h')
endforeach
foreach family, variants : gpu_families
  gpu_kernel_files += files(f'kernels/@family@.h')
endforeach
