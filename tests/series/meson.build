executable('unit_sketch', 'unit_sketch.c', dependencies: [core, cmocka])
