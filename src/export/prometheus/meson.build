core_sources += files(
  'names.c',
  'newcomers.c',
  'page.c',
  'prometheus.c',
  'series_limit.c',
  'snapshot.c',
)
