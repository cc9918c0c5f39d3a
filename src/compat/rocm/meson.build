core_sources += files(
  'config.c',
  'config_file.c',
  'config_json.c',
  'config_text.c',
  'keys.c',
  'naming.c',
  'notices.c',
  'plan.c',
)
