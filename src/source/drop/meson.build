core_sources += files(
  'conntrack.c',
  'drop.c',
  'protocols.c',
  'reasons.c',
)
bpf_programs += files('reasons.bpf.c')
