core_sources += files('filter.c', 'hooks.c', 'match.c', 'programs.c', 'rows.c', 'tc.c')
