core_sources += files(
  'follow.c',
  'paths.c',
  'tables.c',
  'tallies.c',
  'words.c',
)
