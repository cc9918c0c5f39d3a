core_sources += files(
  'cgroup.c',
  'mounts.c',
)
