core_sources += files(
  'keyed.c',
  'net_event.c',
  'netlink.c',
  'netns.c',
  'perf_event.c',
  'procfs.c',
  'program.c',
  'reread.c',
  'task_clock.c',
  'tracefs.c',
  'trouble.c',
  'workload.c',
)
