program_sources += files(
  'child.c',
  'cli.c',
  'command_files.c',
  'export.c',
  'flows/args.c',
  'flows/bridges.c',
  'flows/flows.c',
  'flows/inputs.c',
  'flows/odd_keys.c',
  'flows/ovn.c',
  'flows/pairs.c',
  'input.c',
  'list.c',
  'list_events.c',
  'main.c',
  'options.c',
  'progress.c',
  'record.c',
  'recorder.c',
  'relay/loop.c',
  'relay/relay.c',
  'remote.c',
  'report.c',
  'same_file.c',
  'serve.c',
  'sources.c',
  'top.c',
)

relay_sources = files('relay/loop.c', 'relay/main.c')

subdir('profile')
