core_sources += files(
  'match.c',
  'switch_drops.c',
)
