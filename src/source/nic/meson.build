core_sources += files('driver.c', 'links.c', 'metrics.c', 'nic.c', 'state.c', 'topology.c')
