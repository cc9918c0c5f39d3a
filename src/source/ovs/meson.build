core_sources += files(
  'accounts.c',
  'counters.c',
  'credit.c',
  'datapaths.c',
  'drops.c',
  'flow_text.c',
  'flows.c',
  'hits.c',
  'ingress.c',
  'misses.c',
  'names.c',
  'tables.c',
)
