executable('unit_codec', 'unit_codec.c', dependencies: [core, cmocka])
executable('unit_writer', 'unit_writer.c', dependencies: [core, cmocka])
