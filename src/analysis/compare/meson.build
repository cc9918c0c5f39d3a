core_sources += files(
  'batches.c',
  'comparison.c',
  'distribution.c',
  'gate.c',
  'routes.c',
  'rows.c',
  'series.c',
)
