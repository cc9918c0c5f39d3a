core_sources += files(
  'load.c',
  'subprocess.c',
)
