nvcc = find_program('nvcc', required: get_option('cuda'))
have_cuda = false
cuda_library = dependency('', required: false)
cuda_runtime_library = cuda_library
if nvcc.found()
  # nvcc knows where its toolkit is, however it was installed.
  cuda_arguments = []
  cuda_folders = []
  cuda_search = []
  foreach word : run_command(nvcc, '--dryrun', '-E', '-x', 'cu', '-', check: false).stderr().split('"')
    if word.startswith('-I') and cuda_arguments == []
      cuda_arguments = ['-isystem' + word.substring(2)]
    elif word.startswith('-L')
      cuda_folders += word.substring(2)
      cuda_search += word
    endif
  endforeach
  cuda_headers = declare_dependency(compile_args: cuda_arguments)
  have_cuda = cc.compiles(
    '#include <cuda.h>\n_Static_assert(CUDA_VERSION >= 12000, "");',
    name: 'cuda.h of CUDA 12 or later',
    dependencies: cuda_headers,
  )
endif
get_option('cuda').require(have_cuda, error_message: 'it needs the toolkit of CUDA 12 or later')
if not have_cuda
  subdir_done()
endif

# From 8.0 on the hardware converts to bfloat16, so those GPUs share a PTX of their own. The PTX for 7.5
# then serves only 7.5 itself, and is left out where that has machine code.
oldest_gpu = get_option('oldest_gpu')
turing_code = 'compute_75'
later_codes = 'compute_80'
known_gpus = run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
foreach architecture : get_option('gpu_architectures')
  if architecture == '75' and 'sm_75' in known_gpus
    turing_code = 'sm_75'
  elif 'sm_' + architecture in known_gpus
    later_codes += ',sm_' + architecture
  elif architecture != ''
    message('This nvcc has no sm_@0@, so such a GPU will compile the PTX'.format(architecture))
  endif
endforeach
cuda_code = [
  oldest_gpu == '75' ? ['-gencode', f'arch=compute_75,code=@turing_code@'] : [],
  '-gencode', f'arch=compute_80,code=[@later_codes@]',
]

cuda_version = cc.get_define('CUDA_VERSION', prefix: '#include <cuda.h>', dependencies: cuda_headers)
nvcc_command = [
  nvcc, '-fatbin', '-Xfatbin=-compress-all', '-fmad=false', '-Xptxas=-warn-spills', cuda_code,
  # The first drivers for CUDA 12 cannot read the tighter compression.
  cuda_version.to_int() >= 13000 ? '--compress-mode=size' : [],
  '-I', meson.project_source_root(),
  get_option('werror') ? ['-Werror', 'all-warnings'] : [],
]

# Each variant and layout of a family gets a namespace. Naming a slice family's kernel there makes the build
# fail if the family lacks it.
variant_text = '''#define XG_VARIANT @1@
#define XG_VARIANT_KIND XG_GPU_KIND_@2@
#define XG_VARIANT_WIDTH @3@
#define XG_NARROW_DTYPE @4@
#define XG_LAYOUT @5@
namespace XG_GPU_SYMBOL(variant) {
#include "backends/gpu/kernels/@0@.h"
#if XG_LAYOUT
using slice_kernel = decltype(XG_GPU_SYMBOL(@0@));
#endif
}
#undef XG_VARIANT
#undef XG_VARIANT_KIND
#undef XG_VARIANT_WIDTH
#undef XG_NARROW_DTYPE
#undef XG_LAYOUT
'''
embedded_fatbins = []
foreach family, variants : gpu_families
  text = ''
  foreach variant : variants
    dtype = gpu_dtypes[variant]
    foreach layout : family in gpu_slice_families ? gpu_layouts : [0]
      text += variant_text.format(family, dtype['number'], dtype['kind'], dtype['width'], dtype['narrow'], layout)
    endforeach
  endforeach
  unit = configure_file(input: 'family.cu.in', output: family + '.cu', configuration: {'VARIANTS': text})
  fatbin = custom_target(
    input: unit,
    output: family + '.fatbin',
    command: [nvcc_command, '@INPUT@', '-o', '@OUTPUT@', '-MD', '-MF', '@DEPFILE@'],
    depfile: family + '.d',
  )
  embedded_fatbins += ['--family', family, fatbin]
endforeach

cuda_backend = static_library(
  'cuda_backend',
  'backend.c',
  'driver.c',
  'modules.c',
  'streams.c',
  custom_target(output: 'cuda_images.c', command: [embed, '@OUTPUT@', 'xg_cuda_images', embedded_fatbins]),
  c_args: [cuda_arguments, '-DXG_CUDA_OLDEST_GPU=' + oldest_gpu],
  kwargs: library_options,
)
library_parts += cuda_backend
builtin_backends.set('XG_HAVE_CUDA', 1)

# For the examples and tests. The toolkit's stub is linked by its bare name, which keeps its folder out of
# their run paths, where it would hide the real driver.
if cc.find_library('cuda', dirs: cuda_folders, required: false).found()
  cuda_library = declare_dependency(link_args: [cuda_search, '-lcuda'], dependencies: cuda_headers)
endif
cuda_runtime_library = cc.find_library('cudart', dirs: cuda_folders, required: false)
