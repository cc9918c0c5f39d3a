core_sources += files(
  'cgroups.c',
)
