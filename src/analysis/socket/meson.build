core_sources += files(
  'endpoints.c',
  'socket_drops.c',
  'sockets.c',
  'tcp_peers.c',
  'zero_windows.c',
)
