executable('unit_prometheus', 'unit_prometheus.c', dependencies: [core, cmocka])
executable('replay-prometheus', 'replay_prometheus.c', dependencies: core)
