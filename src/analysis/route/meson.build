core_sources += files(
  'addresses.c',
  'mtu.c',
  'neighbours.c',
  'routes.c',
)
