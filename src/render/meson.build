core_sources += files(
  'facts.c',
  'finding.c',
  'finding_printer.c',
  'json.c',
  'markup.c',
  'output.c',
  'page.c',
  'parallel_write.c',
  'result_table.c',
  'table_printer.c',
  'text.c',
  'units.c',
  'wrap.c',
)

core_sources += custom_target('shell_assets.c',
  input: files('assets/shell.css', 'assets/shell.js'),
  output: 'shell_assets.c',
  command: [embed, '@INPUT@'],
  capture: true)
