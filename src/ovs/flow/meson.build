core_sources += files(run_command('sh', '-c', 'find . -name "*.c" | sort', check: true).stdout().split())

subdir('view')
