core_sources += files(
  'catalog.c',
  'counter.c',
  'cpus.c',
  'definitions.c',
  'encoding.c',
  'generic.c',
  'open_counters.c',
  'perf.c',
  'pmu.c',
  'resolver.c',
  'sampling.c',
  'suggest.c',
  'tasks.c',
)

core_sources += custom_target('counters.c',
  input: 'counters.ini',
  output: 'counters.c',
  command: [embed, '@INPUT@'],
  capture: true)

libpfm = cc.find_library('pfm', has_headers: 'perfmon/pfmlib.h', required: get_option('events'))
modules += {'events': {'sources': files('pfm.c'), 'dependencies': [libpfm]}}
