core_sources += files(
  'histogram.c',
  'intervals.c',
  'live.c',
  'lookup.c',
  'run_summary.c',
  'scaler.c',
  'sketch.c',
  'stats.c',
  'timeline.c',
  'trace_events.c',
  'watch.c',
  'zeros.c',
)
