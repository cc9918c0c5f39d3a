core_sources += files(
  'case.c',
  'counters.c',
  'evidence.c',
  'findings.c',
  'losses.c',
)
