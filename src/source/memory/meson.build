core_sources += files('memory.c')
