core_sources += files(
  'jsonrpc.c',
  'openflow.c',
  'snapshot.c',
  'stream.c',
  'vswitchd.c',
)
