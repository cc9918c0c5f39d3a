subdir('chart')
subdir('compare')
subdir('profile')
subdir('report')
subdir('top')

program_sources += files('report/files.c', 'report/pipeline.c')
subdir('diagnosis')
subdir('paths')
