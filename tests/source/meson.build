executable('unit_latency', 'unit_latency.c', dependencies: [core, cmocka])
executable('unit_stat', 'unit_stat.c', dependencies: [core, cmocka])
executable('unit_sampler', 'unit_sampler.c',
  dependencies: [core, cmocka],
  link_args: '-Wl,--wrap=clock_gettime')
executable('unit_meanings', 'unit_meanings.c', dependencies: [core, cmocka])

# The program's own objects, with one more row in the registry.  This list takes the place of the
# one in the core library.
subdir('standin')
classes = source_classes + 'dps_standin_source'
executable('dpscope-with-standin', standin_sources,
  configure_file(input: source_list, output: 'list.c',
    configuration: {'CLASSES': ', '.join(classes), 'POINTERS': '&' + ', &'.join(classes)}),
  objects: program.extract_all_objects(recursive: false),
  dependencies: [core, dependency('ncursesw')])
