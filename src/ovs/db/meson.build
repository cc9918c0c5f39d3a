core_sources += files(
  'client.c',
  'datum.c',
  'db.c',
  'file.c',
  'interfaces.c',
  'ovn.c',
  'ovn_acls.c',
  'ovn_kinds.c',
  'ovn_load.c',
  'ovn_text.c',
  'replay.c',
)
