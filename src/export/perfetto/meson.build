core_sources += files(
  'curve.c',
  'instants.c',
  'packets.c',
  'perfetto.c',
  'readings.c',
  'regions.c',
  'samples.c',
  'series.c',
  'threads.c',
  'trace.c',
)
