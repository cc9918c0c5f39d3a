core_sources += files(
  'accounts.c',
  'census.c',
  'copy.c',
  'diag.c',
  'proc_net.c',
  'rows.c',
  'socket.c',
  'tables.c',
  'tracker.c',
  'visit.c',
)
