executable('unit_when', 'unit_when.c', dependencies: [core, cmocka])
