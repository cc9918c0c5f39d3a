core_sources += files(
  'budget.c',
  'chart.c',
  'chart_set.c',
  'figure.c',
  'latency.c',
  'measure.c',
  'polyline.c',
  'run.c',
  'track.c',
)

subdir('draw')
