core_sources += files(
  'jsonrpc.c',
  'openflow.c',
  'stream.c',
  'vswitchd.c',
)
