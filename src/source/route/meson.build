core_sources += files(
  'addresses.c',
  'changes.c',
  'links.c',
  'lookup.c',
  'message.c',
  'neighbours.c',
  'rejects.c',
  'request.c',
  'route.c',
  'tables.c',
)
