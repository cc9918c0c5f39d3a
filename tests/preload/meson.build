executable('unit_backoff', 'unit_backoff.c', '../../src/preload/backoff.c',
  dependencies: [core, cmocka])
