core_sources += files(
  'json.c',
  'markdown.c',
  'page/charts.c',
  'page/page.c',
  'page/tables.c',
  'prose.c',
  'report.c',
  'summary.c',
  'text.c',
)

# The page has one script, with one digest in its content security policy.
page_script = custom_target('report.js',
  input: files(
    'page/assets/report/format.js',
    'page/assets/report/canvas.js',
    'page/assets/report/curve.js',
    'page/assets/report/chart.js',
    'page/assets/report/axis.js',
    'page/assets/report/main.js'),
  output: 'report.js',
  command: [find_program('cat'), '@INPUT@'],
  capture: true)

page_code = [files('page/assets/report.css'), page_script]
core_sources += custom_target('page_assets.c',
  input: page_code + files('page/assets/controls.html'),
  output: 'page_assets.c',
  command: [embed, '@INPUT@'],
  capture: true)
core_sources += custom_target('page_digests.c',
  input: page_code,
  output: 'page_digests.c',
  command: [embed_digests, '@INPUT@'],
  capture: true)
