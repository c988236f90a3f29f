skip = find_program('skip')

# ./dev may install these after a folder is configured, and Meson 1.0 never forgets a failed has_header.
has_test_header = {}
foreach header : ['dlpack/dlpack.h', 'simde/x86/avx512.h']
  probe = run_command(cc.cmd_array(), get_option('c_args'), '-E', '-include', header, '-xc', '/dev/null', check: false)
  has_test_header += {header: probe.returncode() == 0}
endforeach

subdir('unit')
subdir('fuzz')
subdir('guest')
subdir('package')
subdir('command')
subdir('drivers')
subdir('conformance')
subdir('simd')
