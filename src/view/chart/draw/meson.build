plot_sources = files(
  'axis.c',
  'module.c',
  'panel.c',
  'path.c',
  'pen.c',
  'time.c',
)
modules += {'plots': {
  'sources': plot_sources,
  'dependencies': [
    dependency('cairo', required: get_option('plots')),
    dependency('fontconfig', required: get_option('plots')),
    dependency('libpng', required: get_option('plots')),
  ]}}
