executable('unit_text', 'unit_text.c', dependencies: [core, cmocka])
executable('unit_table', 'unit_table.c', dependencies: [core, cmocka])
