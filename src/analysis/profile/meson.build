core_sources += files(
  'counted_objects.c',
  'functions.c',
  'summary.c',
)
