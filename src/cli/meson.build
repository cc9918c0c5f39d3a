program_sources += files(
  'child.c',
  'cli.c',
  'command_files.c',
  'compare.c',
  'diagnose.c',
  'export.c',
  'follow.c',
  'input.c',
  'list.c',
  'list_events.c',
  'main.c',
  'options.c',
  'profile/interrupt.c',
  'profile/profile.c',
  'profile/results.c',
  'profile/setup.c',
  'progress.c',
  'record.c',
  'recorder.c',
  'relay/loop.c',
  'relay/relay.c',
  'remote.c',
  'report.c',
  'report_files.c',
  'same_file.c',
  'serve.c',
  'sources.c',
  'top.c',
)

relay_sources = files('relay/loop.c', 'relay/main.c')

subdir('flows')
