# The launch logic, which the library needs only if it has a driver.
gpu_sources = files(
  'elementwise.c',
  'job.c',
  'lists.c',
  'losses.c',
  'reductions.c',
  'scans.c',
  'selection.c',
  'slices.c',
  'sums.c',
  'table.c',
)

fs = import('fs')

# Each dtype of the list by its name, with what a kernel is told of it.
gpu_dtypes = {}
gpu_floats = []
gpu_compute_dtypes = []
foreach line : fs.read('../../include/internal/dtype_list.h').split('\n')
  if line.startswith('XG_DTYPE(')
    columns = line.split('(')[1].split(', ')
    name = columns[1]
    number = gpu_dtypes.keys().length() + 1
    gpu_dtypes += {name: {'number': number, 'kind': columns[2], 'width': columns[3], 'narrow': 0}}
    gpu_floats += columns[2] == 'FLOAT' ? name : []
    gpu_compute_dtypes += columns[4] == columns[0] ? name : []
  endif
endforeach

# A wide variant is the float32 one, except that some of its operands are a 16-bit float.
gpu_wide_floats = []
foreach name : ['float16', 'bfloat16']
  gpu_wide_floats += 'wide_' + name
  gpu_dtypes += {'wide_' + name: gpu_dtypes['float32'] + {'narrow': gpu_dtypes[name]['number']}}
endforeach

# Kernels that only move bits need one dtype of each width, which xg_gpu_variant_for chooses.
gpu_widths = ['uint8', 'int16', 'int32', 'int64', 'complex128']

# A family is the file kernels/<family>.h, which is compiled once for each of its variants. A slice family
# is compiled for each layout too.
gpu_layouts = ['XG_GPU_ROWS', 'XG_GPU_SHORT_ROWS', 'XG_GPU_COLUMNS']
gpu_slice_families = {'scan': gpu_compute_dtypes}
foreach line : fs.read('slice_op_list.h').split('\n')
  if line.startswith('XG_GPU_SLICE_OP(')
    columns = line.split(',')
    gpu_slice_families += {columns[1].strip(): gpu_floats + (columns[3].strip() == '1' ? gpu_wide_floats : [])}
  endif
endforeach
gpu_families = {
  'move': gpu_widths,
  'convert': ['uint8'],
  'map': gpu_compute_dtypes,
  'sum': ['bool', 'uint8', 'int16', 'int32', 'int64'] + gpu_floats + ['complex64', 'complex128'],
  'mask_bits': ['uint8'],
  'select': gpu_widths,
  'scale_add': gpu_floats + gpu_wide_floats,
  'lists': gpu_floats,
  'labels': ['uint8'],
} + gpu_slice_families
