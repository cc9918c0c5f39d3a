program_sources += files('args.c', 'detrace.c', 'flows.c', 'inputs.c', 'trace.c')
