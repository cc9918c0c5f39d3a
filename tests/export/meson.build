executable('unit_prometheus', 'unit_prometheus.c', dependencies: [core, cmocka])
