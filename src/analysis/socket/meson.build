core_sources += files(
  'sockets.c',
  'tcp_peers.c',
)
