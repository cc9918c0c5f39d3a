core_sources += files(
  'batches.c',
  'comparison.c',
  'distribution.c',
  'gate.c',
  'rows.c',
  'series.c',
)
