core_sources += files(
  'json.c',
  'page/charts.c',
  'page/page.c',
  'page/paths.c',
  'parts.c',
  'report.c',
  'series.c',
  'summary.c',
  'text.c',
)

# The page's content security policy admits only one script.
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

core_sources += custom_target('page_assets.c',
  input: [page_script] + files('page/assets/controls.html', 'page/assets/report.css'),
  output: 'page_assets.c',
  command: [embed, '@INPUT@'],
  capture: true)
