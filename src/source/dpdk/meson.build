core_sources += files('dpdk.c', 'port.c', 'queue_counts.c', 'telemetry.c')
