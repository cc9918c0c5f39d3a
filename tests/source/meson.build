executable('unit_stat', 'unit_stat.c', dependencies: [core, cmocka])
executable('unit_sampler', 'unit_sampler.c',
  dependencies: [core, cmocka],
  link_args: '-Wl,--wrap=clock_gettime')
