core_sources += files(
  'abd_figures.c',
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
