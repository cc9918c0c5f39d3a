core_sources += files(
  'json.c',
  'opening.c',
  'page.c',
  'text.c',
)
