core_sources += files(
  'cumulative.c',
  'names.c',
  'newcomers.c',
  'page.c',
  'prometheus.c',
  'series_limit.c',
  'snapshot.c',
)
