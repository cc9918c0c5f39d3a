core_sources += files(
  'app.c',
  'audience.c',
  'block.c',
  'doca.c',
  'driver_counters.c',
  'event.c',
  'frame.c',
  'json.c',
  'marks.c',
  'row.c',
  'select.c',
  'table.c',
)
