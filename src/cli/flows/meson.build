program_sources += files(
  'args.c',
  'bundles.c',
  'detrace.c',
  'explain.c',
  'flows.c',
  'inputs.c',
  'live.c',
  'trace.c',
  'trace_query.c',
  'trace_text.c',
)
