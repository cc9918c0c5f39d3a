program_sources += files(run_command('sh', '-c', 'ls *.c', check: true).stdout().split())
