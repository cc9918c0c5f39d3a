core_sources += files('bpf.c', 'hooks.c', 'programs.c', 'survey.c')
