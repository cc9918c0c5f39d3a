core_sources += files(
  'claim.c',
  'counters.c',
  'evidence.c',
  'findings.c',
  'flows.c',
  'follow_command.c',
  'losses.c',
  'rest.c',
  'thresholds.c',
  'whose.c',
)
