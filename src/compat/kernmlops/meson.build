core_sources += files(
  'collection.c',
  'kernmlops.c',
  'series.c',
)
