core_sources += files(
  'follow.c',
  'options.c',
)

core_sources += files(
  'filter.c',
)
