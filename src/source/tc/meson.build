core_sources += files('bpf_query.c', 'filter.c', 'hooks.c', 'match.c', 'programs.c', 'rows.c', 'tc.c')
