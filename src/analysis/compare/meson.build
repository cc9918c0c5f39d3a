core_sources += files(
  'batches.c',
  'comparison.c',
  'gate.c',
  'rows.c',
  'series.c',
)
