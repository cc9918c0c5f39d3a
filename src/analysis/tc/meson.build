core_sources += files(
  'culprits.c',
  'filter_story.c',
  'qdisc_drops.c',
  'qdisc_story.c',
  'settings.c',
  'tc_filters.c',
)
