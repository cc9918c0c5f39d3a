core_sources += files('coverage.c', 'diagnosis.c')
