if have_cuda and add_languages('cpp', native: false, required: false)
  subdir('cuda')
endif

opencl_loader = run_command(cc.cmd_array(), '-print-file-name=libOpenCL.so.1', check: false).stdout().strip()
if have_opencl and opencl_loader.startswith('/')
  subdir('opencl')
endif
