core_sources += files(
  'bytes.c',
  'kind.c',
  'load.c',
  'members.c',
  'subprocess.c',
)

modules += {'archive': {'sources': files('archive.c'), 'dependencies': [dependency('libarchive')]}}
