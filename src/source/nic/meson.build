core_sources += files('driver.c', 'driver_info.c', 'links.c', 'metrics.c', 'nic.c', 'topology.c')
