program_sources += files('args.c', 'flows.c')
