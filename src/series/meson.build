core_sources += files(
  'live.c',
  'row_map.c',
  'run_summary.c',
  'scaler.c',
  'series_stats.c',
  'sketch.c',
  'stats.c',
  'sums.c',
  'timeline.c',
  'watch.c',
  'zeros.c',
)
