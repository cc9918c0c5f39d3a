core_sources += files(
  'conntrack.c',
  'drop.c',
  'labels.c',
  'places.c',
  'program.c',
  'protocols.c',
  'tally.c',
)
bpf_programs += files('drops.bpf.c')
