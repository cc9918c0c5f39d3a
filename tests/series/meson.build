executable('unit_sketch', 'unit_sketch.c', dependencies: [core, cmocka])
executable('profile-summary', 'profile-summary.c', dependencies: core)
