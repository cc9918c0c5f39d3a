program_sources += files(
  'args.c',
  'bridges.c',
  'flows.c',
  'inputs.c',
  'odd_keys.c',
  'ovn.c',
  'pairs.c',
)
