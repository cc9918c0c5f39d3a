core_sources += files(
  'counted_objects.c',
  'counter_history.c',
  'functions.c',
  'summary.c',
)
