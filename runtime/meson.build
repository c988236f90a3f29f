library_sources += files(
  'platform/linux.c',
  'platform/linux_processors.c',
)
