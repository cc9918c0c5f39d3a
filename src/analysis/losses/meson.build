core_sources += files(
  'case.c',
  'counters.c',
  'evidence.c',
  'findings.c',
  'flows.c',
  'losses.c',
  'rest.c',
  'thresholds.c',
  'whose.c',
)
