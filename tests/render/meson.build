executable('unit_text', 'unit_text.c', dependencies: [core, cmocka])
