core_sources += files(
  'openflow.c',
  'stream.c',
  'vswitchd.c',
)
