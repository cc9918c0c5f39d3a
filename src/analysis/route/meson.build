core_sources += files(
  'addresses.c',
  'answers.c',
  'faults.c',
  'mtu.c',
  'neighbours.c',
  'routes.c',
  'solicitations.c',
  'uncounted.c',
)
