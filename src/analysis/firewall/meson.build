core_sources += files(
  'conntrack.c',
  'firewall.c',
)
