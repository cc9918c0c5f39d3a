core_sources += files(
  'budget.c',
  'chart.c',
  'chart_set.c',
  'figure.c',
  'measure.c',
  'polyline.c',
  'run.c',
  'track.c',
)

subdir('draw')
