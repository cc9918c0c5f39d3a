core_sources += files('file.c', 'runs.c')
