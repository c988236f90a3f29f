# The launch logic, for the library if it has either driver.
gpu_sources = files('table.c')

# A family is the file kernels/<family>.h, compiled after a dialect header with XG_VARIANT set to one of
# these dtype numbers. Kernels that only move bits take one dtype for each width.
gpu_families = {
  'copy': [3, 4, 5, 6, 12],
}

# All that a family may include.
gpu_kernel_files = files('kernels/copy.h')
