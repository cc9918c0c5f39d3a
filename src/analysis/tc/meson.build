core_sources += files(
  'qdisc_drops.c',
  'tc_filters.c',
)
