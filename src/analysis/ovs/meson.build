core_sources += files(
  'switch_drops.c',
)
