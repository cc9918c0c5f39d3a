core_sources += files('doca.c', 'link.c', 'rows.c')
