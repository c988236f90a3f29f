# Every build compiles the target; one that `./dev fuzz` configured links it.
fuzz_sources = files('../unit/mock.c', 'calls.c')
if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  executable('fuzz', fuzz_sources, kwargs: library_options, link_with: libcrossgrad.get_static_lib(), link_args: '-fsanitize=fuzzer')
else
  static_library('fuzz', fuzz_sources, kwargs: library_options)
endif
