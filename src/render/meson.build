core_sources += files(
  'finding.c',
  'json.c',
  'layout.c',
  'markup.c',
  'output.c',
  'parallel_write.c',
  'result_table.c',
  'text.c',
  'units.c',
  'wrap.c',
)
