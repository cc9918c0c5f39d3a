core_sources += files(
  'follow.c',
  'json.c',
  'text.c',
)
